import { covers, hasNoGroups, type Rule, ruleId, type TargetGroup, usesRule } from '../model/aws.ts';
import { NAMED_PORT, type NodeRules } from '../model/desired.ts';
import { clusterOf, directRulesIn } from '../model/owner-tags.ts';
import { TAG } from '../model/tags.ts';
import { timeIn } from '../orphans/marks.ts';
import { withoutSharedRules } from './read-reliance.ts';
import type { ClusterSnapshot } from '../cluster/snapshot.ts';

/** What the cluster's Services need, as far as berth has worked it out. */
export interface KnownNeeds {
  required: NodeRules;
  /** The direct rules that they need wherever their targets are. */
  anywhere: Rule[];
  /** The rules for bound target groups. They are few, and stay while a Service has no wanted target behind them. */
  lasting: Rule[];
  /** The ARNs of the load balancers whose needs these are. */
  loadBalancers: Set<string>;
}

function without(rules: NodeRules, stays: (rule: Rule, groupId: string) => boolean): NodeRules {
  const rest = [...rules].map(([id, all]) => [id, all.filter((rule) => !stays(rule, id))] as const);
  return new Map(rest.filter(([, all]) => all.length > 0));
}

/**
 * Whether a rule may serve a load balancer whose needs berth has not worked out: one that is changing hands,
 * released or orphaned, or another controller's, since EC2 holds one rule for all who need it.
 */
async function readOthersUse(
  snapshot: ClusterSnapshot,
  known: Set<string>,
): Promise<(rule: Rule) => boolean> {
  const { inventory, cluster } = snapshot;
  const [services, loadBalancers, targetGroups] = await Promise.all([
    snapshot.services(),
    inventory.loadBalancers(),
    inventory.targetGroups(),
  ]);
  const unknown = inventory.inVpc(loadBalancers).filter((each) => hasNoGroups(each) && !known.has(each.arn));
  // A retained NLB has been emptied, unless it was released or tagged by hand.
  const own = (await inventory.tagged(unknown.filter(({ type }) => type === 'network'))).filter(
    ({ tags }) => clusterOf(tags)?.uid === cluster.uid && Number.isNaN(timeIn(tags[TAG.retained])),
  );
  const behind = (arns: string[]): TargetGroup[] =>
    targetGroups.filter(({ loadBalancerArns }) => loadBalancerArns.some((arn) => arns.includes(arn)));
  const kept = behind([
    ...own.map(({ arn }) => arn),
    ...services.flatMap(({ handover }) => handover?.loadBalancerArn ?? []),
  ]);
  const published = behind(
    unknown
      .filter(({ dnsName }) => services.some(({ hostname }) => hostname === dnsName))
      .map(({ arn }) => arn),
  );
  // A handover sets the check on this port aside for a moment.
  const checked = services.flatMap(({ handover, spec }) => (handover && spec.healthCheckNodePort) ?? []);
  return (rule) =>
    checked.some((port) => covers(rule, { protocol: 'tcp', from: port, to: port })) ||
    [...kept, ...published].some((each) => usesRule(each, rule)) ||
    kept.some(({ port }) => port === NAMED_PORT || rule.protocol.startsWith('icmp'));
}

/** berth's direct rules that nothing needs any more. */
export async function readSpareRules(snapshot: ClusterSnapshot, needs: KnownNeeds): Promise<NodeRules> {
  const present = directRulesIn(await snapshot.inventory.securityGroups(), snapshot.cluster);
  const anywhere = new Set(needs.anywhere.map(ruleId));
  const lasting = new Set(needs.lasting.map(ruleId));
  const unneeded = without(present, (rule, id) => {
    if (lasting.has(ruleId(rule))) return true;
    const onItsPorts = (needs.required.get(id) ?? []).filter((each) => covers(rule, each));
    // Where nobody has a target on these ports, the last ones may still be draining, or about to come back.
    return onItsPorts.length > 0
      ? onItsPorts.some(({ source }) => source === rule.source)
      : anywhere.has(ruleId(rule));
  });
  if (unneeded.size === 0) return unneeded;
  const unused = without(unneeded, await readOthersUse(snapshot, needs.loadBalancers));
  return withoutSharedRules(snapshot.inventory, unused);
}
