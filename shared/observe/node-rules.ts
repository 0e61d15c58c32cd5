import type { Service } from '../model/kubernetes.ts';
import { findBackendGroup } from '../model/owner-tags.ts';
import { planNodeRules } from '../plan/backend-group.ts';
import { type CheckedBackend, type RequiredNodeRules, requiredNodeRules } from '../service/node-rules.ts';
import type { BackendState } from '../service/targets.ts';
import { podAddresses } from './backends.ts';
import type { ClusterSnapshot } from './snapshot.ts';

/** Which groups must admit the backend group for these target groups to work. */
export async function readRequiredNodeRules(
  snapshot: ClusterSnapshot,
  service: Service,
  toAdmit: CheckedBackend[],
  backends: BackendState,
): Promise<RequiredNodeRules> {
  const { inventory, settings } = snapshot;
  const addresses = toAdmit.some(({ targetType }) => targetType === 'ip') ? podAddresses(backends) : [];
  const [groups, podGroups] = await Promise.all([
    inventory.securityGroups(),
    inventory.addressGroups(addresses),
  ]);
  if (addresses.every((address) => podGroups.has(address))) {
    return requiredNodeRules(service, toAdmit, backends, { groups, podGroups }, settings);
  }
  // Some pods are known only through the interfaces of their nodes.
  const nodes = await snapshot.nodes();
  const hosts = new Set(backends.slices.flatMap(({ endpoints }) => endpoints.map(({ node }) => node)));
  const found = await inventory.instances(
    nodes.filter(({ name }) => hosts.has(name)).flatMap(({ instanceId }) => instanceId ?? []),
  );
  const instances = new Map([...backends.instances, ...found]);
  return requiredNodeRules(
    service,
    toAdmit,
    { ...backends, nodes, instances },
    { groups, podGroups },
    settings,
  );
}

/** The ids of the groups that lack a rule. */
export async function groupsLackingRules(
  { inventory, cluster }: ClusterSnapshot,
  { ranges }: RequiredNodeRules,
): Promise<string[]> {
  const groups = await inventory.securityGroups();
  const backendGroup = findBackendGroup(groups, cluster);
  return planNodeRules(ranges, groups, backendGroup?.id ?? '').flatMap(({ on }) => on.id ?? []);
}
