import { isDeepStrictEqual } from 'node:util';
import { isSwap, type ObservedLoadBalancer, type SubnetMapping } from '../model/aws.ts';
import type { DesiredLoadBalancer } from '../model/desired.ts';
import type { Phases } from '../model/plan.ts';
import { type Ref, refTo, type Step } from '../model/steps.ts';
import { planSettings } from './tags-and-attributes.ts';

function planSubnets(on: Ref, have: ObservedLoadBalancer, want: DesiredLoadBalancer): Step[] {
  const ids = (subnetMappings: SubnetMapping[]): Set<string> =>
    new Set(subnetMappings.map(({ subnetId }) => subnetId));
  const ipv6SourceNat = have.ipv6SourceNat === want.ipv6SourceNat ? undefined : want.ipv6SourceNat;
  if (isDeepStrictEqual(ids(have.subnetMappings), ids(want.subnetMappings)) && ipv6SourceNat === undefined) {
    return [];
  }
  // AWS swaps a subnet in two calls: one leaves its zone and one comes back.
  const between = want.subnetMappings.filter((mapping) => !isSwap(mapping, have.subnetMappings));
  const last = { kind: 'set-subnets', on, to: want.subnetMappings, ipv6SourceNat } as const;
  return between.length === want.subnetMappings.length
    ? [{ ...last, from: have.subnetMappings }]
    : [
        { kind: 'set-subnets', on, from: have.subnetMappings, to: between },
        { ...last, from: between },
      ];
}

export function planLoadBalancer(
  have: ObservedLoadBalancer | undefined,
  want: DesiredLoadBalancer,
  groups: Ref[],
): Phases {
  const on = refTo('load-balancer', have ?? want);
  const settings = planSettings(on, have, want);
  if (!have) {
    const { filtersPrivateLink } = want;
    const unfilter: Step = { kind: 'set-security-groups', on, from: groups, to: groups, filtersPrivateLink };
    return {
      early: [{ kind: 'create-load-balancer', on, spec: want, groups }, ...settings],
      late: filtersPrivateLink ? [] : [unfilter],
    };
  }
  const early = [...settings];
  const sameGroups = isDeepStrictEqual(new Set(have.securityGroups), new Set(groups.map(({ id }) => id)));
  if (!sameGroups || have.filtersPrivateLink !== want.filtersPrivateLink) {
    const from = have.securityGroups.map(
      (id) => groups.find((each) => each.id === id) ?? refTo('security-group', { name: id, id }),
    );
    early.push({
      kind: 'set-security-groups',
      on,
      from,
      to: groups,
      filtersPrivateLink: want.filtersPrivateLink,
    });
  }
  const subnets = planSubnets(on, have, want);
  if (have.ipAddressType === want.ipAddressType) return { early: [...early, ...subnets], late: [] };

  const retype: Step = { kind: 'set-ip-address-type', on, from: have.ipAddressType, to: want.ipAddressType };
  // IPv6 target groups and source NAT need a dual-stack NLB, so it becomes one first and stops being one last.
  return want.ipAddressType === 'dualstack'
    ? { early: [...early, ...(want.ipv6SourceNat ? [retype, ...subnets] : [...subnets, retype])], late: [] }
    : { early: [...early, ...subnets], late: [retype] };
}
