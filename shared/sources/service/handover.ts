import { ignoring } from '../../core/failure.ts';
import { setHandover } from '../../kube/writes.ts';
import { addresseeOf, isHeld } from '../../model/handover.ts';
import type { Service } from '../../model/kubernetes.ts';
import type { Assessment } from '../../engine/assess.ts';
import { hasOwnNodeRules } from './returned.ts';
import { type LiveContext, requestClusterReconcile } from '../../engine/context.ts';

/**
 * Whether some of the tags that a handover has written do not show. berth would make a second NLB, or take a listener
 * off a target group that it does not know to be serving.
 */
export function isPartlySeen({ handover, spec }: Service, { observed, refusal }: Assessment): boolean {
  if (!handover) return false;
  const { loadBalancer, targetGroups } = observed;
  if (!loadBalancer || refusal?.code === 'ForeignListener') return true;
  return (loadBalancer.listeners ?? []).some(
    ({ port, targetGroupArn }) =>
      spec.ports.some((each) => each.port === port) &&
      !targetGroups.some(({ arn }) => arn === targetGroupArn),
  );
}

/**
 * The controller's part in `berth adopt` and `berth hand-back`. Resolves to whether it must leave the Service alone.
 * Reconciles of one Service never overlap, so its answer also tells the command that none is under way.
 */
export async function attendHandover(context: LiveContext, service: Service): Promise<boolean> {
  const { snapshot, inventory, settings, log } = context;
  const { handover } = service;
  if (!handover) return false;
  inventory.forgetOwner(handover.loadBalancerArn);
  if (settings.mode !== 'controller' || handover.addressee !== addresseeOf(settings)) return isHeld(service);

  const { kube } = snapshot.cluster;
  if (handover.stage === 'Requested' && !service.terminating) {
    await setHandover(kube, service, { ...handover, stage: 'Holding' });
    log.info(`Leaving the Service to berth ${handover.verb}`);
  } else if (
    handover.stage === 'Returned' &&
    (service.terminating || (await hasOwnNodeRules(snapshot, service)))
  ) {
    // A rule of berth's would keep the other controller from deleting the security group that it cites.
    await ignoring(['404'], setHandover(kube, service, undefined));
    log.info('The other controller has taken the Service over');
    requestClusterReconcile(context);
  }
  return isHeld(service);
}
