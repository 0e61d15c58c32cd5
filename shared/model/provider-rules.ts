import type { Tagged, TargetGroup } from './cloud.ts';
import { asTargetGroup, rulesIn, type Estate, type Lot, type NodeRule } from './estate.ts';
import { claimOf, clustersIn } from './makers.ts';

/** The cloud provider admits an NLB's clients and health checks by address, in rules that name the NLB. */

const NAMED = /^kubernetes\.io\/rule\/nlb\/(client|health)=(\S+)$/;
const MTU = 'kubernetes.io/rule/nlb/mtu';

/** The name of the NLB that a rule was made for. */
export function balancerNameIn({ rule }: NodeRule): string | undefined {
  return NAMED.exec(rule.description ?? '')?.[2];
}

function reaches({ port, healthCheck }: Tagged<TargetGroup>, { rule }: NodeRule): boolean {
  return [port, Number(healthCheck.port)].some((each) => rule.from <= each && each <= rule.to);
}

/**
 * Adds each rule to the lot of its NLB. It gets a lot of its own if that NLB is gone, or if another relies
 * on it: EC2 holds one rule for a port and a source, under the name of whichever NLB came first.
 */
export function withProviderRules(lots: Lot[], estate: Estate, clusterName: string): Lot[] {
  const maker = 'cloud-provider';
  const balancers = new Map(estate.balancers.map((each) => [each.name, each]));
  const lotOf = new Map(lots.flatMap((lot) => lot.resources.map(({ id }) => [id, lot])));
  const nodeGroups = estate.securityGroups.filter(({ tags }) => clustersIn(tags).includes(clusterName));
  const serving = estate.targetGroups.filter(
    (group) =>
      claimOf(asTargetGroup(group), clusterName)?.maker === maker &&
      estate.balancers.some(({ id }) => group.loadBalancerArns.includes(id)),
  );

  const named = rulesIn(estate.securityGroups, ({ description = '' }) => NAMED.test(description));
  const joined = new Map<Lot, NodeRule[]>();
  const apart = new Map<string, Lot>();
  for (const rule of named) {
    const balancer = balancers.get(balancerNameIn(rule) ?? '');
    const lot = lotOf.get(balancer?.id ?? '');
    if (balancer ? lot?.maker !== maker : !nodeGroups.some(({ id }) => id === rule.groupId)) continue;
    const others = serving.filter((group) => reaches(group, rule) && lotOf.get(group.arn) !== lot);
    if (lot && others.length === 0) {
      joined.set(lot, [...(joined.get(lot) ?? []), rule]);
      continue;
    }
    const users = [...(balancer ? [balancer] : []), ...others.map(asTargetGroup)];
    const key = [balancerNameIn(rule), ...users.map(({ id }) => id)].join(' ');
    apart.set(key, { maker, users, resources: [...(apart.get(key)?.resources ?? []), rule] });
  }

  // One rule for each source lets path MTU discovery through, for all the NLBs that admit that source.
  const shared = rulesIn(nodeGroups, ({ description }) => description === MTU).map((mtu): Lot => {
    const users = named.filter(
      ({ groupId, rule }) =>
        groupId === mtu.groupId &&
        rule.source === mtu.rule.source &&
        NAMED.exec(rule.description ?? '')?.[1] === 'client',
    );
    return { maker, resources: [mtu], users };
  });
  return [
    ...lots.map((lot) => ({ ...lot, resources: [...lot.resources, ...(joined.get(lot) ?? [])] })),
    ...apart.values(),
    ...shared,
  ];
}
