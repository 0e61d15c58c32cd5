import { groupBy, sortBy } from 'es-toolkit';
import { hasNoGroups, type Rule, usesRule } from '../model/aws.ts';
import { NAMED_PORT } from '../model/backend.ts';
import { ACCEPTS_TAG } from '../model/binding.ts';
import { clustersIn, isGeneratedFor } from '../model/cluster-tags.ts';
import { directRuleDescription, NODE_RULE_DESCRIPTION } from '../model/names.ts';
import {
  type Balancer,
  balancersIn,
  isBerths,
  ofKind,
  type Owner,
  type Resource,
  type ResourceSet,
  rulesIn,
  type SecurityGroupResource,
  serviceOf,
} from '../model/resources.ts';
import { FOREIGN_TAG } from '../model/tags.ts';
import { isProviderName, withProviderRules } from '../peers/cloud-provider.ts';
import { CONTROLLER_RULE_DESCRIPTION } from '../peers/load-balancer-controller.ts';
import { ownerOf } from '../peers/owner.ts';

/** Whether the controller wrote a rule that cites its security group. A user may have written such rules too. */
function isControllersRule({ controller, object }: Owner, { protocol, description }: Rule): boolean {
  if (controller === 'berth') return !object && description === NODE_RULE_DESCRIPTION;
  return controller === 'cloud-provider'
    ? protocol === '-1' && !description
    : description === CONTROLLER_RULE_DESCRIPTION;
}

/** The group of the cloud provider's NLB names no Service. Take the Service from the NLB that carries the group. */
function ownerOfGroup(group: SecurityGroupResource, carriers: Balancer[]): Owner | undefined {
  const service = carriers
    .flatMap((each) => ownerOf(each) ?? [])
    .filter(
      ({ controller, cluster }) =>
        controller === 'cloud-provider' && clustersIn(group.tags).includes(cluster.name),
    )
    .map(serviceOf)
    .find((each) => each && isGeneratedFor(group.name, each));
  return ownerOf(service ? { ...group, tags: { ...group.tags, [FOREIGN_TAG.madeFor]: service } } : group);
}

/** Finds an NLB that a user made for a controller to adopt: it has a custom name, and none of that controller's groups. */
function madeBeforehand({ owner, resources }: ResourceSet): Resource | undefined {
  const { object } = owner;
  if (!object) return undefined;
  const generated = resources.filter(({ name }) => name.startsWith('k8s-'));
  const balancers = balancersIn(resources);
  if (balancers.length === 0) return generated.length === 0 ? resources[0] : undefined;
  return balancers.find(({ id, name, securityGroups }) => {
    if (owner.controller === 'cloud-provider' ? isProviderName(name) : isGeneratedFor(name, object.name)) {
      return false;
    }
    return !generated.some((each) =>
      each.kind === 'target-group' ? each.loadBalancerArns.includes(id) : securityGroups.includes(each.id),
    );
  });
}

/** Exempts another controller's set if the set may be a user's own. */
function withExemption(set: ResourceSet, accepting: Resource[]): ResourceSet {
  if (isBerths(set) || set.owner.exemption) return set;
  const early = madeBeforehand(set);
  // The consent tag shows that somebody has taken a target group, and its load balancer, from the controller.
  const group = ofKind('target-group', accepting).find(({ id, loadBalancerArns }) =>
    set.resources.some((each) => each.id === id || loadBalancerArns.includes(each.id)),
  );
  const exemption = early
    ? `nothing shows that the controller made or adopted ${early.name}: it may have been made beforehand with the controller's tags`
    : group && `target group ${group.name} has the tag ${ACCEPTS_TAG}, so a Service may be bound to it`;
  return exemption ? { ...set, owner: { ...set.owner, exemption } } : set;
}

