import { uniq } from 'es-toolkit';
import type { Service } from '../model/kubernetes.ts';
import { findBackendGroup } from '../model/owner-tags.ts';
import { planNodeRules } from '../plan/backend-group.ts';
import { type CheckedBackend, type RequiredNodeRules, requiredNodeRules } from '../service/node-rules.ts';
import { nodeNamed } from '../service/node-pool.ts';
import { type BackendState, endpointsOf, podAddresses } from '../service/targets.ts';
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
  // Some pods are known only through the interfaces of their nodes.
  const unlisted = new Set(addresses.filter((each) => !podGroups.has(each)));
  const nodes = unlisted.size > 0 ? await snapshot.nodes() : backends.nodes;
  const hosted = endpointsOf(backends.slices).filter(({ address }) => unlisted.has(address));
  const hosts = await inventory.instances(
    uniq(hosted.flatMap(({ node }) => nodeNamed(nodes, node)?.instanceId ?? [])),
  );
  return requiredNodeRules(
    service,
    toAdmit,
    { ...backends, securityGroups, podGroups, nodes, hosts },
    settings,
  );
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
