import { isIpv6 } from '../model/cidr.ts';
import type { ObservedGroup, Subnet } from '../model/cloud.ts';
import { groupsOnHost } from '../model/node-rules.ts';
import type { EndpointSlice } from '../model/objects.ts';
import type { Peer } from './firewalls.ts';
import type { View } from './view.ts';

/** Finds the security groups and addresses of registered targets, wanted or not. */

async function podPeers(view: View, addresses: string[], slices: EndpointSlice[]): Promise<[string, Peer][]> {
  const listed = await view.inventory.addressGroups(addresses);
  const nodes = addresses.every((address) => listed.has(address)) ? [] : await view.nodes();
  const instanceOf = new Map(nodes.map(({ name, instanceId }) => [name, instanceId]));
  const hosts = new Map(
    slices
      .flatMap(({ endpoints }) => endpoints)
      .map(({ address, node = '' }) => [address, instanceOf.get(node)]),
  );
  const instances = await view.inventory.instances([...hosts.values()].filter((id) => id !== undefined));
  return addresses.flatMap((address): [string, Peer][] => {
    const groups = listed.get(address) ?? groupsOnHost(instances.get(hosts.get(address) ?? ''), address);
    return groups ? [[address, { groups, cidrs: [`${address}/${isIpv6(address) ? 128 : 32}`] }]] : [];
  });
}

/** By target id. An instance is reached on its primary interface, somewhere in the subnets of its zone. */
export async function readPeers(
  view: View,
  groups: ObservedGroup[],
  slices: EndpointSlice[],
  subnets: Subnet[],
): Promise<Map<string, Peer>> {
  const ids = (type: string): string[] => [
    ...new Set(
      groups.flatMap(({ targetType, targets = [] }) =>
        targetType === type ? targets.map(({ id }) => id) : [],
      ),
    ),
  ];
  const [instances, pods] = await Promise.all([
    view.inventory.instances(ids('instance')),
    podPeers(view, ids('ip'), slices),
  ]);
  const ipv6 = groups.some(({ ipAddressType }) => ipAddressType === 'ipv6');
  const nodes = [...instances.values()].flatMap(({ id, zone, interfaces: [primary] }): [string, Peer][] => {
    const cidrs = subnets.flatMap((subnet) => (subnet.zone === zone ? subnet.cidrs : []));
    return primary
      ? [[id, { groups: primary.groups, cidrs: cidrs.filter((cidr) => isIpv6(cidr) === ipv6) }]]
      : [];
  });
  return new Map([...nodes, ...pods]);
}