/** Adds berth's direct rules to the backend group's set. Their users are NLBs without security groups, or with the user's own. */
function withDirectRules(set: ResourceSet, all: Resource[]): ResourceSet {
  const { controller, cluster, object } = set.owner;
  if (controller !== 'berth' || object) return set;
  const own = directRuleDescription(cluster);
  const rules = rulesIn(ofKind('security-group', all), ({ description }) => description === own);
  if (rules.length === 0) return set;
  // A rule that cites a security group cannot admit an NLB that has none.
  const byAddress = rules.filter(({ rule }) => !rule.source.startsWith('sg-'));
  const reached = ofKind('target-group', all)
    .filter((each) => byAddress.some(({ rule }) => each.port === NAMED_PORT || usesRule(each, rule)))
    .flatMap(({ loadBalancerArns }) => loadBalancerArns);
  const isUser = (each: Balancer): boolean => {
    const owner = ownerOf(each);
    if (hasNoGroups(each)) return reached.includes(each.id) && owner?.cluster.name === cluster.name;
    const isCited = rules.some(({ rule }) => each.securityGroups.includes(rule.source));
    return isCited && owner?.controller === 'berth' && owner.cluster.uid === cluster.uid;
  };
  const users = balancersIn(all).filter(isUser);
  return { ...set, resources: [...set.resources, ...rules], users: [...set.users, ...users] };
}

const ORDER: Resource['kind'][] = ['load-balancer', 'target-group', 'rule', 'security-group'];

/** Groups the resources that controllers made by owner. The ids in `separate` form a second set of their owner's. */
export function resourceSets(all: Resource[], separate = new Set<string>()): ResourceSet[] {
  const sets = new Map<string, ResourceSet>();
  const [balancers, groups] = [balancersIn(all), ofKind('security-group', all)];

  const add = (owner: Owner | undefined, resources: Resource[], carriers: Balancer[] = []): void => {
    if (!owner) return;
    const { controller, cluster, object, exemption } = owner;
    const isOwn = controller === 'berth';
    const isSeparate = resources.some(({ id }) => separate.has(id));
    const identity = [controller, cluster.name, cluster.uid, object, !isOwn && exemption, isSeparate];
    const shared = JSON.stringify(identity);
    // A resource that another owner's load balancer also uses gets a set of its own, so that the rest can go.
    const usedElsewhere = carriers.some((each) => !sets.get(shared)?.resources.includes(each));
    const apart = !exemption && (!object || (usedElsewhere && !isOwn));
    const key = apart ? resources.map(({ id }) => id).join() : shared;
    const set = sets.get(key) ?? { owner, resources: [], users: apart ? carriers : [] };
    set.owner = {
      ...set.owner,
      cluster: cluster.arn ? cluster : set.owner.cluster,
      exemption: set.owner.exemption ?? exemption,
    };
    set.resources.push(...resources);
    sets.set(key, set);
  };

  for (const balancer of balancers) add(ownerOf(balancer), [balancer]);
  for (const group of ofKind('target-group', all)) {
    const fronts = balancers.filter(({ id }) => group.loadBalancerArns.includes(id));
    add(ownerOf(group), [group], fronts);
  }
  const citing = groupBy(rulesIn(groups), ({ rule }) => rule.source);
  for (const group of groups) {
    const carriers = balancers.filter(({ securityGroups }) => securityGroups.includes(group.id));
    const owner = ownerOfGroup(group, carriers);
    const rules = (citing[group.id] ?? []).filter(
      ({ groupId, rule }) => owner && groupId !== group.id && isControllersRule(owner, rule),
    );
    add(owner, [group, ...rules], carriers);
  }

  const accepting = all.filter(({ tags }) => ACCEPTS_TAG in tags);
  const whole = [...sets.values()].map((set) => withDirectRules(withExemption(set, accepting), all));
  return withProviderRules(whole, all).map((set) => ({
    ...set,
    resources: sortBy(set.resources, [({ kind }) => ORDER.indexOf(kind)]),
  }));
}

export function namesCluster({ owner }: ResourceSet, name: string): boolean {
  return [owner.cluster.name, ...(owner.otherClusters ?? [])].includes(name);
}
