// No event tells when a target's health changes. A reconcile that waits for such a change leaves a poll. The poll
// costs one call for each target group concerned, and leads to a reconcile only when something has changed.
import { sortBy, uniqBy } from 'es-toolkit';
import type { Applied } from '../aws/apply.ts';
import { unlessGone } from '../aws/call.ts';
import { MINUTE } from '../core/clock.ts';
import { digest } from '../core/text.ts';
import { isActive, type RegisteredTarget, targetLabel } from '../model/aws.ts';
import { heldTargets, isInitial } from '../model/health.ts';
import { detailsOf, type FollowUp, type HealthPoll, type Result } from '../model/work.ts';
import { followUpWithin, healthPollSeconds } from '../queue/backoff.ts';
import type { TargetState } from '../targets/states.ts';
import { now, type OwnerContext, type ReconcileContext } from './context.ts';

export interface AwaitedGroup {
  arn: string;
  registered: RegisteredTarget[];
  /** Whether the group keeps targets that are on their way out. */
  holds?: boolean;
}

/** The target groups whose health a reconcile waits for, and whether the reconcile changed anything in AWS. */
export interface AwaitedHealth {
  groups: AwaitedGroup[];
  changed: boolean;
}

/** After this long a wait is reported as Blocked, and polls end. */
export const OVERDUE_MS = 10 * MINUTE;

/** The most target groups that fit in a queued message. */
const MAX_POLLED = 50;

/** How long polls go on while nothing changes. A Blocked owner gets only the time of AWS's first checks. */
const patience = (state: string | undefined): number => (state === 'Blocked' ? 4 * MINUTE : OVERDUE_MS);

function fingerprint(all: RegisteredTarget[][]): string {
  const states = all.map((targets) =>
    targets
      .filter(isActive)
      .map((each) => `${targetLabel(each)} ${each.state}`)
      .sort(),
  );
  return digest(states, 12);
}

function nextPoll(context: ReconcileContext, poll: HealthPoll): FollowUp {
  const seconds = healthPollSeconds(now(context) - poll.since, poll.urgent);
  return followUpWithin(context.owner, { kind: 'health', poll }, seconds, now(context));
}

export function awaitedAfter({ done, ids }: Applied, states: TargetState[]): AwaitedHealth {
  const groups = states.flatMap(({ on, registered, wanted }) => {
    const arn = on.id ?? ids.get(on.name);
    return arn ? { arn, registered, holds: heldTargets(registered, wanted).length > 0 } : [];
  });
  return { groups, changed: done.length > 0 };
}

/** Asks for the next poll if nothing has changed. Undefined if something has, or if berth has waited long enough. */
export async function pollHealth(context: OwnerContext, poll: HealthPoll): Promise<Result | undefined> {
  if (now(context) - poll.since >= patience(context.intent.facts.reported?.state)) return undefined;
  const read = async (arn: string): Promise<RegisteredTarget[]> =>
    (await unlessGone(context.inventory.targets(arn))) ?? [];
  const seen = fingerprint(await Promise.all(poll.targetGroups.map(read)));
  return seen === poll.seen ? { next: [nextPoll(context, poll)] } : undefined;
}

/** The poll that a reconcile leaves, if one can help. `state` is the owner's state after the reconcile. */
export function awaitHealth(context: ReconcileContext, awaited: AwaitedHealth, state?: string): FollowUp[] {
  const { groups, changed } = awaited;
  const first = detailsOf(context.work).promptedBy ?? context.work;
  const isRoutine = first.kind === 'full' && !first.retry;
  const distinct = uniqBy(groups, ({ arn }) => arn);
  const polled = sortBy(distinct, ['arn']).slice(0, MAX_POLLED);
  const isStarting = polled.some(({ registered }) => registered.some(isInitial));
  // Sweeps look after a Blocked owner. It is polled only for the outcome of something that has just happened.
  if (polled.length === 0 || (state === 'Blocked' && !changed && (isRoutine || !isStarting))) return [];
  const seen = fingerprint(polled.map(({ registered }) => registered));
  // A target that a sweep finds unhealthy has been so for a while, and is polled slowly.
  const began = now(context) - (isRoutine && !changed && !isStarting ? 5 * MINUTE : 0);
  const since = first.kind === 'health' && first.poll.seen === seen ? first.poll.since : began;
  const urgent = groups.some(({ holds }) => holds) || undefined;
  const poll = { targetGroups: polled.map(({ arn }) => arn), seen, since, urgent };
  return now(context) - since < patience(state) ? [nextPoll(context, poll)] : [];
}
