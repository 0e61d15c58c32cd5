import type { Tagged, TargetGroup } from '../model/aws.ts';
import { asTargetGroup, rulesIn, type VpcInventory, type ResourceSet, type NodeRule } from './resources.ts';
import { claimOf, clustersIn } from './controllers.ts';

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
export function withProviderRules(
  resourceSets: ResourceSet[],
  vpcInventory: VpcInventory,
  clusterName: string,
): ResourceSet[] {
  const maker = 'cloud-provider';
  const balancers = new Map(vpcInventory.balancers.map((each) => [each.name, each]));
  const setOf = new Map(
    resourceSets.flatMap((resourceSet) => resourceSet.resources.map(({ id }) => [id, resourceSet])),
  );
  const nodeGroups = vpcInventory.securityGroups.filter(({ tags }) => clustersIn(tags).includes(clusterName));
  const serving = vpcInventory.targetGroups.filter(
    (group) =>
      claimOf(asTargetGroup(group), clusterName)?.maker === maker &&
      vpcInventory.balancers.some(({ id }) => group.loadBalancerArns.includes(id)),
  );

  const named = rulesIn(vpcInventory.securityGroups, ({ description = '' }) => NAMED.test(description));
  const joined = new Map<ResourceSet, NodeRule[]>();
  const apart = new Map<string, ResourceSet>();
  for (const rule of named) {
    const balancer = balancers.get(balancerNameIn(rule) ?? '');
    const resourceSet = setOf.get(balancer?.id ?? '');
    if (balancer ? resourceSet?.maker !== maker : !nodeGroups.some(({ id }) => id === rule.groupId)) continue;
    const others = serving.filter((group) => reaches(group, rule) && setOf.get(group.arn) !== resourceSet);
    if (resourceSet && others.length === 0) {
      joined.set(resourceSet, [...(joined.get(resourceSet) ?? []), rule]);
      continue;
    }
    const users = [...(balancer ? [balancer] : []), ...others.map(asTargetGroup)];
    const key = [balancerNameIn(rule), ...users.map(({ id }) => id)].join(' ');
    apart.set(key, { maker, users, resources: [...(apart.get(key)?.resources ?? []), rule] });
  }

  // One rule for each source lets path MTU discovery through, for all the NLBs that admit that source.
  const shared = rulesIn(nodeGroups, ({ description }) => description === MTU).map((mtu): ResourceSet => {
    const users = named.filter(
      ({ groupId, rule }) =>
        groupId === mtu.groupId &&
        rule.source === mtu.rule.source &&
        NAMED.exec(rule.description ?? '')?.[1] === 'client',
    );
    return { maker, resources: [mtu], users };
  });
  return [
    ...resourceSets.map((resourceSet) => ({
      ...resourceSet,
      resources: [...resourceSet.resources, ...(joined.get(resourceSet) ?? [])],
    })),
    ...apart.values(),
    ...shared,
  ];
}
