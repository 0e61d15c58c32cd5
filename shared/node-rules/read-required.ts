import { uniq } from 'es-toolkit';
import { ruleId } from '../model/aws.ts';
import type { Service } from '../model/kubernetes.ts';
import { directRuleDescription } from '../model/names.ts';
import { directRulesIn, findBackendGroup } from '../model/owner-tags.ts';
import { planNodeRules } from './plan.ts';
import { nodeNamed } from '../targets/node-pool.ts';
import { type Admission, type RequiredNodeRules, requiredNodeRules } from './placement.ts';
import { type BackendState, endpointsOf, podAddresses } from '../targets/wanted.ts';
import type { ClusterSnapshot } from '../cluster/snapshot.ts';

/** Which security groups must hold which rules for these target groups to work. */
export async function readRequiredNodeRules(
  snapshot: ClusterSnapshot,
  service: Service,
  toAdmit: Admission[],
  backends: BackendState,
): Promise<RequiredNodeRules> {
  const { inventory, settings } = snapshot;
  const byIp = toAdmit.some(({ targetType }) => targetType === 'ip');
  const addresses = byIp ? podAddresses(backends.slices, backends.pods) : [];
  const [securityGroups, podGroups] = await Promise.all([
    inventory.securityGroups(),
    inventory.addressGroups(addresses),
  ]);
  // Some pods are known only through the interfaces of their nodes.
  const unlisted = new Set(addresses.filter((each) => !podGroups.has(each)));
  const nodes = unlisted.size > 0 ? await snapshot.nodes() : backends.nodes;
  const hosted = endpointsOf(backends.slices).filter(({ address }) => unlisted.has(address));
  const hosts = await inventory.instances(
    uniq(hosted.flatMap(({ node }) => nodeNamed(nodes, node)?.instanceId ?? [])),
  );
  const description = directRuleDescription(snapshot.cluster);
  return requiredNodeRules(
    service,
    toAdmit.map((each) => ({ ...each, rules: each.rules?.map((rule) => ({ ...rule, description })) })),
    { ...backends, securityGroups, podGroups, nodes, hosts },
    settings,
  );
}

/** Whether the cluster has a direct rule that one Service does not need. Only the cluster's reconcile knows who does. */
export async function hasOtherDirectRules(
  { inventory, cluster }: ClusterSnapshot,
  toAdmit: Admission[],
): Promise<boolean> {
  const needed = new Set(toAdmit.flatMap(({ rules = [] }) => rules.map(ruleId)));
  const present = [...directRulesIn(await inventory.securityGroups(), cluster).values()].flat();
  return present.some((rule) => !needed.has(ruleId(rule)));
}

/** The ids of the security groups that lack a rule. */
export async function groupsLackingRules(
  { inventory, cluster }: ClusterSnapshot,
  { ranges }: RequiredNodeRules,
): Promise<string[]> {
  const groups = await inventory.securityGroups();
  const backendGroup = findBackendGroup(groups, cluster);
  return planNodeRules(ranges, groups, backendGroup?.id ?? '').flatMap(({ on }) => on.id ?? []);
}
