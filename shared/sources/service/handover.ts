// The controller's part in `berth adopt` and `berth hand-back`.
import { apply } from '../../aws/apply.ts';
import { ClusterSnapshot } from '../../cluster/snapshot.ts';
import { ignoring } from '../../core/failure.ts';
import { now } from '../../engine/context.ts';
import { warn } from '../../engine/events.ts';
import { clusterReconcile } from '../../engine/follow-ups.ts';
import { setHandover, setHostname } from '../../kube/writes.ts';
import { carriesTraffic, hasNoGroups, usesRule } from '../../model/aws.ts';
import { NAMED_PORT } from '../../model/backend.ts';
import { addresseeOf, type Handover } from '../../model/handover.ts';
import { fullName } from '../../model/kubernetes.ts';
import { directRulesIn, findBackendGroup } from '../../model/owner-tags.ts';
import { holdsFinalizer, isHeld, type Service } from '../../model/service.ts';
import { refTo, ruleSteps } from '../../model/steps.ts';
import type { FollowUp } from '../../model/work.ts';
import { providerName, providerRulesIn } from '../../peers/cloud-provider.ts';
import { CONTROLLER_FINALIZER, CONTROLLER_RULE_DESCRIPTION } from '../../peers/load-balancer-controller.ts';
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

/** The cloud provider revokes an NLB's node rules only if it deletes that NLB itself. A rule that another NLB needs stays. */
async function revokeProviderRules({ service, inventory, log }: ServiceContext): Promise<void> {
  const others = (await inventory.targetGroups()).filter(({ loadBalancerArns }) =>
    loadBalancerArns.some((arn) => arn !== service.handover?.loadBalancerArn),
  );
  const steps = (await inventory.securityGroups()).flatMap((group) => {
    const own = providerRulesIn(group.ingress, providerName(service.uid));
    const spare = own.filter((rule) => !others.some((each) => usesRule(each, rule)));
    return ruleSteps('revoke', refTo('security-group', group), spare);
  });
  const { failure } = await apply(inventory.aws, steps, log);
  if (failure) throw failure;
}

/** A change of type clears the hostname, and the command may have died since. */
async function attendClassChange(context: ServiceContext, { hostname, spec, verb }: Handover): Promise<void> {
  const { service, snapshot } = context;
  const isBalanced = service.spec.type === 'LoadBalancer';
  if (isBalanced && hostname && !service.hostname) {
    await ignoring(['404', '422'], setHostname(snapshot.cluster.kube, service, hostname));
  }
  if (isBalanced || !spec) return;
  const message =
    `"berth ${verb}" has set the type to ${service.spec.type} in order to change the class, and Kubernetes allows that type no hostname. ` +
    `The NLB at ${hostname} still serves. If the command has stopped, run "berth ${verb} ${fullName(service)}" now.`;
  await warn(context, 'ClassChangeUnfinished', message);
}

/** Reconciles of one Service never overlap, so the answer `Holding` also tells the command that none is under way. */
export async function attendHandover(context: ServiceContext): Promise<FollowUp[]> {
  const { service, snapshot, inventory, settings, log } = context;
  const { handover } = service;
  if (!handover) return [];
  inventory.forgetOwner(handover.loadBalancerArn);
  if (settings.mode !== 'controller') return [];
  if (service.terminating) {
    if (holdsFinalizer(service)) await revokeProviderRules(context);
    // A node rule of berth's may cite the NLB's security group, and so keep that group from being deleted.
    return [clusterReconcile(context)];
  }
  if (handover.addressee !== addresseeOf(settings) || !isHeld(service)) return [];

  const { kube } = snapshot.cluster;
  if (handover.stage === 'Requested') {
    await setHandover(kube, service, { ...handover, stage: 'Holding' });
    log.info(`Leaving the Service to berth ${handover.verb}`);
  }
  await attendClassChange(context, handover);
  const isReleased = handover.stage === 'Returned' && !holdsFinalizer(service);
  if (!isReleased || !(await hasOwnNodeRules(snapshot, service))) return [];
  await ignoring(['404'], setHandover(kube, service, undefined));
  log.info('The other controller has taken the Service over');
  // That reconcile deletes the target groups that did not go back, and then berth's node rules.
  return [{ owner: context.owner, work: { kind: 'full' }, at: now(context) }];
}
