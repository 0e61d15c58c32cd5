// Turns how a reconcile ended into what berth reports, and when it tries again.
import { compact } from 'es-toolkit';
import { DENIED_UNSEEN } from '../aws/apply.ts';
import { asFailure, errorFields, Failure, messageOf } from '../core/failure.ts';
import { concerning, type Diagnostic, waitsForHealth } from '../model/diagnostic.ts';
import { isRefusal, isReported, refusedStatus, type Status, statusOf } from '../model/status.ts';
import type { Vitals } from '../model/vitals.ts';
import type { FollowUp, Result } from '../model/work.ts';
import { mayStillLag, now, type ReconcileContext } from './context.ts';
import { retryOf } from './follow-ups.ts';
import { type AwaitedHealth, awaitHealth, OVERDUE_MS } from './health-poll.ts';

export type Outcome = {
  /** Set once the load balancer's name can be published. */
  hostname?: string;
  awaited?: AwaitedHealth;
  vitals?: Vitals;
  /** Follow-ups that are due whatever the kind of outcome calls for. */
  next?: FollowUp[];
} & (
  | { kind: 'done' }
  | { kind: 'serving'; status: Status }
  /** `since` is set if AWS records when the wait began. */
  | { kind: 'waiting'; cause: Diagnostic; since?: number }
  /** `failure` is set if it was AWS that refused. */
  | { kind: 'refused'; cause: Diagnostic; failure?: Failure }
  | { kind: 'failed'; failure: Failure }
);

export const DONE: Outcome = { kind: 'done' };

export function failed(error: unknown): Outcome {
  return { kind: 'failed', failure: asFailure(error) };
}

export function followedBy(outcome: Outcome, ...more: (FollowUp | false | undefined)[]): Outcome {
  return { ...outcome, next: [...(outcome.next ?? []), ...compact(more)] };
}

/** The outcome of work that has thrown. Any error but a `Failure` is a bug, and is logged as one. */
export function thrown({ log }: ReconcileContext, error: unknown): Outcome {
  if (!(error instanceof Failure)) log.error(messageOf(error), errorFields(error));
  return failed(error);
}

export function hasRetriedTooLong(context: ReconcileContext): boolean {
  return now(context) - (context.work.retry?.since ?? NaN) >= OVERDUE_MS;
}

const settled = (status: Status): Result => ({ status, next: [] });

const overdue = (cause: Diagnostic): Result =>
  settled(statusOf('Blocked', cause, `For over ten minutes: ${cause.message}`));

/** A passing fault is no news for an owner that has a condition already. */
function quietly({ intent }: ReconcileContext, cause: Diagnostic, retry: FollowUp): Result {
  const status = statusOf('Waiting', { ...cause, code: 'CallFailed' }, `${cause.message}. Trying again.`);
  return { status: intent?.facts.reported ? undefined : status, next: [retry] };
}

function retryQuietly(context: ReconcileContext, cause: Diagnostic): Result {
  return hasRetriedTooLong(context) ? overdue(cause) : quietly(context, cause, retryOf(context));
}

/** A sweep's request resets the retry count, so the start of a wait is also read from the owner's condition. */
function wait(context: ReconcileContext, cause: Diagnostic, since?: number): Result {
  // Many owners can keep a rate limit busy for longer than ten minutes, with nothing wrong.
  if (cause.code === 'CreationThrottled') {
    return { status: statusOf('Waiting', cause), next: [retryOf(context, 'full', now(context))] };
  }
  const reported = context.intent?.facts.reported;
  const said = isReported(reported, cause) ? reported : undefined;
  const isLongAgo = (start = NaN): boolean => now(context) - start >= OVERDUE_MS;
  if (said?.state === 'Blocked' || isLongAgo(since) || isLongAgo(said?.since)) return overdue(cause);
  // Polls end a wait for health. Any earlier retries were for something else, such as provisioning.
  if (waitsForHealth(cause)) return settled(statusOf('Waiting', cause));
  if (hasRetriedTooLong(context)) return overdue(cause);
  return cause.code === 'Provisioning'
    ? { status: statusOf('Provisioning', cause), next: [retryOf(context, 'provisioning')] }
    : { status: statusOf('Waiting', cause), next: [retryOf(context, 'full')] };
}

function afterFailure(context: ReconcileContext, failure: Failure): Result {
  const cause = concerning('CallFailed', failure.code ?? failure.kind, failure.message);
  switch (failure.kind) {
    case 'invalid':
      return settled(statusOf('Invalid', cause));
    case 'blocked':
      return failure.code === DENIED_UNSEEN && mayStillLag(context)
        ? quietly(context, cause, retryOf(context, 'full'))
        : settled(statusOf('Blocked', cause));
    case 'throttled':
      // Many owners can keep a rate limit busy for longer than ten minutes, with nothing wrong.
      return quietly(context, cause, retryOf(context, undefined, now(context)));
    case 'not-visible':
    case 'transient':
      return retryQuietly(context, cause);
    case 'conflict':
      return wait(context, cause);
  }
}

function after(context: ReconcileContext, outcome: Outcome): Result {
  switch (outcome.kind) {
    case 'done':
      return { next: [] };
    case 'serving':
      return settled(outcome.status);
    case 'waiting':
      return outcome.cause.code === 'NotListed'
        ? retryQuietly(context, outcome.cause)
        : wait(context, outcome.cause, outcome.since);
    case 'refused':
      return settled(refusedStatus(outcome.cause));
    case 'failed':
      return afterFailure(context, outcome.failure);
  }
}

export function resultOf(context: ReconcileContext, outcome: Outcome): Result {
  const { status, next } = after(context, outcome);
  const { hostname, vitals, awaited, next: due = [] } = outcome;
  const failure = 'failure' in outcome ? outcome.failure : undefined;
  if (!status && (outcome.kind === 'failed' || outcome.kind === 'waiting')) {
    logRetry(context, (outcome.kind === 'failed' ? outcome.failure : outcome.cause).message, failure);
  }
  const { state } = status ?? context.intent?.facts.reported ?? {};
  const poll = awaited ? awaitHealth(context, awaited, state) : [];
  return { status: status && { ...status, hostname, vitals, failure }, next: [...due, ...next, ...poll] };
}

function logRetry({ log, work }: ReconcileContext, message: string, failure?: Failure): void {
  log[work.retry ? 'debug' : 'info'](`Will try again: ${message}`, failure && errorFields(failure));
}

/** For an outcome that no condition is going to show. Logs it, and gives the follow-ups that it calls for. */
export function logged(context: ReconcileContext, outcome: Outcome): FollowUp[] {
  const { status, next } = resultOf(context, outcome);
  if (status && isRefusal(status.state)) {
    context.log.warn(status.message, status.failure && errorFields(status.failure));
  } else if (status) logRetry(context, status.diagnostics[0]?.message ?? status.message, status.failure);
  return next;
}
