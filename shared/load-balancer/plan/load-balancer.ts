import { isDeepStrictEqual } from 'node:util';
import { difference, takeRightWhile } from 'es-toolkit';
import { hasNoGroups, type ObservedLoadBalancer } from '../../model/aws.ts';
import type { DesiredLoadBalancer } from '../../model/desired.ts';
import type { Phases } from '../../model/plan.ts';
import { type Ref, refTo, type Step } from '../../model/steps.ts';
import { planSettings } from './tags-and-attributes.ts';

function planSecurityGroups(
  on: Ref,
  have: ObservedLoadBalancer,
  { filtersPrivateLink }: DesiredLoadBalancer,
  to: Ref[],
): Step[] {
  if (hasNoGroups(have)) return [];
  const same = isDeepStrictEqual(new Set(have.securityGroups), new Set(to.map(({ id }) => id)));
  if (same && have.filtersPrivateLink === filtersPrivateLink) return [];
  const from = have.securityGroups.map(
    (id) => to.find((each) => each.id === id) ?? refTo('security-group', { name: id, id }),
  );
  return [{ kind: 'set-security-groups', on, from, to, filtersPrivateLink }];
}

/** IPv6 target groups and UDP need IPv6 and source NAT, so the NLB gains those early and gives them up late. */
export function planLoadBalancer(
  have: ObservedLoadBalancer | undefined,
  want: DesiredLoadBalancer,
  securityGroups: Ref[],
  subnets: Step[],
): Phases {
  const on = refTo('load-balancer', have ?? want);
  const settings = planSettings(on, have, want);
  const { filtersPrivateLink, subnetMappings, ipAddressType } = want;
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

  const groups = planSecurityGroups(on, have, want, securityGroups);
  const retype: Step[] =
    have.ipAddressType === ipAddressType
      ? []
      : [{ kind: 'set-ip-address-type', on, from: have.ipAddressType, to: ipAddressType }];
  if (ipAddressType === 'dualstack' && retype.length > 0) {
    // The old subnets may lack IPv6, so enable it after changing them, unless the new mappings need it.
    const asksForIpv6 = want.ipv6SourceNat || subnetMappings.some(({ ipv6 }) => ipv6);
    const sets = takeRightWhile(settings, ({ kind }) => kind === 'set-attributes');
    const addresses = asksForIpv6 ? [...retype, ...subnets] : [...subnets, ...retype];
    return { early: [...difference(settings, sets), ...groups, ...addresses, ...sets], late: [] };
  }
  const endNat: Step = {
    kind: 'set-subnets',
    on,
    from: subnetMappings,
    to: subnetMappings,
    ipv6SourceNat: false,
  };
  return {
    early: [...settings, ...groups, ...subnets],
    late: [...(have.ipv6SourceNat && !want.ipv6SourceNat ? [endNat] : []), ...retype],
  };
}
