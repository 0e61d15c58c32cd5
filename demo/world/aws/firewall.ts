import type { Account } from './account.ts';
import { contains, isIpv6 } from './addresses.ts';
import type { LoadBalancer, NetworkInterface, Rule, Target } from './records.ts';

export interface Peer {
  address: string;
  groupIds: string[];
}

/** Whether any of the groups lets this traffic pass, from or to `peer`. */
export function allows(
  aws: Account,
  groupIds: string[],
  direction: 'ingress' | 'egress',
  peer: Peer,
  protocol: string,
  port: number,
) {
  const matches = (rule: Rule) => {
    if (rule.protocol !== '-1' && !(rule.protocol === protocol && rule.from! <= port && port <= rule.to!)) {
      return false;
    }
    if (rule.peer.startsWith('sg-')) return peer.groupIds.includes(rule.peer);
    return (aws.prefixLists.get(rule.peer)?.cidrs ?? [rule.peer]).some((cidr) =>
      contains(cidr, peer.address),
    );
  };
  return groupIds.some((id) => aws.securityGroups.get(id)?.[direction].some(matches));
}

/** The interface that receives a target's traffic: an instance's first, or the one with the address. */
export function interfaceOf(aws: Account, targetId: string): NetworkInterface | undefined {
  if (targetId.startsWith('i-')) {
    return aws.interfaces.find(
      (eni) => eni.instanceId === targetId && eni.deviceIndex === 0 && !eni.cardIndex,
    );
  }
  return aws.interfaces.find(
    (eni) => eni.addresses.includes(targetId) || eni.prefixes?.some((prefix) => contains(prefix, targetId)),
  );
}

export const isUp = (aws: Account, eni: NetworkInterface | undefined): eni is NetworkInterface =>
  eni !== undefined && (!eni.instanceId || aws.instances.get(eni.instanceId)?.state === 'running');

/** What stops traffic between a load balancer and a target, if anything does. `client` is a preserved address. */
export function obstacle(
  aws: Account,
  balancer: LoadBalancer,
  target: Target,
  protocol: string,
  port: number,
  client?: string,
) {
  const eni = interfaceOf(aws, target.id);
  if (!isUp(aws, eni)) return 'target';
  const address = target.id.startsWith('i-') ? eni.addresses[0]! : target.id;
  const { groupIds } = balancer;
  if (
    groupIds.length > 0 &&
    !allows(aws, groupIds, 'egress', { address, groupIds: eni.groupIds }, protocol, port)
  ) {
    return 'egress';
  }
  const mapping = balancer.mappings.find(({ zone }) => zone === target.zone) ?? balancer.mappings[0]!;
  const subnet = aws.subnets.get(mapping.subnetId)!;
  const own = (isIpv6(address) && subnet.ipv6Cidr) || subnet.cidr;
  const source = { address: client && isIpv6(client) === isIpv6(address) ? client : own, groupIds };
  return allows(aws, eni.groupIds, 'ingress', source, protocol, port) ? undefined : 'ingress';
}
