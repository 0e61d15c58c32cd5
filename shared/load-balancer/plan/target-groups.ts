import { differenceBy, omit, pick } from 'es-toolkit';
import { isDeepStrictEqual } from 'node:util';
import {
  isActive,
  type ObservedTargetGroup,
  PROXY_PROTOCOL,
  type RegisteredTarget,
  targetLabel,
} from '../../model/aws.ts';
import type { DesiredTargetGroup, TargetsByArn, WantedTargets } from '../../model/desired.ts';
import { heldTargets } from '../../model/health.ts';
import { moveTag, moveTime } from '../../model/moves.ts';
import { type Ref, refTo, type Step } from '../../model/steps.ts';
import { TAG, type Tags } from '../../model/tags.ts';
import type { Route } from './routes.ts';
import { planSettings, planTags } from './tags-and-attributes.ts';

/** Registers before it deregisters (safety rule 5), and leaves a port's last working targets (safety rule 10). */
function planTargets(on: Ref, registered: RegisteredTarget[] | undefined, wanted: WantedTargets): Step[] {
  if (!registered) return [];
  const active = registered.filter(isActive);
  const missing = differenceBy(wanted.targets, active, targetLabel);
  const extra = differenceBy(active, [...wanted.targets, ...heldTargets(active, wanted)], targetLabel)
    .filter(({ id }) => !wanted.undecided.includes(id) && !wanted.spared?.has(id))
    .map(({ id, port, zone }) => ({ id, port, zone }));
  const steps: Step[] = [];
  if (missing.length > 0) steps.push({ kind: 'register', on, targets: missing });
  if (extra.length > 0) steps.push({ kind: 'deregister', on, targets: extra });
  return steps;
}

/** Changes nothing but targets. */
export function planTargetSync(have: ObservedTargetGroup[], targets: TargetsByArn): Step[] {
  return have.flatMap((each) => {
    const wanted = targets.get(each.arn);
    return wanted ? planTargets(refTo('target-group', each), each.targets, wanted) : [];
  });
}

function planTargetGroup(have: ObservedTargetGroup | undefined, want: DesiredTargetGroup): Step[] {
  const on = refTo('target-group', have ?? want);
  // The labels have a step of their own, which like the targets goes ahead after a failure.
  const labelsOf = ({ tags }: { tags: Tags }): Tags => pick(tags, [TAG.nodeLabels]);
  const relabel = have ? planTags(on, labelsOf(have), labelsOf(want)) : [];
  const relabelled = have && { ...have, tags: { ...omit(have.tags, [TAG.nodeLabels]), ...labelsOf(want) } };
  const steps = [
    ...relabel,
    ...planSettings(on, relabelled, want),
    ...planTargets(on, have ? have.targets : [], want.wanted),
  ];
  if (!have || isDeepStrictEqual(have.healthCheck, want.healthCheck)) return steps;
  const check: Step = { kind: 'set-health-check', on, from: have.healthCheck, to: want.healthCheck };
  // kube-proxy cannot parse the proxy protocol header, so the check leaves it before the header is sent.
  return want.attributes[PROXY_PROTOCOL] === 'true' ? [check, ...steps] : [...steps, check];
}

export function planTargetGroups(routes: Route[], now: number): Step[] {
  const tagged = routes.map(({ desired, found, isWarming }) => {
    const move = isWarming && moveTag('warming-since', moveTime(found?.tags ?? {}, 'warming-since') ?? now);
    return { found, spec: { ...desired, tags: { ...desired.tags, ...move } } };
  });
  const creates = tagged
    .filter(({ found }) => !found)
    .map(({ spec }): Step => ({ kind: 'create-target-group', on: refTo('target-group', spec), spec }));
  return [...creates, ...tagged.flatMap(({ found, spec }) => planTargetGroup(found, spec))];
}
