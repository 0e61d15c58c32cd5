import { readAttributes } from '../aws/attributes.ts';
import { unlessGone } from '../aws/call.ts';
import type { Inventory } from '../aws/inventory.ts';
import { isActive, type SecurityGroup, type ServiceResources } from '../model/aws.ts';
import { describePorts } from '../model/describe.ts';
import { NO_TARGETS } from '../model/desired.ts';
import type { Service } from '../model/kubernetes.ts';
import { isOwnNodeRule } from '../model/owner-tags.ts';
import { refTo, resourcesOf, type Step } from '../model/steps.ts';
import { TAG } from '../model/tags.ts';
import {
  decide,
  type Decision,
  type Evidence,
  isNewlyRetained,
  markedAt,
  type ObservedResources,
} from '../ownership/decide.ts';
import { planTag } from '../plan/tags-and-attributes.ts';
import { planTargets } from '../plan/target-groups.ts';
import { withTargets } from './load-balancer.ts';

/** Decides what becomes of unclaimed resources, reading only as much as that decision needs. */
export async function assessUnclaimed(
  inventory: Inventory,
  owned: ServiceResources,
  evidence: Evidence,
  { service, graceSeconds }: { service?: Service; graceSeconds: number },
): Promise<{ decision: Decision; steps: Step[] }> {
  const { aws } = inventory;
  const circumstances = { service, graceSeconds, now: aws.clock.now() };
  let observed: ObservedResources = owned;
  let decision = decide(observed, evidence, circumstances);
  if (decision.action === 'delete') {
    const read = owned.loadBalancers.map(async (each) => ({
      ...each,
      attributes: await unlessGone(readAttributes(aws, 'load-balancer', each.arn)),
    }));
    observed = { ...observed, loadBalancers: await Promise.all(read) };
    decision = decide(observed, evidence, circumstances);
  }
  const unconfirmed = evidence.weight !== 'none' && isNewlyRetained(observed, circumstances.now);
  if (decision.action === 'retain' || unconfirmed) {
    observed = { ...observed, targetGroups: await withTargets(inventory, owned.targetGroups) };
    if (observed.targetGroups.some(({ targets }) => targets?.some(isActive))) {
      decision = { ...decision, action: 'retain' };
    }
  }
  return { decision, steps: planDecision(decision, observed, circumstances.now) };
}

/** Other people's rules that cite a group, and so keep it from being deleted. */
export function rulesCiting(groupId: string, all: SecurityGroup[]): string[] {
  return all
    .filter(({ id }) => id !== groupId)
    .flatMap(({ id, name, ingress }) =>
      ingress
        .filter((rule) => rule.source === groupId && !isOwnNodeRule(rule, groupId))
        .map((rule) => `${describePorts(rule)} in ${id} (${name})`),
    );
}

export function planDecision({ action }: Decision, observed: ObservedResources, now: number): Step[] {
  const time = new Date(now).toISOString();
  const resources = resourcesOf(observed);
  switch (action) {
    case 'delete':
      return resources.map(({ on }) => ({ kind: 'delete', on }));
    case 'mark':
      return resources
        .filter(({ tags }) => markedAt(tags, now) === undefined)
        .flatMap(({ on, tags }) => planTag(on, tags, { [TAG.orphanedAt]: time }));
    case 'retain':
      // Node ports get reused, so the targets go. The NLB's tag ends the matter, so it comes last.
      return [
        ...observed.targetGroups.flatMap((group) =>
          planTargets(refTo('target-group', group), group.targets, NO_TARGETS),
        ),
        ...resources
          .reverse()
          .flatMap(({ on, tags }) => planTag(on, tags, { [TAG.retained]: tags[TAG.retained] ?? time })),
      ];
    case 'wait':
    case 'keep':
      return [];
  }
}
