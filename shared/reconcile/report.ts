import { createEvent, setStatus, timestamp, type ServiceEvent } from '../kube/writes.ts';
import { messageOf } from '../model/failure.ts';
import type { Service } from '../model/objects.ts';
import { READY_CONDITION, shortened, type Reason } from '../model/service.ts';
import { now, type LivePass } from './pass.ts';

/** Best effort: a namespace that is being deleted takes no Events. Resolves to whether it was news. */
export async function announce(
  { view, log }: LivePass,
  service: Service,
  event: ServiceEvent,
): Promise<boolean> {
  try {
    return await createEvent(view.cluster.kube, service, { ...event, message: shortened(event.message) });
  } catch (error) {
    log.debug('Could not record an Event', { error: messageOf(error) });
    return false;
  }
}

export async function warn(pass: LivePass, service: Service, reason: string, message: string): Promise<void> {
  if (await announce(pass, service, { type: 'Warning', reason, message })) pass.log.warn(message);
}

/** Sets the condition, and the hostname if one is given. Writes and logs only what changes. */
export async function report(
  pass: LivePass,
  service: Service,
  reason: Reason,
  text: string,
  hostname?: string,
): Promise<void> {
  const { ready } = service;
  const message = shortened(text);
  const status = reason === 'Serving' ? 'True' : 'False';
  // A new wait starts the clock again: its ten minutes are counted from here.
  const newWait = (reason === 'Waiting' || reason === 'Provisioning') && ready?.message !== message;
  const lastTransitionTime =
    (ready?.status === status && !newWait && ready.lastTransitionTime) || timestamp(now(pass));
  const moved = hostname !== undefined && hostname !== service.hostname;
  const changed = moved || ready?.status !== status || ready.reason !== reason || ready.message !== message;
  const type = reason === 'Blocked' || reason === 'Invalid' ? 'Warning' : 'Normal';

  if (changed) {
    const condition = { type: READY_CONDITION, status, reason, message, lastTransitionTime };
    await setStatus(pass.view.cluster.kube, service, condition, moved ? hostname : undefined);
    pass.log[type === 'Warning' ? 'warn' : 'info'](`${ready?.reason ?? 'New'} → ${reason}: ${message}`, {
      ...(moved && { hostname: { from: service.hostname, to: hostname } }),
    });
  }
  // A Warning that still holds is offered again, in case the first has expired or was never stored.
  if (changed || type === 'Warning') {
    await announce(pass, service, { type, reason, message, occasion: lastTransitionTime });
  }
}
