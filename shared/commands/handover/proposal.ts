import { Failure } from '../../core/failure.ts';
import { describeRef } from '../../model/describe.ts';
import type { Handover } from '../../model/handover.ts';
import { timestamp } from '../../model/kubernetes.ts';
import type { Service } from '../../model/service.ts';
import { type Nlb, partsOf } from './nlb.ts';
import { type HandoverRecord, recordOf } from './record.ts';

/** What a command found before it changed anything. */
export interface Proposal {
  service: Service;
  record: HandoverRecord;
  /** What changes hands. */
  resources: string[];
  /** What will differ afterwards. */
  differences: string[];
  /** The lines to change in the Service's manifest. */
  manifest: string[];
  notes: string[];
}

export function refuse(why: string): never {
  throw new Failure('blocked', why);
}

export function listResources(nlb: Nlb): string[] {
  const { name, scheme, dnsName, subnetMappings } = nlb.loadBalancer;
  const zones = subnetMappings.map(({ zone }) => zone).sort();
  const others = partsOf(nlb).filter(({ on }) => on.kind !== 'load-balancer');
  return [
    `${scheme} NLB ${name} in ${zones.join(', ')}, at ${dnsName}`,
    ...others.map(({ on }) => describeRef(on)),
  ];
}

export function proposeToResume(service: Service, handover: Handover): Proposal {
  const record = recordOf(handover);
  const note = `berth ${record.verb} began on it earlier, and has been at the stage ${handover.stage} since ${timestamp(handover.since)}.`;
  const resources = [`the NLB at ${record.hostname}`];
  return { service, record, resources, differences: [], manifest: [], notes: [note] };
}
