import { difference } from 'es-toolkit';
import { isDeepStrictEqual } from 'node:util';
import {
  isActive,
  type ObservedTargetGroup,
  PROXY_PROTOCOL,
  type RegisteredTarget,
  targetLabel,
} from '../model/aws.ts';
import { type DesiredTargetGroup, findTargetGroup, type WantedTargets } from '../model/desired.ts';
import type { Phases } from '../model/plan.ts';
import { type Ref, refTo, type Step } from '../model/steps.ts';
import { planSettings } from './tags-and-attributes.ts';

/** Registers before it deregisters (safety rule 5). */
export function planTargets(
  on: Ref,
  registered: RegisteredTarget[] | undefined,
  wanted: WantedTargets,
): Step[] {
  if (!registered) return [];
  const active = registered.filter(isActive);
  const [have, want] = [new Set(active.map(targetLabel)), new Set(wanted.targets.map(targetLabel))];
  const missing = wanted.targets.filter((target) => !have.has(targetLabel(target)));
  const extra = active
    .filter((target) => !want.has(targetLabel(target)) && !wanted.undecided.includes(target.id))
    .map(({ id, port, zone }) => ({ id, port, zone }));
  const steps: Step[] = [];
  if (missing.length > 0) steps.push({ kind: 'register', on, targets: missing });
  if (extra.length > 0) steps.push({ kind: 'deregister', on, targets: extra });
  return steps;
}

/** Changes targets only. `targets` holds, by ARN, what each group that is still followed should hold. */
export function planFollowing(
  groups: ObservedTargetGroup[],
  targets: ReadonlyMap<string, WantedTargets>,
): Step[] {
  return groups.flatMap((group) => {
    const wanted = targets.get(group.arn);
    return wanted ? planTargets(refTo('target-group', group), group.targets, wanted) : [];
  });
}

export function planTargetGroups(have: ObservedTargetGroup[], want: DesiredTargetGroup[]): Phases {
  const pairs = want.map((spec) => {
    const existing = findTargetGroup(have, spec);
    return { spec, existing, on: refTo('target-group', existing ?? spec) };
  });
  const creates = pairs.flatMap(({ spec, existing, on }): Step[] =>
    existing ? [] : [{ kind: 'create-target-group', on, spec }],
  );
  const changes = pairs.flatMap(({ spec, existing, on }): Step[] => {
    const [from = spec.healthCheck, to] = [existing?.healthCheck, spec.healthCheck];
    const check: Step[] = isDeepStrictEqual(from, to) ? [] : [{ kind: 'set-health-check', on, from, to }];
    const rest = [
      ...planSettings(on, existing, spec),
      ...planTargets(on, existing ? existing.targets : [], spec.wanted),
    ];
    // kube-proxy cannot parse the proxy protocol header, so the check leaves it before the header is sent.
    return spec.attributes[PROXY_PROTOCOL] === 'true' ? [...check, ...rest] : [...rest, ...check];
  });
  return {
    early: [...creates, ...changes],
    late: obsoleteTargetGroups(have, want).map((group) => ({
      kind: 'delete',
      on: refTo('target-group', group),
    })),
  };
}

export function obsoleteTargetGroups(
  have: ObservedTargetGroup[],
  want: DesiredTargetGroup[],
): ObservedTargetGroup[] {
  return difference(
    have,
    want.flatMap((spec) => findTargetGroup(have, spec) ?? []),
  );
}
