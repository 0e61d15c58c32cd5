import { ANNOTATIONS } from './annotations.ts';
import { contains } from './cidr.ts';
import type { LoadBalancer, Placement, Subnet } from './cloud.ts';
import { Failure } from './failure.ts';
import type { Values } from './read-annotations.ts';
import { discoverSubnets, findSubnets, type SubnetNeeds } from './subnets.ts';

/** Safety rule 3: the DNS name never changes by surprise. */
export function needsNewLoadBalancer(change: string): Failure {
  return new Failure(
    'invalid',
    `${change} That needs a new NLB, with a new DNS name. Undo the edit, create a second Service with the ` +
      'new settings, and delete this one once clients have moved.',
  );
}

const ADDRESSES = [
  ['eipAllocations', 'allocationId'],
  ['privateIpv4Addresses', 'privateIpv4'],
  ['ipv6Addresses', 'ipv6'],
  ['sourceNatPrefixes', 'sourceNatPrefix'],
] as const;

/** Whether `place` looks at the VPC's subnets. An NLB that exists stays where it is unless told otherwise. */
export function needsSubnets(values: Values, existing: LoadBalancer | undefined): boolean {
  return !existing || !!values.subnets || ADDRESSES.some(([field]) => values[field]);
}

function withAddresses(chosen: Subnet[], values: Values): Placement[] {
  return chosen.map((subnet, index) => {
    const placement: Placement = { subnetId: subnet.id, zone: subnet.zone };
    for (const [field, property] of ADDRESSES) {
      const given = values[field];
      if (!given) continue;
      const inSubnet = (each: string): boolean =>
        subnet.cidrs.some((cidr) => contains(cidr, each.replace(/\/.*/, '')));
      placement[property] = field === 'eipAllocations' ? given[index] : given.find(inSubnet);
      if (given.length !== chosen.length || !placement[property]) {
        const subnets = chosen.map(({ id, cidrs }) => `${id} (${cidrs.join(', ')})`).join(', ');
        throw new Failure(
          'invalid',
          `${ANNOTATIONS[field].name} lists ${given.join(', ')}. Accepted: one for each of ${subnets}.`,
        );
      }
    }
    return placement;
  });
}

/** Where the NLB should be: its subnets, and any addresses chosen in them. */
export function place(
  values: Values,
  existing: LoadBalancer | undefined,
  subnets: Subnet[],
  needs: SubnetNeeds,
): Placement[] {
  if (existing && !needsSubnets(values, existing)) return existing.placements;
  const current = existing?.placements.toSorted((a, b) => (a.zone < b.zone ? -1 : 1)) ?? [];
  const names = values.subnets ?? (existing && current.map(({ subnetId }) => subnetId));
  const wanted = withAddresses(names ? findSubnets(subnets, names) : discoverSubnets(subnets, needs), values);

  const placements = wanted.map((placement) => {
    const now = current.find(({ subnetId }) => subnetId === placement.subnetId);
    const moved = ADDRESSES.find(
      ([, property]) => now && placement[property] && placement[property] !== now[property],
    );
    if (moved) {
      const [field, property] = moved;
      const from = now?.[property] ?? 'one that AWS chose';
      throw needsNewLoadBalancer(
        `${ANNOTATIONS[field].name} changes the address in ${placement.zone} from ${from} to ${placement[property]}.`,
      );
    }
    return now ?? placement;
  });
  if (existing && placements.every((placement) => isSwap(placement, current))) {
    throw new Failure(
      'invalid',
      `${ANNOTATIONS.subnets.name} replaces the subnet in every zone. AWS swaps a subnet by leaving its zone ` +
        'first, which would leave the NLB in none. Change one zone at a time, or add a zone first.',
    );
  }
  return placements;
}

/** An NLB that stays where it is may be giving up IPv6, or taking up source NAT. */
export function fitAddressing(placement: Placement, { ipAddressType, ipv6SourceNat }: Values): Placement {
  return {
    ...placement,
    ipv6: ipAddressType === 'dualstack' ? placement.ipv6 : undefined,
    sourceNatPrefix: ipv6SourceNat ? (placement.sourceNatPrefix ?? 'auto_assigned') : undefined,
  };
}

/** Whether a placement is another subnet in a zone that the NLB is already in. */
export function isSwap({ subnetId, zone }: Placement, current: Placement[]): boolean {
  return current.some((each) => each.zone === zone && each.subnetId !== subnetId);
}
