import { compact, uniq } from 'es-toolkit';
import type { ClusterSnapshot } from '../../cluster/snapshot.ts';
import type { ObservedTargetGroup, Subnet, TargetType } from '../../model/aws.ts';
import { isIpv6 } from '../../model/cidr.ts';
import { type EndpointSlice, endpointsOf } from '../../model/kubernetes.ts';
import { groupsOnHost } from '../../node-rules/read-placement.ts';
import type { FlowEnd } from './firewalls.ts';

/** Finds the security groups and addresses of registered targets, wanted or not. */

async function podEnds(
  snapshot: ClusterSnapshot,
  addresses: string[],
  slices: EndpointSlice[],
): Promise<[string, FlowEnd][]> {
  const listed = await snapshot.inventory.addressGroups(addresses);
  const nodes = addresses.every((address) => listed.has(address)) ? [] : await snapshot.nodes();
  const instanceOf = new Map(nodes.map(({ name, instanceId }) => [name, instanceId]));

  const hosts = new Map(endpointsOf(slices).map(({ address, node = '' }) => [address, instanceOf.get(node)]));
  const instances = await snapshot.inventory.instances(compact([...hosts.values()]));
  return addresses.flatMap((address): [string, FlowEnd][] => {
    const groups = listed.get(address) ?? groupsOnHost(instances.get(hosts.get(address) ?? ''), address);
    return groups ? [[address, { groups, cidrs: [`${address}/${isIpv6(address) ? 128 : 32}`] }]] : [];
  });
}

/** By target id. An instance is reached on its primary interface, somewhere in the subnets of its zone. */
export async function readFlowEnds(
  snapshot: ClusterSnapshot,
  targetGroups: ObservedTargetGroup[],
  slices: EndpointSlice[],
  subnets: Subnet[],
): Promise<Map<string, FlowEnd>> {
  const ids = (type: TargetType): string[] => {
    const ofType = targetGroups.filter(({ targetType }) => targetType === type);
    return uniq(ofType.flatMap(({ targets = [] }) => targets.map(({ id }) => id)));
  };
  const [instances, pods] = await Promise.all([
    snapshot.inventory.instances(ids('instance')),
    podEnds(snapshot, ids('ip'), slices),
  ]);
  const ipv6 = targetGroups.some(({ ipAddressType }) => ipAddressType === 'ipv6');
  const nodes = [...instances].flatMap(([id, { zone, interfaces }]): [string, FlowEnd][] => {
    const inZone = subnets.flatMap((subnet) => (subnet.zone === zone ? subnet.cidrs : []));
    const cidrs = inZone.filter((cidr) => isIpv6(cidr) === ipv6);
    return interfaces[0] ? [[id, { groups: interfaces[0].groups, cidrs }]] : [];
  });
  return new Map([...nodes, ...pods]);
}
