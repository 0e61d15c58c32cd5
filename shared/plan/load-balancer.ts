import { isDeepStrictEqual } from 'node:util';
import { isSwap, type ObservedLoadBalancer, type SubnetMapping } from '../model/aws.ts';
import type { DesiredLoadBalancer } from '../model/desired.ts';
import type { Phases } from '../model/plan.ts';
import { type Ref, refTo, type Step } from '../model/steps.ts';
import { planSettings } from './tags-and-attributes.ts';

function planSubnets(on: Ref, have: ObservedLoadBalancer, want: DesiredLoadBalancer): Step[] {
  const ids = (all: SubnetMapping[]): Set<string> => new Set(all.map(({ subnetId }) => subnetId));
  const sameSubnets = isDeepStrictEqual(ids(have.subnetMappings), ids(want.subnetMappings));
  const ipv6SourceNat = have.ipv6SourceNat === want.ipv6SourceNat ? undefined : want.ipv6SourceNat;
  if (sameSubnets && ipv6SourceNat === undefined) return [];
  // AWS swaps a subnet in two calls: one leaves its zone and one comes back.
  const between = want.subnetMappings.filter((mapping) => !isSwap(mapping, have.subnetMappings));
  const last = { kind: 'set-subnets', on, to: want.subnetMappings, ipv6SourceNat } as const;
  if (between.length === want.subnetMappings.length) return [{ ...last, from: have.subnetMappings }];
  return [
    { kind: 'set-subnets', on, from: have.subnetMappings, to: between },
    { ...last, from: between },
  ];
}

export function planLoadBalancer(
  have: ObservedLoadBalancer | undefined,
  want: DesiredLoadBalancer,
  securityGroups: Ref[],
): Phases {
  const on = refTo('load-balancer', have ?? want);
  const settings = planSettings(on, have, want);
  const { filtersPrivateLink } = want;
  if (!have) {
    const unfilter: Step = {
      kind: 'set-security-groups',
      on,
      from: securityGroups,
      to: securityGroups,
      filtersPrivateLink,
    };
    return {
      early: [{ kind: 'create-load-balancer', on, spec: want, securityGroups }, ...settings],
      late: filtersPrivateLink ? [] : [unfilter],
    };
  }
  const early = [...settings];
  const sameGroups = isDeepStrictEqual(
    new Set(have.securityGroups),
    new Set(securityGroups.map(({ id }) => id)),
  );
  if (!sameGroups || have.filtersPrivateLink !== filtersPrivateLink) {
    const from = have.securityGroups.map(
      (id) => securityGroups.find((each) => each.id === id) ?? refTo('security-group', { name: id, id }),
    );
    early.push({ kind: 'set-security-groups', on, from, to: securityGroups, filtersPrivateLink });
  }
  const subnets = planSubnets(on, have, want);
  if (have.ipAddressType === want.ipAddressType) return { early: [...early, ...subnets], late: [] };

  const retype: Step = { kind: 'set-ip-address-type', on, from: have.ipAddressType, to: want.ipAddressType };
  // IPv6 target groups and source NAT need a dual-stack NLB, so it becomes one first and stops being one last.
  return want.ipAddressType === 'dualstack'
    ? { early: [...early, ...(want.ipv6SourceNat ? [retype, ...subnets] : [...subnets, retype])], late: [] }
    : { early: [...early, ...subnets], late: [retype] };
}
