import type { Service } from '../model/kubernetes.ts';
import { findBackendGroup } from '../model/owner-tags.ts';
import { planNodeRules } from '../plan/backend-group.ts';
import { type CheckedBackend, type RequiredNodeRules, requiredNodeRules } from '../service/node-rules.ts';
import { type BackendState, podAddresses } from '../service/targets.ts';
import type { ClusterSnapshot } from './snapshot.ts';

/** Which security groups must admit the backend group for these target groups to work. */
export async function readRequiredNodeRules(
  snapshot: ClusterSnapshot,
  service: Service,
  toAdmit: CheckedBackend[],
  backends: BackendState,
): Promise<RequiredNodeRules> {
  const { inventory, settings } = snapshot;
  const byIp = toAdmit.some(({ targetType }) => targetType === 'ip');
  const addresses = byIp ? podAddresses(backends.slices, backends.pods) : [];
  const [securityGroups, podGroups] = await Promise.all([
    inventory.securityGroups(),
    inventory.addressGroups(addresses),
  ]);
  const inputs = { ...backends, securityGroups, podGroups };
  if (addresses.every((each) => podGroups.has(each))) {
    return requiredNodeRules(service, toAdmit, inputs, settings);
  }
  // Some pods are known only through the interfaces of their nodes.
  const nodes = await snapshot.nodes();
  const hosts = new Set(backends.slices.flatMap(({ endpoints }) => endpoints.map(({ node }) => node)));
  const found = await inventory.instances(
    nodes.filter(({ name }) => hosts.has(name)).flatMap(({ instanceId }) => instanceId ?? []),
  );
  const instances = new Map([...backends.instances, ...found]);
  return requiredNodeRules(service, toAdmit, { ...inputs, nodes, instances }, settings);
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
