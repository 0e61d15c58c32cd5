import { isDeepStrictEqual } from 'node:util';
import { defaultAttributes } from './attributes.ts';
import type {
  Observed,
  ObservedGroup,
  ObservedLoadBalancer,
  Placement,
  Rule,
  SecurityGroup,
} from './cloud.ts';
import type { Desired, DesiredGroup, DesiredLoadBalancer } from './desired.ts';
import { Failure } from './failure.ts';
import { sameOwner } from './ownership.ts';
import { isSwap } from './placement.ts';
import { listenerRef, planListener } from './plan-listeners.ts';
import { planSettings, planTags } from './plan-settings.ts';
import { planTargets } from './plan-targets.ts';
import { refTo, type Ref, type Step } from './steps.ts';

/** `early` steps come before the listeners change, and `late` ones after. */
interface Phases {
  early: Step[];
  late: Step[];
}

function ruleSteps(kind: 'grant' | 'revoke', on: Ref, rules: Rule[]): Step[] {
  return rules.length > 0 ? [{ kind, on, rules }] : [];
}

function planSecurityGroup(have: SecurityGroup | undefined, want: Desired['securityGroup']): Phases {
  if (!want) return { early: [], late: have ? [{ kind: 'delete', on: refTo('security-group', have) }] : [] };
  const on = refTo('security-group', have ?? want);
  if (!have) {
    const create: Step = {
      kind: 'create-security-group',
      on,
      description: want.description,
      tags: want.tags,
    };
    return { early: [create, ...ruleSteps('grant', on, want.ingress)], late: [] };
  }
  const id = ({ protocol, from, to, source }: Rule): string => `${protocol} ${from} ${to} ${source}`;
  const [present, wanted] = [new Set(have.ingress.map(id)), new Set(want.ingress.map(id))];
  const missing = want.ingress.filter((rule) => !present.has(id(rule)));
  const extra = have.ingress.filter((rule) => !wanted.has(id(rule)));
  // A source that is no longer wanted goes at once. A port that is no longer wanted stays open while
  // its listener does, since the step that replaces it may fail.
  const onlyThePortGoes = (rule: Rule): boolean => want.ingress.some(({ source }) => source === rule.source);
  return {
    early: [
      ...planTags(on, have.tags, want.tags),
      ...(have.egress.length > 0 ? [] : [{ kind: 'grant-egress', on } as const]),
      ...ruleSteps('grant', on, missing),
      ...ruleSteps(
        'revoke',
        on,
        extra.filter((rule) => !onlyThePortGoes(rule)),
      ),
    ],
    late: ruleSteps('revoke', on, extra.filter(onlyThePortGoes)),
  };
}

function planSubnets(on: Ref, have: ObservedLoadBalancer, want: DesiredLoadBalancer): Step[] {
  const ids = (placements: Placement[]): Set<string> => new Set(placements.map(({ subnetId }) => subnetId));
  const ipv6SourceNat = have.ipv6SourceNat === want.ipv6SourceNat ? undefined : want.ipv6SourceNat;
  if (isDeepStrictEqual(ids(have.placements), ids(want.placements)) && ipv6SourceNat === undefined) return [];
  // AWS swaps a subnet in two calls: one leaves its zone and one comes back.
  const between = want.placements.filter((placement) => !isSwap(placement, have.placements));
  const last = { kind: 'set-subnets', on, to: want.placements, ipv6SourceNat } as const;
  return between.length === want.placements.length
    ? [{ ...last, from: have.placements }]
    : [
        { kind: 'set-subnets', on, from: have.placements, to: between },
        { ...last, from: between },
      ];
}

