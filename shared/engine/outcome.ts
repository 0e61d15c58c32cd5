import { DENIED_UNSEEN } from '../aws/apply.ts';
import { MINUTE } from '../core/clock.ts';
import { asFailure, errorFields, Failure, messageOf } from '../core/failure.ts';
import type { Fields } from '../core/log.ts';
import type { RegisteredTarget } from '../model/aws.ts';
import { type Diagnostic, diagnostic, waitsForHealth } from '../model/diagnostic.ts';
import type { Service } from '../model/kubernetes.ts';
import { isRefusal, isReported, refusedStatus, type ServiceStatus, statusOf } from '../model/status.ts';
import { mayStillLag, now, type ReconcileContext, requeue } from './context.ts';

export interface AwaitedGroup {
  arn: string;
  registered: RegisteredTarget[];
  /** Whether it keeps targets that are on their way out. */
  holds?: boolean;
}

/** The target groups whose health a reconcile waits for, and whether it changed anything in AWS. */
export interface Awaited {
  groups: AwaitedGroup[];
  changed: boolean;
}

/** How a reconcile ended. `hostname` is there once the NLB's name can be published. */
export type Outcome = { hostname?: string; awaited?: Awaited } &
  /** There is nothing to report. */
  (
    | { kind: 'done' }
    | { kind: 'serving'; status: ServiceStatus }
    /** `since` is there if AWS records when the wait began. */
    | { kind: 'waiting'; cause: Diagnostic; since?: number }
    /** `failure` is there if it was AWS that refused. */
    | { kind: 'refused'; cause: Diagnostic; failure?: Failure }
    | { kind: 'failed'; failure: Failure }
  );

export const DONE: Outcome = { kind: 'done' };

export function failed(error: unknown): Outcome {
  return { kind: 'failed', failure: asFailure(error) };
}

export const OVERDUE_MS = 10 * MINUTE;

const overdue = (cause: Diagnostic): ServiceStatus =>
  statusOf('Blocked', cause, `For over ten minutes: ${cause.message}`);

/** What the Service's condition should say, if anything new. */
type NewStatus = ServiceStatus | undefined;

/** A passing fault is no news for a Service that has a condition already. */
function meanwhile({ message }: Diagnostic, service?: Service): NewStatus {
  if (service?.ready) return undefined;
  return statusOf('Waiting', diagnostic('CallFailed', `${message}. Trying again.`));
}

function retryQuietly(context: ReconcileContext, cause: Diagnostic, service?: Service): NewStatus {
  if (now(context) - (context.request.retry?.since ?? NaN) >= OVERDUE_MS) return overdue(cause);
  requeue(context, context.request.scope);
  return meanwhile(cause, service);
}

/** A sweep's request starts a new chain of retries, so a wait is also timed by the condition that names it. */
function wait(context: ReconcileContext, cause: Diagnostic, service?: Service, since = NaN): ServiceStatus {
  const said = service && isReported(service, cause) ? service.ready : undefined;
  // Earlier retries were for something else, such as provisioning.
  const retried = waitsForHealth(cause) ? undefined : context.request.retry?.since;
  const starts = [since, retried ?? NaN, Date.parse(said?.lastTransitionTime ?? '')];
  if (said?.reason === 'Blocked' || starts.some((start) => now(context) - start >= OVERDUE_MS)) {
    return overdue(cause);
  }
  const provisioning = cause.code === 'Provisioning';
  if (!waitsForHealth(cause)) requeue(context, provisioning ? 'provisioning' : 'full');
  return statusOf(provisioning ? 'Provisioning' : 'Waiting', cause);
}

function respondToFailure(context: ReconcileContext, failure: Failure, service?: Service): NewStatus {
  const cause = diagnostic('CallFailed', failure.message);
  switch (failure.kind) {
    case 'invalid':
      return statusOf('Invalid', cause);
    case 'blocked':
      if (failure.code !== DENIED_UNSEEN || !mayStillLag(context)) {
        return statusOf('Blocked', cause);
      }
      requeue(context, 'full');
      return meanwhile(cause, service);
    case 'throttled':
      // Many Services can keep a rate limit busy for longer than ten minutes, with nothing wrong.
      requeue(context, context.request.scope, now(context));
      return meanwhile(cause, service);
    case 'not-visible':
    case 'transient':
      return retryQuietly(context, cause, service);
    case 'conflict':
      return wait(context, cause, service);
  }
}

/** Requeues if that can help. */
export function respond(context: ReconcileContext, outcome: Outcome, service?: Service): NewStatus {
  switch (outcome.kind) {
    case 'done':
      return undefined;
    case 'serving':
      return outcome.status;
    case 'waiting':
      if (outcome.cause.code === 'NotListed') return retryQuietly(context, outcome.cause, service);
      return wait(context, outcome.cause, service, outcome.since);
    case 'refused':
      return refusedStatus(outcome.cause);
    case 'failed':
      return respondToFailure(context, outcome.failure, service);
  }
}

export function fieldsOf(outcome: Outcome): Fields {
  return 'failure' in outcome && outcome.failure ? errorFields(outcome.failure) : {};
}

/** For an outcome that no condition is going to show. */
export function logOutcome({ log, request }: ReconcileContext, outcome: Outcome, status: NewStatus): void {
  if (outcome.kind === 'done' || outcome.kind === 'serving') return;
  const { message } = outcome.kind === 'failed' ? outcome.failure : outcome.cause;
  if (status && isRefusal(status.reason)) log.warn(status.message, fieldsOf(outcome));
  else log[request.retry ? 'debug' : 'info'](`Will try again: ${message}`, fieldsOf(outcome));
}

/** Any error but a `Failure` is a bug, which is logged as one. */
export function attempt({ log }: ReconcileContext, work: Promise<Outcome>): Promise<Outcome> {
  return work.catch((error: unknown) => {
    if (!(error instanceof Failure)) log.error(messageOf(error), errorFields(error));
    return failed(error);
  });
}
