import { Failure, ignoring } from '../../core/failure.ts';
import { addFinalizer } from '../../kube/writes.ts';
import { directRuleDescription } from '../../model/names.ts';
import { holdsFinalizer } from '../../model/service.ts';
import { ENDED, type LiveHandover } from './handover.ts';
import { redescribe } from './node-rules.ts';
import type { Peer } from './peer.ts';
import { restoreProtection } from './protection.ts';
import { hasBegun } from './record.ts';
import { planTagsForBerth } from './tags.ts';

/** The finalizer comes first, so that berth still finds the record if the Service is deleted midway. */
export async function takeTags(handover: LiveHandover, peer: Peer): Promise<boolean> {
  const { snapshot, service, record, kube } = handover;
  if (!service.terminating && !holdsFinalizer(service)) {
    await addFinalizer(kube, service);
    await handover.reread();
  }
  return handover.perform(
    planTagsForBerth({ snapshot, service, nlb: await handover.nlb() }, peer, record.origin),
  );
}

/** Resolves to whether the peer had any node rule left. */
export async function takeRules(handover: LiveHandover, peer: Peer): Promise<boolean> {
  const { snapshot, service } = handover;
  const rules = await peer.readRules({ snapshot, service, nlb: await handover.nlb() });
  return redescribe(handover, rules, () => directRuleDescription(snapshot.cluster));
}

/** The peer has been kept off the Service, and so will not clean up after it. berth will, once the NLB is berth's. */
export async function abandon(handover: LiveHandover, peer: Peer): Promise<never> {
  const { service, record, stage, inventory } = handover;
  const exists = (await inventory.loadBalancers()).some(({ arn }) => arn === record.loadBalancerArn);
  if (exists && stage && stage !== 'Returned' && hasBegun(record)) {
    await takeTags(handover, peer);
    await takeRules(handover, peer);
    await restoreProtection(handover, peer);
  }
  if (stage && !handover.isGone) await ignoring(['404'], handover.end());
  const why = service.terminating ? 'has been deleted' : 'no longer asks berth for a load balancer';
  throw new Failure(
    'blocked',
    `The Service ${why}, so the handover has ended. "berth sweep" shows what has yet to go.`,
    { code: ENDED },
  );
}
