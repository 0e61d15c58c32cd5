import { contains } from '../model/cidr.ts';
import type { Subnet } from '../model/cloud.ts';
import {
  findBackendGroup,
  missingRanges,
  nodeNeeds,
  type NodeNeeds,
  type Reach,
} from '../model/node-rules.ts';
import type { Service } from '../model/objects.ts';
import { isTargetNode, takesTraffic, type Backends } from '../model/targets.ts';
import type { View } from './view.ts';

export interface BackendNeeds {
  /** The target types of the groups in question. */
  types: string[];
  /** Whether to read the pods even for instance targets, for advice and readiness gates. */
  pods?: boolean;
  /** Whether some remembered subnets will do to place the NLB. Absent if it needs none. */
  placeable?: (subnets: Subnet[]) => boolean;
}

export function podAddresses({ slices, pods }: Pick<Backends, 'slices' | 'pods'>): string[] {
  return slices.flatMap(({ endpoints }) =>
    endpoints.filter((each) => takesTraffic(each, pods)).map(({ address }) => address),
  );
}

export async function readBackends(view: View, service: Service, needs: BackendNeeds): Promise<Backends> {
  const [byInstance, byIp] = [needs.types.includes('instance'), needs.types.includes('ip')];
  const [nodes, slices] = await Promise.all([
    byInstance ? view.nodes() : [],
    byIp || needs.pods ? view.slices(service) : [],
  ]);
  const pods = await view.unreadyPods(slices);

  const addresses = byIp ? podAddresses({ slices, pods }) : [];
  const suffices = (subnets: Subnet[]): boolean =>
    (needs.placeable?.(subnets) ?? true) &&
    addresses.every((address) => subnets.some(({ cidrs }) => cidrs.some((cidr) => contains(cidr, address))));
  const [instances, subnets] = await Promise.all([
    view.inventory.instances(nodes.flatMap((node) => (isTargetNode(node) ? node.instanceId : []))),
    addresses.length > 0 || needs.placeable ? view.inventory.subnets(suffices) : [],
  ]);
  return { nodes, instances, slices, pods, subnets };
}

/** Which groups must admit the backend group for these target groups to work. */
export async function readNodeNeeds(
  view: View,
  service: Service,
  reaches: Reach[],
  backends: Backends,
): Promise<NodeNeeds> {
  const { inventory, settings } = view;
  const addresses = reaches.some(({ targetType }) => targetType === 'ip') ? podAddresses(backends) : [];
  const [groups, podGroups] = await Promise.all([
    inventory.securityGroups(),
    inventory.addressGroups(addresses),
  ]);
  if (addresses.every((address) => podGroups.has(address))) {
    return nodeNeeds(service, reaches, backends, { groups, podGroups }, settings);
  }
  // Some pods are known only through the interfaces of their nodes.
  const nodes = await view.nodes();
  const hosts = new Set(backends.slices.flatMap(({ endpoints }) => endpoints.map(({ node }) => node)));
  const found = await inventory.instances(
    nodes.filter(({ name }) => hosts.has(name)).flatMap(({ instanceId }) => instanceId ?? []),
  );
  const instances = new Map([...backends.instances, ...found]);
  return nodeNeeds(service, reaches, { ...backends, nodes, instances }, { groups, podGroups }, settings);
}

/** The ids of the groups that lack a rule. */
export async function groupsLackingRules(
  { inventory, cluster }: View,
  { ranges }: NodeNeeds,
): Promise<string[]> {
  const groups = await inventory.securityGroups();
  const backendGroup = findBackendGroup(groups, cluster);
  return [...ranges]
    .filter(
      ([id, needed]) =>
        missingRanges(
          groups.find((group) => group.id === id),
          needed,
          backendGroup?.id,
        ).length > 0,
    )
    .map(([id]) => id);
}
