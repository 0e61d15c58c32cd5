import { messageOf } from '../../core/failure.ts';
import { createEvent, type ServiceEvent, setStatus, timestamp } from '../../kube/writes.ts';
import type { Service } from '../../model/kubernetes.ts';
import { awaitsRetry, isReady } from '../../model/service.ts';
import { hasStatus, isRefusal, type ServiceStatus, shortened } from '../../model/status.ts';
import { type LiveContext, now } from '../../engine/context.ts';
import { fieldsOf, type Outcome } from '../../engine/outcome.ts';

/** Best effort: a namespace that is being deleted takes no Events. Resolves to whether it was news. */
export async function announce(
  { snapshot, log }: LiveContext,
  service: Service,
  event: ServiceEvent,
): Promise<boolean> {
  try {
    return await createEvent(snapshot.cluster.kube, service, { ...event, message: shortened(event.message) });
  } catch (error) {
    log.debug('Could not record an Event', { error: messageOf(error) });
    return false;
  }
}

export async function warn(
  context: LiveContext,
  service: Service,
  reason: string,
  message: string,
): Promise<void> {
  if (await announce(context, service, { type: 'Warning', reason, message })) context.log.warn(message);
}

/** Sets the conditions, and the hostname if the outcome has one. Writes and logs only what changes. */
export async function report(
  context: LiveContext,
  service: Service,
  status: ServiceStatus,
  outcome: Outcome,
): Promise<void> {
  const { ready } = service;
  const { reason, message } = status;
  // A new wait starts the clock again: its ten minutes are counted from here.
  const newWait = (reason === 'Waiting' || reason === 'Provisioning') && !hasStatus(service, status);
  const sameState = isReady(service) === (reason === 'Serving') && !newWait;
  const since = (sameState && ready?.lastTransitionTime) || timestamp(now(context));
  const hostname = outcome.hostname ?? service.hostname;
  const moved = hostname !== service.hostname;
  // The time of AWS's latest rejection says when to try again.
  const rejectedAgain = outcome.kind === 'refused' && !!outcome.failure && reason === 'Invalid';
  const changed = moved || rejectedAgain || awaitsRetry(service) || !hasStatus(service, status);
  const type = isRefusal(reason) ? 'Warning' : 'Normal';
  if (changed) {
    await setStatus(context.snapshot.cluster.kube, service, status, since, moved ? hostname : undefined);
    context.log[type === 'Warning' ? 'warn' : 'info'](`${ready?.reason ?? 'New'} → ${reason}: ${message}`, {
      ...fieldsOf(outcome),
      ...(moved && { hostname: { from: service.hostname, to: hostname } }),
    });
  }
  // A Warning that still holds is offered again, in case the first has expired or was never stored.
  if (changed || type === 'Warning') {
    await announce(context, service, { type, reason, message, occasion: since });
  }
}