function planLoadBalancer(
  have: ObservedLoadBalancer | undefined,
  want: DesiredLoadBalancer,
  groups: Ref[],
): Phases {
  const on = refTo('load-balancer', have ?? want);
  const settings = planSettings(on, have, want, defaultAttributes('load-balancer', want));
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

function planGroup(have: ObservedGroup | undefined, want: DesiredGroup): Step[] {
  const on = refTo('target-group', have ?? want);
  const changed = have && !isDeepStrictEqual(have.healthCheck, want.healthCheck);
  return [
    ...planSettings(on, have, want, defaultAttributes('target-group', want)),
    ...planTargets(on, have ? have.targets : [], want.wanted),
    ...(changed
      ? [{ kind: 'set-health-check', on, from: have.healthCheck, to: want.healthCheck } as const]
      : []),
  ];
}

function planListeners(want: Desired, { loadBalancer: have, targetGroups }: Observed): Step[] {
  const loadBalancer = refTo('load-balancer', have ?? want.loadBalancer);
  const isOurs = ({ tags }: { tags: DesiredGroup['tags'] }): boolean =>
    sameOwner(tags, want.loadBalancer.tags);
  const changes = want.listeners.flatMap((listener) => {
    const group = targetGroups.find(({ name }) => name === listener.group.name);
    // Where the listeners were not read, a group that is attached shows that its listener is there.
    if (have && !have.listeners && group?.loadBalancerArns.includes(have.arn)) return [];
    const existing = have?.listeners?.find(({ port }) => port === listener.port);
    if (existing && !isOurs(existing)) {
      throw new Failure(
        'blocked',
        `Port ${listener.port} of ${have?.name} has a listener that berth did not make. Delete it, and berth makes its own.`,
      );
    }
    // A dual-stack NLB's listener cannot be changed to carry UDP, but with source NAT a new one can.
    const takesUpUdp =
      existing && existing.protocol !== listener.protocol && listener.protocol.endsWith('UDP');
    if (takesUpUdp && want.loadBalancer.ipv6SourceNat) {
      const removal: Step = { kind: 'delete', on: listenerRef(existing) };
      return [removal, ...planListener(loadBalancer, undefined, listener, group)];
    }
    return planListener(loadBalancer, existing, listener, group);
  });
  const unwanted = (have?.listeners ?? []).filter(
    (each) => isOurs(each) && !want.listeners.some(({ port }) => port === each.port),
  );
  const removals = unwanted.map((listener): Step => ({ kind: 'delete', on: listenerRef(listener) }));
  // New listeners come first, unless AWS's fixed limit leaves no room for them.
  return want.listeners.length + unwanted.length > 50 ? [...removals, ...changes] : [...changes, ...removals];
}

/** The steps that turn what is into what should be, in an order that never breaks a path in use. */
export function plan(want: Desired, have: Observed, backendGroup: Ref): Step[] {
  const groups = [
    ...(want.securityGroup ? [refTo('security-group', have.securityGroup ?? want.securityGroup)] : []),
    ...want.userGroups.map((group) => refTo('security-group', group)),
    ...(want.usesBackendGroup ? [backendGroup] : []),
  ];
  const securityGroup = planSecurityGroup(have.securityGroup, want.securityGroup);
  const loadBalancer = planLoadBalancer(have.loadBalancer, want.loadBalancer, groups);
  const wantedGroups = want.listeners.map(({ group }) => group);
  const existing = (group: DesiredGroup): ObservedGroup | undefined =>
    have.targetGroups.find(({ name }) => name === group.name);
  const obsolete = have.targetGroups.filter(({ name }) => !wantedGroups.some((group) => group.name === name));
  return [
    ...securityGroup.early,
    ...loadBalancer.early,
    ...wantedGroups
      .filter((group) => !existing(group))
      .map((spec): Step => ({
        kind: 'create-target-group',
        on: refTo('target-group', spec),
        spec,
      })),
    ...wantedGroups.flatMap((group) => planGroup(existing(group), group)),
    ...planListeners(want, have),
    ...securityGroup.late,
    ...obsolete.map((group): Step => ({ kind: 'delete', on: refTo('target-group', group) })),
    ...loadBalancer.late,
  ];
}
