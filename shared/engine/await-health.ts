import { sortBy, uniqBy } from 'es-toolkit';
import { unlessGone } from '../aws/call.ts';
import { MINUTE } from '../core/clock.ts';
import { digest } from '../core/text.ts';
import { isActive, type RegisteredTarget, targetLabel } from '../model/aws.ts';
import { isInitial } from '../model/health.ts';
import { healthPollSeconds } from '../queue/backoff.ts';
import { requestWithin } from '../queue/messages.ts';
import type { HealthPoll } from '../queue/requests.ts';
import { type LiveContext, now } from './context.ts';
import { type Awaited, OVERDUE_MS } from './outcome.ts';

/**
 * No event tells when a target's health changes. A reconcile that waits for it leaves a poll, which costs
 * one call for each target group concerned, and leads to a reconcile only when something has changed.
 */

/** As many as a queued message has room for. */
const MAX_POLLED = 50;

/** How long polls go on while nothing changes. A Blocked Service gets the time of AWS's first checks. */
const patience = (isBlocked: boolean): number => (isBlocked ? 4 * MINUTE : OVERDUE_MS);

function fingerprint(all: RegisteredTarget[][]): string {
  const states = all.map((targets) =>
    targets
      .filter(isActive)
      .map((each) => `${targetLabel(each)} ${each.state}`)
      .sort(),
  );
  return digest(states, 12);
}

function requestPoll(context: LiveContext, health: HealthPoll): void {
  const { service, correlationId } = context.request;
  const request = { v: 1, service, scope: 'health', health, correlationId } as const;
  context.followUps.push(
    requestWithin(request, healthPollSeconds(now(context) - health.since, health.urgent), now(context)),
  );
}

/** Resolves to whether the poll has found nothing new, and has asked for the next. */
export async function pollHealth(context: LiveContext, isBlocked: boolean): Promise<boolean> {
  const { inventory, request } = context;
  if (!request.health || now(context) - request.health.since >= patience(isBlocked)) return false;
  const read = async (arn: string): Promise<RegisteredTarget[]> =>
    (await unlessGone(inventory.targets(arn))) ?? [];
  if (fingerprint(await Promise.all(request.health.targetGroups.map(read))) !== request.health.seen) {
    return false;
  }
  requestPoll(context, request.health);
  return true;
}

/** Leaves a poll if one can help. `isRoutine` says that no event and no retry led to this reconcile. */
export function awaitHealth(
  context: LiveContext,
  { groups, changed }: Awaited,
  isBlocked: boolean,
  isRoutine: boolean,
): void {
  const polled = sortBy(
    uniqBy(groups, ({ arn }) => arn),
    ['arn'],
  ).slice(0, MAX_POLLED);
  const isStarting = polled.some(({ registered }) => registered.some(isInitial));
  // Sweeps look after a Blocked Service. It is polled only for the outcome of something that has just happened.
  if (polled.length === 0 || (isBlocked && !changed && (isRoutine || !isStarting))) return;
  const seen = fingerprint(polled.map(({ registered }) => registered));
  const earlier = context.request.health;
  // What a sweep finds unhealthy has been so for a while, and is polled slowly.
  const began = now(context) - (isRoutine && !changed && !isStarting ? 5 * MINUTE : 0);
  const since = earlier?.seen === seen ? earlier.since : began;
  const urgent = groups.some(({ holds }) => holds) || undefined;
  const health = { targetGroups: polled.map(({ arn }) => arn), seen, since, urgent };
  if (now(context) - since < patience(isBlocked)) requestPoll(context, health);
}
