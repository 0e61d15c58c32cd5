import { Failure } from '../../core/failure.ts';
import { timestamp } from '../../kube/writes.ts';
import { describeRef } from '../../model/describe.ts';
import type { Handover, Service } from '../../model/kubernetes.ts';
import type { Proposal } from './drive.ts';
import type { Nlb } from './nlb.ts';
import { recordOf } from './record.ts';
import { partsOf } from './tags.ts';

/** What the proposals of both verbs share. */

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

export function resumption(service: Service, handover: Handover): Proposal {
  const record = recordOf(handover);
  const note = `berth ${record.verb} began on it earlier, and has been at the stage ${handover.stage} since ${timestamp(handover.since)}.`;
  return {
    service,
    record,
    resources: [`the NLB at ${record.hostname}`],
    differences: [],
    manifest: [],
    notes: [note],
  };
}
