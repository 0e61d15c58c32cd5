// The cloud provider admits an NLB's clients and health checks by address, in rules that name the NLB.
import { compact } from 'es-toolkit';
import type { Rule } from '../model/aws.ts';
import type { ResourceKind } from '../model/steps.ts';
import { FOREIGN_TAG, type Tags } from '../model/tags.ts';
import { CLUSTER_PREFIX, clustersIn, MANAGED_GROUP_DESCRIPTION } from '../model/cluster-tags.ts';
import {
  balancersIn,
  ofKind,
  type Owner,
  type Resource,
  type ResourceSet,
  type RuleResource,
  rulesIn,
  type TargetGroupResource,
} from '../model/resources.ts';

export const PROVIDER_FINALIZER = 'service.kubernetes.io/load-balancer-cleanup';
const SERVICE_TAG = 'kubernetes.io/service-name';

/** The descriptions of the cloud provider's node rules. The NLB's name follows `client` and `health`. */
export const PROVIDER_RULE = {
  client: 'kubernetes.io/rule/nlb/client=',
  health: 'kubernetes.io/rule/nlb/health=',
  mtu: 'kubernetes.io/rule/nlb/mtu',
};
const NAMED = /^kubernetes\.io\/rule\/nlb\/(client|health)=(\S+)$/;

/** The rules in a security group that go with one NLB. The shared MTU rule goes with the last NLB to admit its source. */
export function providerRulesIn(ingress: Rule[], balancerName: string): Rule[] {
  const isOwn = ({ description }: Rule): boolean =>
    description === PROVIDER_RULE.client + balancerName ||
    description === PROVIDER_RULE.health + balancerName;
  const others = ingress.filter((each) => each.description?.startsWith(PROVIDER_RULE.client) && !isOwn(each));
  const isOwnMtu = ({ description, source }: Rule): boolean =>
    description === PROVIDER_RULE.mtu && !others.some((each) => each.source === source);
  return ingress.some(isOwn) ? ingress.filter((rule) => isOwn(rule) || isOwnMtu(rule)) : [];
}

export function providerTags(kind: ResourceKind, service: string, cluster: string): Tags {
  return {
    [CLUSTER_PREFIX + cluster]: 'owned',
    ...(kind !== 'security-group' && { [SERVICE_TAG]: service }),
  };
}

/** The cloud provider names a load balancer after the Service's uid. */
export function providerName(serviceUid: string): string {
  return `a${serviceUid.replaceAll('-', '')}`.slice(0, 32);
}

export function isProviderName(name: string): boolean {
  return /^a[0-9a-f]{31}$/.test(name);
}

/** The name of the NLB that a rule was made for. */
export function balancerNameIn({ rule }: RuleResource): string | undefined {
  return NAMED.exec(rule.description ?? '')?.[2];
}

function serviceIn(resource: Resource): string | undefined {
  if (resource.kind === 'load-balancer' && !['network', 'classic'].includes(resource.type)) return undefined;
  if (resource.kind !== 'security-group') return resource.tags[SERVICE_TAG];
  // The cloud provider's security groups carry only the cluster's tag, as the nodes' groups do.
  const { name, description, tags } = resource;
  const [, balancer, service] = /^Security group for Kubernetes ELB (\S+) \((\S+)\)$/.exec(description) ?? [];
  if (balancer) return name === `k8s-elb-${balancer}` ? service : undefined;
  return description === MANAGED_GROUP_DESCRIPTION ? tags[FOREIGN_TAG.madeFor] : undefined;
}

export function providerOwner(resource: Resource): Owner | undefined {
  const clusters = clustersIn(resource.tags);
  const owning = clusters.find((each) => resource.tags[CLUSTER_PREFIX + each] === 'owned');
  const [cluster, name] = [owning ?? clusters[0], owning && serviceIn(resource)];
  if (cluster === undefined) return undefined;
  return {
    controller: 'cloud-provider',
    cluster: { name: cluster },
    object: name ? { kind: 'Service', name } : undefined,
  };
}

function reaches({ port, healthCheck }: TargetGroupResource, { rule }: RuleResource): boolean {
  return [port, Number(healthCheck.port)].some((each) => rule.from <= each && each <= rule.to);
}

/**
 * Adds each rule to the set of its NLB. A rule gets a set of its own if its NLB is gone, or if another NLB relies on
 * the rule: EC2 holds one rule for a port and a source, under the name of whichever NLB came first.
 */
export function withProviderRules(sets: ResourceSet[], all: Resource[]): ResourceSet[] {
  const controller = 'cloud-provider';
  const groups = ofKind('security-group', all);
  const balancers = new Map(balancersIn(all).map((each) => [each.name, each]));
  const setOf = new Map(sets.flatMap((set) => set.resources.map(({ id }) => [id, set])));
  const serving = ofKind('target-group', all).filter(
    ({ id, loadBalancerArns }) =>
      setOf.get(id)?.owner.controller === controller &&
      balancersIn(all).some((each) => loadBalancerArns.includes(each.id)),
  );
  const ownerOfRule = ({ groupId }: RuleResource): Owner | undefined => {
    const [name, ...otherClusters] = clustersIn(groups.find(({ id }) => id === groupId)?.tags ?? {});
    return name === undefined ? undefined : { controller, cluster: { name }, otherClusters };
  };

  const named = rulesIn(groups, ({ description = '' }) => NAMED.test(description));
  const separate = new Map<string, ResourceSet>();
  for (const rule of named) {
    const balancer = balancers.get(balancerNameIn(rule) ?? '');
    const set = setOf.get(balancer?.id ?? '');
    const owner = balancer ? set?.owner : ownerOfRule(rule);
    if (owner?.controller !== controller) continue;
    const others = serving.filter((group) => reaches(group, rule) && setOf.get(group.id) !== set);
    if (set && others.length === 0) {
      set.resources.push(rule);
      continue;
    }
    const users = compact([balancer, ...others]);
    const key = [owner.cluster.name, balancerNameIn(rule), ...users.map(({ id }) => id)].join(' ');
    const resources = [...(separate.get(key)?.resources ?? []), rule];
    separate.set(key, { owner: { ...owner, object: undefined, exemption: undefined }, users, resources });
  }

  // One rule for each source lets path MTU discovery through, for all the NLBs that admit that source.
  const shared = rulesIn(groups, ({ description }) => description === PROVIDER_RULE.mtu).flatMap((mtu) => {
    const users = named.filter(
      ({ groupId, rule }) =>
        groupId === mtu.groupId && rule.source === mtu.rule.source && rule.description?.includes('/client='),
    );
    const owner = ownerOfRule(mtu);
    return owner ? { owner, resources: [mtu], users } : [];
  });
  return [...sets, ...separate.values(), ...shared];
}
