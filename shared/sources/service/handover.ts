// The controller's part in `berth adopt` and `berth hand-back`.
import { apply } from '../../aws/apply.ts';
import { ClusterSnapshot } from '../../cluster/snapshot.ts';
import { ignoring } from '../../core/failure.ts';
import { clusterReconcile } from '../../engine/follow-ups.ts';
import { setHandover, setHostname } from '../../kube/writes.ts';
import { carriesTraffic, hasNoGroups } from '../../model/aws.ts';
import { NAMED_PORT } from '../../model/backend.ts';
import { addresseeOf } from '../../model/handover.ts';
import { ownerFor } from '../../model/names.ts';
import { directRulesIn, findBackendGroup } from '../../model/owner-tags.ts';
import { holdsFinalizer, isHeld, type Service } from '../../model/service.ts';
import { resourcesOf } from '../../model/steps.ts';
import { planUntag } from '../../model/tag-steps.ts';
import type { FollowUp } from '../../model/work.ts';
import { providerTags } from '../../peers/cloud-provider.ts';
import {
  CONTROLLER_FINALIZER,
  CONTROLLER_RULE_DESCRIPTION,
  controllerTags,
} from '../../peers/load-balancer-controller.ts';
import type { ServiceContext } from './translate.ts';

/** Whether AWS Load Balancer Controller has written its own node rules for a returned Service, so that berth's can go. */
export async function hasOwnNodeRules(
  { inventory, cluster }: ClusterSnapshot,
  { handover, finalizers }: Service,
): Promise<boolean> {
  if (!finalizers.includes(CONTROLLER_FINALIZER)) return false;
  const [loadBalancers, targetGroups, securityGroups] = await Promise.all([
    inventory.loadBalancers(),
    inventory.targetGroups(),
    inventory.securityGroups(),
  ]);
  const loadBalancer = loadBalancers.find(({ arn }) => arn === handover?.loadBalancerArn);
  if (!loadBalancer || hasNoGroups(loadBalancer)) return false;
  const carried = loadBalancer.securityGroups;
  if (carried.includes(findBackendGroup(securityGroups, cluster)?.id ?? '')) return false;

  const serving = targetGroups.filter(({ loadBalancerArns }) => loadBalancerArns.includes(loadBalancer.arn));
  const bridged = [...directRulesIn(securityGroups, cluster)].filter(([, rules]) =>
    rules.some(({ source }) => carried.includes(source)),
  );
  return bridged.every(([id]) => {
    const theirs = (securityGroups.find((each) => each.id === id)?.ingress ?? []).filter(
      ({ source, description }) => description === CONTROLLER_RULE_DESCRIPTION && carried.includes(source),
    );
    return serving.every((each) =>
      theirs.some((rule) => each.port === NAMED_PORT || carriesTraffic(each, rule)),
    );
  });
}

/** Midway, a resource has both controllers' tags, and berth deletes no such resource. Nor will the peer, which was kept off. */
async function dropPeersTags({ service, inventory, snapshot, log }: ServiceContext): Promise<void> {
  const { cluster } = snapshot;
  const steps = resourcesOf(await inventory.owned(ownerFor(service, cluster))).flatMap(({ on, tags }) => {
    const peers = [providerTags, controllerTags].map((tagsOf) => tagsOf(on.kind, service.name, cluster.name));
    return planUntag(on, tags, peers.flatMap(Object.keys));
  });
  await apply(inventory.aws, steps, log);
}

/** Reconciles of one Service never overlap, so the answer `Holding` also tells the command that none is under way. */
export async function attendHandover(context: ServiceContext): Promise<FollowUp[]> {
  const { service, snapshot, inventory, settings, log } = context;
  const { handover, terminating } = service;
  if (!handover) return [];
  inventory.forgetOwner(handover.loadBalancerArn);
  if (settings.mode !== 'controller' || handover.addressee !== addresseeOf(settings)) return [];

  const { kube } = snapshot.cluster;
  if (handover.stage === 'Requested' && !terminating) {
    await setHandover(kube, service, { ...handover, stage: 'Holding' });
    log.info(`Leaving the Service to berth ${handover.verb}`);
  }
  // A change of type clears the hostname, and the command may have died since. Only the type LoadBalancer can have one.
  if (isHeld(service) && handover.hostname && !service.hostname && service.spec.type === 'LoadBalancer') {
    await ignoring(['404', '422'], setHostname(kube, service, handover.hostname));
  }
  if (terminating && handover.stage !== 'Returned' && holdsFinalizer(service)) {
    await dropPeersTags(context);
  }
  if (handover.stage !== 'Returned' || !(terminating || (await hasOwnNodeRules(snapshot, service)))) {
    return [];
  }
  await ignoring(['404'], setHandover(kube, service, undefined));
  log.info('The other controller has taken the Service over');
  // A rule of berth's would keep the other controller from deleting the security group that the rule cites.
  return [clusterReconcile(context)];
}
