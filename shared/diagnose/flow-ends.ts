import { isIpv6 } from '../model/cidr.ts';
import type { ObservedTargetGroup, Subnet } from '../model/aws.ts';
import { groupsOnHost } from '../service/node-rules.ts';
import type { EndpointSlice } from '../model/kubernetes.ts';
import type { FlowEnd } from './firewalls.ts';
import type { ClusterSnapshot } from '../observe/snapshot.ts';

/** Finds the security groups and addresses of registered targets, wanted or not. */

async function podEnds(
  snapshot: ClusterSnapshot,
  addresses: string[],
  slices: EndpointSlice[],
): Promise<[string, FlowEnd][]> {
  const listed = await snapshot.inventory.addressGroups(addresses);
  const nodes = addresses.every((address) => listed.has(address)) ? [] : await snapshot.nodes();
  const instanceOf = new Map(nodes.map(({ name, instanceId }) => [name, instanceId]));
  const hosts = new Map(
    slices
      .flatMap(({ endpoints }) => endpoints)
      .map(({ address, node = '' }) => [address, instanceOf.get(node)]),
  );
  const instances = await snapshot.inventory.instances([...hosts.values()].filter((id) => id !== undefined));
  return addresses.flatMap((address): [string, FlowEnd][] => {
    const groups = listed.get(address) ?? groupsOnHost(instances.get(hosts.get(address) ?? ''), address);
    return groups ? [[address, { groups, cidrs: [`${address}/${isIpv6(address) ? 128 : 32}`] }]] : [];
  });
}

/** By target id. An instance is reached on its primary interface, somewhere in the subnets of its zone. */
export async function readFlowEnds(
  snapshot: ClusterSnapshot,
  groups: ObservedTargetGroup[],
  slices: EndpointSlice[],
  subnets: Subnet[],
): Promise<Map<string, FlowEnd>> {
  const ids = (type: string): string[] => [
    ...new Set(
      groups.flatMap(({ targetType, targets = [] }) =>
        targetType === type ? targets.map(({ id }) => id) : [],
      ),
    ),
  ];
  const [instances, pods] = await Promise.all([
    snapshot.inventory.instances(ids('instance')),
    podEnds(snapshot, ids('ip'), slices),
  ]);
  const ipv6 = groups.some(({ ipAddressType }) => ipAddressType === 'ipv6');
  const nodes = [...instances.values()].flatMap(
    ({ id, zone, interfaces: [primary] }): [string, FlowEnd][] => {
      const cidrs = subnets.flatMap((subnet) => (subnet.zone === zone ? subnet.cidrs : []));
      return primary
        ? [[id, { groups: primary.groups, cidrs: cidrs.filter((cidr) => isIpv6(cidr) === ipv6) }]]
        : [];
    },
  );
  return new Map([...nodes, ...pods]);
}
