import { readAttributes } from '../aws/attributes.ts';
import { unlessGone } from '../aws/call.ts';
import type { Inventory } from '../aws/inventory.ts';
import type { Owned, SecurityGroup } from '../model/cloud.ts';
import { isOwnNodeRule } from '../model/node-rules.ts';
import type { Service } from '../model/objects.ts';
import {
  fateOf,
  isNewlyRetained,
  planFate,
  type Evidence,
  type Fate,
  type Remains,
} from '../model/retirement.ts';
import { describePorts, type Step } from '../model/steps.ts';
import { isActive } from '../model/targets.ts';
import { withTargets } from './observe.ts';

/** Decides what becomes of unclaimed resources, reading only as much as that decision needs. */
export async function assessRemains(
  inventory: Inventory,
  owned: Owned,
  evidence: Evidence,
  { service, graceSeconds }: { service?: Service; graceSeconds: number },
): Promise<{ fate: Fate; steps: Step[] }> {
  const { aws } = inventory;
  const circumstances = { service, graceSeconds, now: aws.clock.now() };
  let remains: Remains = owned;
  let fate = fateOf(remains, evidence, circumstances);
  if (fate.action === 'delete') {
    const read = owned.loadBalancers.map(async (each) => ({
      ...each,
      attributes: await unlessGone(readAttributes(aws, 'load-balancer', each.arn)),
    }));
    remains = { ...remains, loadBalancers: await Promise.all(read) };
    fate = fateOf(remains, evidence, circumstances);
  }
  const unconfirmed = evidence.weight !== 'none' && isNewlyRetained(remains, circumstances.now);
  if (fate.action === 'retain' || unconfirmed) {
    remains = { ...remains, targetGroups: await withTargets(inventory, owned.targetGroups) };
    if (remains.targetGroups.some(({ targets }) => targets?.some(isActive))) {
      fate = { ...fate, action: 'retain' };
    }
  }
  return { fate, steps: planFate(fate, remains, circumstances.now) };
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
