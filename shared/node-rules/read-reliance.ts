// EC2 stores identical rules once. If two clusters' nodes share a security group, a rule that berth added for one
// cluster may be the only rule that admits a load balancer to the other cluster's bound targets.
import { groupBy } from 'es-toolkit';
import { unlessGone } from '../aws/call.ts';
import { DENIED } from '../aws/errors.ts';
import type { Inventory } from '../aws/inventory.ts';
import type { ClusterSnapshot } from '../cluster/snapshot.ts';
import { ignoring } from '../core/failure.ts';
import type { Settings } from '../core/settings.ts';
import {
  covers,
  hasNoGroups,
  isActive,
  type LoadBalancer,
  type RegisteredTarget,
  type Rule,
  type TargetGroup,
  usesRule,
} from '../model/aws.ts';
import { ACCEPTS_TAG, serviceAccepted } from '../model/binding.ts';
import { directRuleDescription } from '../model/names.ts';
import { groupWithId, type NodeRules, selectRules } from '../model/rules.ts';
import { strangersAmong } from '../targets/read-foreign.ts';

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
  front: LoadBalancer;
  /** The target's security groups, if they are known. */
  behind?: string[];
}

function admits({ source }: Rule, { securityGroups }: LoadBalancer): boolean {
  return source.startsWith('sg-') ? securityGroups.includes(source) : securityGroups.length === 0;
}

async function relianceOf(
  inventory: Inventory,
  group: TargetGroup,
  front: LoadBalancer,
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
  const groupsOf = (id: string): string[] | undefined =>
    instances.get(id)?.interfaces[0]?.groups ?? addresses?.get(id);
  // An address that no interface lists may be behind any group.
  const isBehind = (groupId: string, id: string): boolean => groupsOf(id)?.includes(groupId) ?? isIp;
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
        front,
        behind: groupsOf(target.id),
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
  // A group's id also tells a load balancer in a peered VPC. An address tells none.
  const loadBalancers = (await inventory.loadBalancers()).filter(
    (each) => each.vpcId === inventory.aws.vpcId || !hasNoGroups(each),
  );
  const frontOf = ({ loadBalancerArns }: TargetGroup): LoadBalancer | undefined =>
    loadBalancers.find(({ arn }) => loadBalancerArns.includes(arn));
  const rulesFor = (group: TargetGroup): PlacedRule[] => {
    const front = frontOf(group);

    return front ? rules.filter(({ rule }) => admits(rule, front)) : [];
  };
  const reached = (await inventory.targetGroups()).filter((each) => rulesFor(each).length > 0);
  const found: Reliance[][] = [];
  for (const group of await choose(reached)) {
    const front = frontOf(group);
    if (front) found.push(await relianceOf(inventory, group, front, rulesFor(group)));
  }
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

export function placed(rules: NodeRules): PlacedRule[] {
  return [...rules].flatMap(([groupId, all]) => all.map((rule) => ({ groupId, rule })));
}

/** Whether no rule but berth's admits the load balancer. Whoever else had registered the target would have made one. */
export async function reliesOnBerthAlone(
  { inventory, cluster }: ClusterSnapshot,
  reliance: Reliance,
): Promise<boolean> {
  const { front, target, groupId, behind = [groupId] } = reliance;
  const [all, own] = [await inventory.securityGroups(), directRuleDescription(cluster)];
  const port = { protocol: reliance.rule.protocol, from: target.port, to: target.port };
  const mayAdmit = ({ source }: Rule): boolean =>
    !source.startsWith('sg-') || front.securityGroups.includes(source);
  return !behind
    .flatMap((id) => groupWithId(all, id)?.ingress ?? [])
    .some((rule) => rule.description !== own && covers(rule, port) && mayAdmit(rule));
}

/** Whether a stranger may be a working node or pod of a second cluster with this one's name. */
function mayBeOfCluster(
  { id, port, state }: RegisteredTarget,
  { nodePortRange: [low, high] }: Settings,
): boolean {
  return state !== 'unhealthy' && (!id.startsWith('i-') || (port >= low && port <= high));
}

/**
 * Leaves out the rules that another cluster relies on, whatever its name. A rule also stays for the targets that a
 * deleted Service has left behind, because nothing else may show that berth registered them.
 */
export async function withoutSharedRules(snapshot: ClusterSnapshot, spare: NodeRules): Promise<NodeRules> {
  const { inventory } = snapshot;
  const relying = await readRelyingTargets(inventory, placed(spare), async (groups) =>
    (await inventory.tagged(groups)).filter(({ tags }) => ACCEPTS_TAG in tags),
  );
  const needed: Reliance[] = [];
  for (const [arn, its] of Object.entries(groupBy(relying, (each) => each.targetGroupArn))) {
    const service = serviceAccepted((await inventory.tags([arn])).get(arn) ?? {}, inventory.clusterName);
    if (!service) {
      needed.push(...its);
      continue;
    }
    const strangers = await strangersAmong(
      snapshot,
      service.namespace,
      its.map(({ target }) => target),
    );
    const isRecorded = (await snapshot.services()).some(({ bound }) =>
      bound?.groups.some((each) => each.arn === arn),
    );
    for (const each of its) {
      const isNeeded = strangers.has(each.target.id)
        ? mayBeOfCluster(each.target, snapshot.settings)
        : !isRecorded && (await reliesOnBerthAlone(snapshot, each));
      if (isNeeded) needed.push(each);
    }
  }
  return selectRules(spare, (rule, id) => !needed.some((each) => each.groupId === id && each.rule === rule));
}
