import { Failure } from '../../core/failure.ts';
import { type LoadBalancer, zonesOf } from '../../model/aws.ts';
import { describeRef } from '../../model/describe.ts';
import type { Handover } from '../../model/handover.ts';
import { timestamp } from '../../model/kubernetes.ts';
import type { Service } from '../../model/service.ts';
import { type Nlb, partsOf } from './nlb.ts';
import { type HandoverRecord, recordOf } from './record.ts';

/** What a command tells the operator before it changes anything. */
export interface Outlook {
  /** What changes hands. */
  resources: string[];
  /** What will differ afterwards. */
  differences: string[];
  /** The lines to change in the Service's manifest. */
  manifest: string[];
  notes: string[];
}

export interface Proposal extends Outlook {
  service: Service;
  record: HandoverRecord;
}

export function refuse(why: string): never {
  throw new Failure('blocked', why);
}

export function describeNlb(nlb: LoadBalancer): string {
  return `${nlb.scheme} NLB ${nlb.name} in ${zonesOf(nlb).sort().join(', ')}, at ${nlb.dnsName}`;
}

export function listResources(nlb: Nlb): string[] {
  const others = partsOf(nlb).filter(({ on }) => on.kind !== 'load-balancer');
  return [describeNlb(nlb.loadBalancer), ...others.map(({ on }) => describeRef(on))];
}

export function proposeToResume(service: Service, handover: Handover): Proposal {
  const record = recordOf(handover);
  const note = `berth ${record.verb} began on it earlier, and has been at the stage ${handover.stage} since ${timestamp(handover.since)}.`;
  const resources = [`the NLB at ${record.hostname}`];
  return { service, record, resources, differences: [], manifest: [], notes: [note] };
}
