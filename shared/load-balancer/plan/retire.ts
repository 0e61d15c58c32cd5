import { SECOND } from '../../core/clock.ts';
import { DEREGISTRATION_DELAY, isActive, isAttached, type ObservedTargetGroup } from '../../model/aws.ts';
import { diagnostic } from '../../model/diagnostic.ts';
import { moveTag, moveTime } from '../../model/moves.ts';
import { isAdopted } from '../../model/origin.ts';
import type { Plan } from '../../model/plan.ts';
import { refTo, type Step } from '../../model/steps.ts';
import { TAG } from '../../model/tags.ts';
import type { Route } from './routes.ts';
import { planTag } from './tags-and-attributes.ts';

/** Deletes the target groups that no port wants. One that a listener has left keeps its open connections first. */

/** Undefined if it has no connections to keep: its port is gone, or it never served. */
function drainsUntil(targetGroup: ObservedTargetGroup, routes: Route[], now: number): number | undefined {
  const { tags, targets } = targetGroup;
  const route = routes.find(({ desired }) => desired.role === tags[TAG.port]);
  // The controller that made an adopted one deregisters its targets, whose connections go on.
  if (!route || (targets?.some(isActive) === false && !isAdopted(targetGroup))) return undefined;
  const { attributes, defaults } = route.desired;
  const fromNow = now + Number(attributes[DEREGISTRATION_DELAY] ?? defaults[DEREGISTRATION_DELAY]) * SECOND;
  if (route.current === targetGroup) return fromNow;
  return moveTime(tags, 'warming-since') ? undefined : (moveTime(tags, 'draining-until') ?? fromNow);
}

function isDrained(targetGroup: ObservedTargetGroup, now: number): boolean {
  return !isAttached(targetGroup) && (moveTime(targetGroup.tags, 'draining-until') ?? Infinity) <= now;
}

const deletion = (targetGroup: ObservedTargetGroup, now: number): Step => ({
  kind: 'delete',
  on: refTo('target-group', targetGroup),
  ...(isDrained(targetGroup, now) && { drained: true }),
});

export function planRetirement(have: ObservedTargetGroup[], routes: Route[], now: number): Plan {
  const inUse = new Set(routes.flatMap(({ found, current, isWarming }) => [found, isWarming && current]));
  const plan: Plan = { steps: [], waitingFor: [] };
  for (const targetGroup of have.filter((each) => !inUse.has(each))) {
    const until = drainsUntil(targetGroup, routes, now) ?? now;
    if (until <= now) {
      plan.steps.push(deletion(targetGroup, now));
      continue;
    }
    plan.steps.push(
      ...planTag(refTo('target-group', targetGroup), targetGroup.tags, moveTag('draining-until', until)),
    );
    const message = `Target group ${targetGroup.name} has been replaced. It keeps its open connections until ${new Date(until).toISOString()}.`;
    plan.waitingFor.push({
      ...diagnostic('Draining', message),
      deferred: [deletion(targetGroup, now)],
      until,
    });
  }
  return plan;
}

/** For a Service that is refused, of which nothing else is deleted. */
export function planDrained(have: ObservedTargetGroup[], now: number): Step[] {
  return have.filter((each) => isDrained(each, now)).map((each) => deletion(each, now));
}
