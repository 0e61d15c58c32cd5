import { compact } from 'es-toolkit';
import type { SubnetMapping } from './aws.ts';
import { TAG, type Tags } from './tags.ts';

/** The tags that let any later reconcile pick up a change that takes several. */

export type MoveStage = 'warming-since' | 'draining-until';

export function moveTag(stage: MoveStage, time: number): Tags {
  return { [TAG.move]: `${stage} ${new Date(time).toISOString()}` };
}

/** The time in a target group's tag, if it is at that stage. */
export function moveTime(tags: Tags, stage: MoveStage): number | undefined {
  const [tagged, time = ''] = tags[TAG.move]?.split(' ') ?? [];
  return (tagged === stage && Date.parse(time)) || undefined;
}

const FIELDS = ['zone', 'subnetId', 'allocationId', 'privateIpv4', 'ipv6', 'sourceNatPrefix'] as const;

export function leftSubnetTag(mapping: SubnetMapping): Tags {
  return {
    [TAG.leftSubnet]: compact(FIELDS.map((key) => mapping[key] && `${key}=${mapping[key]}`)).join(' '),
  };
}

export function leftSubnet(tags: Tags): SubnetMapping | undefined {
  const pairs = tags[TAG.leftSubnet]?.split(' ').map((pair) => pair.split('=')) ?? [];
  const { zone, subnetId, ...addresses } = Object.fromEntries(pairs) as Partial<SubnetMapping>;
  return zone && subnetId ? { ...addresses, zone, subnetId } : undefined;
}
