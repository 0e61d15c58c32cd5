import type { Rule, SecurityGroup } from '../model/aws.ts';
import {
  asSecurityGroup,
  asTargetGroup,
  balancersIn,
  inOrder,
  rulesIn,
  type Balancer,
  type VpcInventory,
  type ResourceSet,
  type Controller,
  type Resource,
} from './resources.ts';
import {
  claimOf,
  CONTROLLER_RULE_DESCRIPTION,
  FOREIGN_TAG,
  isGeneratedFor,
  isProviderName,
  MANAGED_GROUP_DESCRIPTION,
  type Claim,
} from './controllers.ts';
import { withProviderRules } from './provider-rules.ts';

/** Sorts what other controllers made for a cluster into lots. */

/** Of the rules that cite a maker's group, those that it wrote itself. The others are somebody's own. */
function isControllersRule(maker: Controller, { protocol, description }: Rule): boolean {
  return maker === 'cloud-provider'
    ? protocol === '-1' && !description
    : description === CONTROLLER_RULE_DESCRIPTION;
}

/** The Service of the cloud provider's NLB that carries a group named for that Service. */
function serviceByCarrier(
  group: SecurityGroup,
  carriers: Balancer[],
  clusterName: string,
): string | undefined {
  if (group.description !== MANAGED_GROUP_DESCRIPTION) return undefined;
  return carriers
    .map((each) => claimOf(each, clusterName))
    .find((claim) => claim?.maker === 'cloud-provider' && isGeneratedFor(group.name, claim.service ?? ''))
    ?.service;
}

/**
 * People make an NLB beforehand with a controller's tags, for the controller to adopt. Until it has, the
 * NLB has a name of its own and nothing that the controller made is attached.
 */
function madeBeforehand(
  { maker, service, resources }: ResourceSet,
  vpcInventory: VpcInventory,
): Resource | undefined {
  if (!service) return undefined;
  const generated = resources.filter(({ kind, name }) => kind !== 'rule' && name.startsWith('k8s-'));
  const balancers = balancersIn(resources);
  if (balancers.length === 0) return generated.length === 0 ? resources[0] : undefined;
  return balancers.find(({ id, name, securityGroups }) => {
    if (maker === 'cloud-provider' ? isProviderName(name) : isGeneratedFor(name, service)) return false;
    const groups = vpcInventory.targetGroups.filter(({ loadBalancerArns }) => loadBalancerArns.includes(id));
    const attached = [...securityGroups, ...groups.map(({ arn }) => arn)];
    return !generated.some((each) => attached.includes(each.id));
  });
}

export function foreignResourceSets(vpcInventory: VpcInventory, clusterName: string): ResourceSet[] {
  const resourceSets = new Map<string, ResourceSet>();
  const keyOf = ({ maker, service, exemption }: Claim): string => [maker, service, exemption].join(' ');

  /** What another's load balancer uses as well gets a lot of its own, so that the rest can go without it. */
  const add = (claim: Claim | undefined, resources: Resource[], carriers: Balancer[] = []): void => {
    if (!claim) return;
    const isShared = carriers.some((each) => !resourceSets.get(keyOf(claim))?.resources.includes(each));
    const apart = !claim.exemption && (isShared || !claim.service);
    const key = apart ? resources.map(({ id }) => id).join() : keyOf(claim);
    const resourceSet = resourceSets.get(key) ?? { ...claim, resources: [], users: apart ? carriers : [] };
    resourceSet.resources.push(...resources);
    resourceSets.set(key, resourceSet);
  };

  for (const balancer of vpcInventory.balancers) add(claimOf(balancer, clusterName), [balancer]);
  for (const group of vpcInventory.targetGroups) {
    const resource = asTargetGroup(group);
    const carriers = vpcInventory.balancers.filter(({ id }) => group.loadBalancerArns.includes(id));
    add(claimOf(resource, clusterName), [resource], carriers);
  }
  for (const group of vpcInventory.securityGroups) {
    const carriers = vpcInventory.balancers.filter(({ securityGroups }) => securityGroups.includes(group.id));
    const service = serviceByCarrier(group, carriers, clusterName);
    const known = service ? { ...group, tags: { ...group.tags, [FOREIGN_TAG.madeFor]: service } } : group;
    const claim = claimOf(asSecurityGroup(known), clusterName, known);
    if (!claim) continue;
    const rules = rulesIn(
      vpcInventory.securityGroups.filter(({ id }) => id !== group.id),
      (rule) => rule.source === group.id && isControllersRule(claim.maker, rule),
    );
    add(claim, [asSecurityGroup(group), ...rules], carriers);
  }

  const vetted = [...resourceSets.values()].map((resourceSet): ResourceSet => {
    const early = madeBeforehand(resourceSet, vpcInventory);
    if (resourceSet.exemption || !early) return resourceSet;
    const exemption = `nothing shows that the controller made or adopted ${early.name}: it may have been made beforehand with the controller's tags`;
    return { ...resourceSet, exemption };
  });
  return withProviderRules(vetted, vpcInventory, clusterName).map((resourceSet) => ({
    ...resourceSet,
    resources: inOrder(resourceSet.resources),
  }));
}
