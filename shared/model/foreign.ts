import type { Rule, SecurityGroup } from './cloud.ts';
import {
  asSecurityGroup,
  asTargetGroup,
  balancersIn,
  inOrder,
  rulesIn,
  type Balancer,
  type Estate,
  type Lot,
  type Maker,
  type Resource,
} from './estate.ts';
import {
  claimOf,
  CONTROLLER_RULE_DESCRIPTION,
  FOREIGN_TAG,
  isGeneratedFor,
  isProviderName,
  MANAGED_GROUP_DESCRIPTION,
  type Claim,
} from './makers.ts';
import { withProviderRules } from './provider-rules.ts';

/** Sorts what other controllers made for a cluster into lots. */

/** Of the rules that cite a maker's group, those that it wrote itself. The others are somebody's own. */
function isMakersRule(maker: Maker, { protocol, description }: Rule): boolean {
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
function madeBeforehand({ maker, service, resources }: Lot, estate: Estate): Resource | undefined {
  if (!service) return undefined;
  const generated = resources.filter(({ kind, name }) => kind !== 'rule' && name.startsWith('k8s-'));
  const balancers = balancersIn(resources);
  if (balancers.length === 0) return generated.length === 0 ? resources[0] : undefined;
  return balancers.find(({ id, name, securityGroups }) => {
    if (maker === 'cloud-provider' ? isProviderName(name) : isGeneratedFor(name, service)) return false;
    const groups = estate.targetGroups.filter(({ loadBalancerArns }) => loadBalancerArns.includes(id));
    const attached = [...securityGroups, ...groups.map(({ arn }) => arn)];
    return !generated.some((each) => attached.includes(each.id));
  });
}

export function foreignLots(estate: Estate, clusterName: string): Lot[] {
  const lots = new Map<string, Lot>();
  const keyOf = ({ maker, service, exemption }: Claim): string => [maker, service, exemption].join(' ');

  /** What another's load balancer uses as well gets a lot of its own, so that the rest can go without it. */
  const add = (claim: Claim | undefined, resources: Resource[], carriers: Balancer[] = []): void => {
    if (!claim) return;
    const isShared = carriers.some((each) => !lots.get(keyOf(claim))?.resources.includes(each));
    const apart = !claim.exemption && (isShared || !claim.service);
    const key = apart ? resources.map(({ id }) => id).join() : keyOf(claim);
    const lot = lots.get(key) ?? { ...claim, resources: [], users: apart ? carriers : [] };
    lot.resources.push(...resources);
    lots.set(key, lot);
  };

  for (const balancer of estate.balancers) add(claimOf(balancer, clusterName), [balancer]);
  for (const group of estate.targetGroups) {
    const resource = asTargetGroup(group);
    const carriers = estate.balancers.filter(({ id }) => group.loadBalancerArns.includes(id));
    add(claimOf(resource, clusterName), [resource], carriers);
  }
  for (const group of estate.securityGroups) {
    const carriers = estate.balancers.filter(({ securityGroups }) => securityGroups.includes(group.id));
    const service = serviceByCarrier(group, carriers, clusterName);
    const known = service ? { ...group, tags: { ...group.tags, [FOREIGN_TAG.madeFor]: service } } : group;
    const claim = claimOf(asSecurityGroup(known), clusterName, known);
    if (!claim) continue;
    const rules = rulesIn(
      estate.securityGroups.filter(({ id }) => id !== group.id),
      (rule) => rule.source === group.id && isMakersRule(claim.maker, rule),
    );
    add(claim, [asSecurityGroup(group), ...rules], carriers);
  }

  const vetted = [...lots.values()].map((lot): Lot => {
    const early = madeBeforehand(lot, estate);
    if (lot.exemption || !early) return lot;
    const exemption = `nothing shows that the controller made or adopted ${early.name}: it may have been made beforehand with the controller's tags`;
    return { ...lot, exemption };
  });
  return withProviderRules(vetted, estate, clusterName).map((lot) => ({
    ...lot,
    resources: inOrder(lot.resources),
  }));
}
