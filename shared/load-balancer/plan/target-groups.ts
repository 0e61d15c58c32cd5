import { isDeepStrictEqual } from 'node:util';
import { omit, pick, uniqBy } from 'es-toolkit';
import { type ObservedTargetGroup, PROXY_PROTOCOL } from '../../model/aws.ts';
import { describeCheck } from '../../model/describe.ts';
import type { DesiredState, DesiredTargetGroup } from '../../model/desired.ts';
import { concerning } from '../../model/diagnostic.ts';
import { moveTag, moveTime } from '../../model/moves.ts';
import type { Wait } from '../../model/plan.ts';
import { refTo, type Step } from '../../model/steps.ts';
import { planTags } from '../../model/tag-steps.ts';
import { TAG, type Tags } from '../../model/tags.ts';
import { planTargets } from '../../targets/plan.ts';
import type { Route } from './routes.ts';
import { planSettings } from './tags-and-attributes.ts';

function planTargetGroup(have: ObservedTargetGroup | undefined, want: DesiredTargetGroup): Step[] {
  const on = refTo('target-group', have ?? want);
  // The node labels are tagged in a separate step. Like changes of targets, that step still runs after a failure.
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
  // kube-proxy cannot parse the proxy protocol header, so move the health check off kube-proxy before enabling the header.
  return want.attributes[PROXY_PROTOCOL] === 'true' ? [check, ...steps] : [...steps, check];
}

export function planTargetGroups(routes: Route[], now: number): Step[] {
  const all = routes.flatMap(({ shares }) => shares);
  const tagged = uniqBy(all, ({ desired }) => desired).map(({ desired, found }) => {
    // Two listeners may share a group.
    const isWarming = all.some((each) => each.desired === desired && each.isWarming);
    const move = isWarming && moveTag('warming-since', moveTime(found?.tags ?? {}, 'warming-since') ?? now);
    return { found, spec: { ...desired, tags: { ...desired.tags, ...move } } };
  });
  const creates = tagged
    .filter(({ found }) => !found)
    .map(({ spec }): Step => ({ kind: 'create-target-group', on: refTo('target-group', spec), spec }));
  return [...creates, ...tagged.flatMap(({ found, spec }) => planTargetGroup(found, spec))];
}

export function checkWaits({ targetGroups }: DesiredState): Wait[] {
  return targetGroups.flatMap(({ name, healthCheck, checkEndsAt: until }) => {
    const message = `No target of ${name} passes the default check, ${describeCheck(healthCheck)}. berth is about to try another.`;
    return until ? { ...concerning('CheckFailing', name, message), deferred: [], until } : [];
  });
}
