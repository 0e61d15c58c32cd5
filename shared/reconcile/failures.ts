import { DENIED_UNSEEN } from '../aws/apply.ts';
import { MINUTE } from '../clock.ts';
import { Failure, messageOf } from '../model/failure.ts';
import type { Service } from '../model/objects.ts';
import type { Reason } from '../model/service.ts';
import { attemptOf, now, requeue, type Pass } from './pass.ts';

/** What a pass does about a failure, by its kind. */

const PATIENCE_MS = 10 * MINUTE;
const PASSES_WHILE_DENIED = 3;

/** The code of the waiting failure for an NLB that is not active yet. */
export const PROVISIONING = 'Provisioning';

export interface Standing {
  reason: Reason;
  message: string;
}

/** A sweep's hint starts a new chain of retries, so a wait is also timed by the condition that names it. */
function isOverdue(pass: Pass, { message }: Failure, service: Service | undefined): boolean {
  const named =
    service?.ready?.message === message ? Date.parse(service.ready.lastTransitionTime ?? '') : NaN;
  return [pass.hint.retry?.since ?? NaN, named].some((since) => now(pass) - since >= PATIENCE_MS);
}

/** Requeues if that can help, and returns what the Service's condition should say, if anything new. */
export function respond(pass: Pass, failure: Failure, service: Service | undefined): Standing | undefined {
  const { kind, message, code } = failure;
  // A passing fault is no news for a Service that has a condition already.
  const meanwhile: Standing | undefined = service?.ready
    ? undefined
    : { reason: 'Waiting', message: `${message}. Trying again.` };
  const stuck: Standing = { reason: 'Blocked', message: `For over ten minutes: ${message}` };
  switch (kind) {
    case 'invalid':
      return { reason: 'Invalid', message };
    case 'blocked':
      if (code !== DENIED_UNSEEN || attemptOf(pass) >= PASSES_WHILE_DENIED) {
        return { reason: 'Blocked', message };
      }
      requeue(pass, 'full');
      return meanwhile;
    case 'throttled':
      // Many Services can keep a rate limit busy for longer than ten minutes, with nothing wrong.
      requeue(pass, pass.hint.scope, now(pass));
      return meanwhile;
    case 'not-visible':
    case 'transient':
      if (isOverdue(pass, failure, service)) return stuck;
      requeue(pass, pass.hint.scope);
      return meanwhile;
    case 'waiting':
      if (isOverdue(pass, failure, service) || service?.ready?.message === stuck.message) return stuck;
      requeue(pass, code === PROVISIONING ? 'provisioning' : 'full');
      return { reason: code === PROVISIONING ? 'Provisioning' : 'Waiting', message };
  }
}

/** A failure that has no Service to be reported on goes to the log. */
export function logFailure({ log, hint }: Pass, error: unknown, standing: Standing | undefined): void {
  if (!(error instanceof Failure)) log.error(messageOf(error), { stack: (error as Error).stack });
  else if (standing?.reason === 'Blocked' || standing?.reason === 'Invalid') log.warn(standing.message);
  else log[hint.retry ? 'debug' : 'info'](`Will try again: ${error.message}`, { kind: error.kind });
}
