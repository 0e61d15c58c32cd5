// EC2 stores identical rules once. If two clusters' nodes share a security group, a rule that berth added for one
// cluster may be the only rule that admits a load balancer to the other cluster's bound targets.
import { unlessGone } from '../aws/call.ts';
import { DENIED } from '../aws/errors.ts';
import type { Inventory } from '../aws/inventory.ts';
import { ignoring } from '../core/failure.ts';
import {
  isActive,
  type LoadBalancer,
  type RegisteredTarget,
  type Rule,
  type TargetGroup,
  usesRule,
} from '../model/aws.ts';
import { ACCEPTS_TAG, serviceAccepted } from '../model/binding.ts';
import type { NodeRules } from '../model/rules.ts';

interface PlacedRule {
  groupId: string;
  rule: Rule;
}

/** A target, and a rule that admits the target's load balancer. */
export interface Reliance extends PlacedRule {
  targetGroup: string;
  targetGroupArn: string;
  target: RegisteredTarget;
  state: string;
}

function admits({ source }: Rule, { securityGroups }: LoadBalancer): boolean {
  return source.startsWith('sg-') ? securityGroups.includes(source) : securityGroups.length === 0;
}

async function relianceOf(
  inventory: Inventory,
  group: TargetGroup,
  rules: PlacedRule[],
): Promise<Reliance[]> {
  const targets = ((await unlessGone(inventory.targets(group.arn))) ?? []).filter(isActive);
  const ids = targets.map(({ id }) => id);
  const isIp = group.targetType === 'ip';
  const [instances, addresses] = await Promise.all([
    inventory.instances(group.targetType === 'instance' ? ids : []),
    // A sweeper that only reports may not list network interfaces.
    ignoring(DENIED, inventory.addressGroups(isIp ? ids : [])),
  ]);
  // An address from a delegated prefix is listed on no interface, and may be behind any group.
  const isBehind = (groupId: string, id: string): boolean =>
    (instances.get(id)?.interfaces[0]?.groups ?? addresses?.get(id))?.includes(groupId) ?? isIp;
  const { name: targetGroup, arn: targetGroupArn } = group;
  return targets.flatMap((target) =>
    rules
      .filter(
        ({ groupId, rule }) =>
          isBehind(groupId, target.id) && usesRule({ ...group, port: target.port }, rule),
      )
      .map(({ groupId, rule }) => ({
        groupId,
        rule,
        targetGroup,
        targetGroupArn,
        target,
        state: target.state,
      })),
  );
}

/** The targets that rely on `rules`. `choose` gets the target groups whose load balancer a rule admits. */
export async function readRelyingTargets(
  inventory: Inventory,
  rules: PlacedRule[],
  choose: (groups: TargetGroup[]) => TargetGroup[] | Promise<TargetGroup[]>,
): Promise<Reliance[]> {
  if (rules.length === 0) return [];
  const loadBalancers = inventory.inVpc(await inventory.loadBalancers());
  const rulesFor = ({ loadBalancerArns }: TargetGroup): PlacedRule[] => {
    const front = loadBalancers.find(({ arn }) => loadBalancerArns.includes(arn));
    return front ? rules.filter(({ rule }) => admits(rule, front)) : [];
  };
  const reached = (await inventory.targetGroups()).filter((each) => rulesFor(each).length > 0);
  const found: Reliance[][] = [];
  for (const group of await choose(reached)) found.push(await relianceOf(inventory, group, rulesFor(group)));
  return found.flat();
}

/** The targets that rely on this cluster's `rules`, in target groups that other clusters have bound. */
export function readReliance(
  inventory: Inventory,
  clusterName: string,
  rules: PlacedRule[],
): Promise<Reliance[]> {
  return readRelyingTargets(inventory, rules, async (groups) =>
    (await inventory.tagged(groups)).filter(
      ({ tags }) => ACCEPTS_TAG in tags && !serviceAccepted(tags, clusterName),
    ),
  );
}

/** Leaves out the rules that another cluster relies on. */
export async function withoutSharedRules(inventory: Inventory, spare: NodeRules): Promise<NodeRules> {
  const placed = [...spare].flatMap(([groupId, all]) => all.map((rule) => ({ groupId, rule })));
  const relied = await readReliance(inventory, inventory.clusterName, placed);
  const isShared = (id: string, each: Rule): boolean =>
    relied.some(({ groupId, rule }) => groupId === id && rule === each);
  const rest = [...spare].map(([id, all]) => [id, all.filter((rule) => !isShared(id, rule))] as const);
  return new Map(rest.filter(([, all]) => all.length > 0));
}
