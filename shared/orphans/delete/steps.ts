import { groupBy, partition } from 'es-toolkit';
import { isGeneratedFor } from '../../model/cluster-tags.ts';
import { PROTECTED_TAG } from '../../model/handover.ts';
import { balancersIn, ofKind, type Resource, type ResourceSet, serviceOf } from '../../model/resources.ts';
import type { NodeRules } from '../../model/rules.ts';
import { type Ref, refTo, ruleSteps, type Step } from '../../model/steps.ts';
import { planTag, planUntag, protectionStep } from '../../model/tag-steps.ts';
import { FOREIGN_TAG, TAG, type Tags } from '../../model/tags.ts';
import { providerTags } from '../../peers/cloud-provider.ts';
import { controllerTags, isControllerBackendGroup } from '../../peers/load-balancer-controller.ts';
import type { Finding } from '../findings.ts';
import { markable, markFor } from '../marks.ts';

/** Tags a security group with what it served, because deleting the load balancer or the rules destroys that evidence. */
function recordOfUse({ owner, resources, users }: Finding, resource: Resource): Tags {
  if (resource.kind !== 'security-group' || (resources.length === 1 && users.length === 0)) return {};
  if (isControllerBackendGroup(resource)) return { [FOREIGN_TAG.madeFor]: 'shared' };
  const service = owner.controller === 'cloud-provider' && serviceOf(owner);
  return service && isGeneratedFor(resource.name, service) ? { [FOREIGN_TAG.madeFor]: service } : {};
}

/** Marks an orphan. Clears the marks of a set that is in use, or has somebody else's target. */
function planMarks(finding: Finding): Step[] {
  const { evidence } = finding;
  const { action, verdict, servedTarget } = finding.decision;
  const { controller } = finding.owner;
  const mayRecord = controller !== 'berth' && controller !== 'auto-mode' && evidence.includeForeign;
  const arn = mayRecord && (action !== 'keep' || servedTarget) && evidence.owner.arn;
  const stale: string[] = verdict === 'in-use' || servedTarget ? [TAG.orphanedAt] : [];
  if (verdict === 'in-use') stale.push(FOREIGN_TAG.deletedCluster);
  return markable(finding).flatMap((on) => [
    ...planUntag(on, on.tags, stale),
    ...planTag(on, on.tags, {
      ...(action === 'mark' && { [TAG.orphanedAt]: markFor(on, evidence) }),
      ...(action === 'delete' && recordOfUse(finding, on)),
      ...(arn && { [FOREIGN_TAG.deletedCluster]: arn }),
    }),
  ]);
}

/** Deregisters the targets, since node ports get reused. The NLB is tagged last: its tag means that the work is done. */
function planRetention(finding: Finding): Step[] {
  const { resources, evidence } = finding;
  const isInSet = (arn: string): boolean => resources.some(({ id }) => id === arn);
  const emptying = ofKind('target-group', resources)
    .filter(({ loadBalancerArns }) => loadBalancerArns.every(isInSet))
    .flatMap((on): Step[] => {
      const targets = evidence.targets
        .filter((each) => each.targetGroupArn === on.id)
        .map(({ target }) => target);
      return targets.length > 0 ? [{ kind: 'deregister', on, targets }] : [];
    });
  const time = new Date(evidence.now).toISOString();
  const tagging = markable(finding)
    .reverse()
    .flatMap((on) => planTag(on, on.tags, { [TAG.retained]: on.tags[TAG.retained] ?? time }));
  return [...emptying, ...tagging];
}

/** With the other controller's tags, no later Service of berth's could take the retained NLB over. */
function planRemovalOfPeersTags(finding: Finding): Step[] {
  return (finding.evidence.isHalfHandedOver ? markable(finding) : []).flatMap((on) => {
    const peers = [providerTags, controllerTags].map((tagsOf) =>
      tagsOf(on.kind, '', finding.owner.cluster.name),
    );
    return planUntag(on, on.tags, peers.flatMap(Object.keys));
  });
}

function planDeletion({ resources }: ResourceSet): Step[] {
  const byGroup = Object.entries(groupBy(ofKind('rule', resources), ({ groupId }) => groupId));
  const revokes = planRevocation(new Map(byGroup.map(([id, all]) => [id, all.map(({ rule }) => rule)])));
  const deletes = (refs: Ref[]): Step[] => refs.map((on) => ({ kind: 'delete', on }));
  // AWS will not delete an ALB that is a target, such as the ALB behind an Ingress's front NLB.
  const [balancers, groups] = [balancersIn(resources), ofKind('target-group', resources)];
  const [albs, front] = partition(balancers, ({ type }) => type === 'application');
  const [ofAlbs, others] = partition(groups, ({ targetType }) => targetType === 'alb');
  return [
    ...deletes([...front, ...ofAlbs, ...albs, ...others]),
    ...revokes,
    ...deletes(ofKind('security-group', resources)),
  ];
}

/** The calls that carry out a decision, in the order in which AWS allows them. */
export function stepsOf(finding: Finding): Step[] {
  const { action } = finding.decision;
  const guarded = finding.evidence.hasHandoversProtection ? balancersIn(finding.resources) : [];
  const unprotecting = guarded.map((on) => protectionStep(on, false));
  if (action === 'retain') {
    return [
      ...unprotecting,
      ...guarded.flatMap((on) => planUntag(on, on.tags, [PROTECTED_TAG])),
      ...planRemovalOfPeersTags(finding),
      ...planRetention(finding),
    ];
  }
  return [...planMarks(finding), ...(action === 'delete' ? [...unprotecting, ...planDeletion(finding)] : [])];
}

export function planRevocation(rules: NodeRules): Step[] {
  return [...rules].flatMap(([id, some]) =>
    ruleSteps('revoke', refTo('security-group', { name: id, id }), some),
  );
}
