import { SECOND } from '../core/clock.ts';
import { nextSlot } from './backoff.ts';
import { parseJson } from './bad-message.ts';
import { parseEvent, type ReceivedEvent } from './events.ts';
import type { QueueMessage } from './ports.ts';
import {
  deduplicationId,
  type DelayedMessage,
  messageGroupOf,
  parseDelayed,
  type ReconcileRequest,
} from './requests.ts';

/** What the delay queue holds: events from the bus, and berth's own messages. */
export type Routable = ReceivedEvent | DelayedMessage;

/** Throws a `BadMessage`. EventBridge writes an event's envelope, so no event can pass for a message of berth's. */
export function parseRoutable(body: string, clusterName: string): Routable {
  const json = parseJson(body);
  const isEvent = typeof json === 'object' && json !== null && 'detail-type' in json;
  return isEvent ? parseEvent(json, clusterName) : parseDelayed(json);
}

/** A reconcile request for the FIFO queue. */
export function requestMessage(request: ReconcileRequest, cause: string, now: number): QueueMessage {
  return {
    body: JSON.stringify({ ...request, at: now }),
    groupId: messageGroupOf(request),
    deduplicationId: deduplicationId(request, cause),
  };
}

const MAX_DELAY_SECONDS = 900;

type WithCause = (cause: string) => DelayedMessage;

/**
 * A message for the delay queue. It comes out no sooner than `due` and is deduplicated on it, so the one
 * that survives is handled after every one that it stands for was sent.
 */
export function delayedMessage(build: WithCause, due: number, now: number): QueueMessage {
  const reached = Math.min(due, now + MAX_DELAY_SECONDS * SECOND);
  return sentAt(now, { body: JSON.stringify(build(`due ${reached}`)), due: reached });
}

/** With the delay that is left. */
export function sentAt(now: number, message: QueueMessage): QueueMessage {
  return { ...message, delaySeconds: Math.max(0, Math.ceil(((message.due ?? now) - now) / SECOND)) };
}

/** All the changes of nodes in one second come out of the delay queue with one cause, and so merge. */
export function nodesChanged(scope: 'joined' | 'targets', correlationId: string, now: number): QueueMessage {
  const due = (Math.floor(now / SECOND) + 1) * SECOND;
  return delayedMessage((cause) => ({ v: 1, type: 'nodes', scope, correlationId, cause }), due, now);
}

export function requestAt(request: ReconcileRequest, due: number, now: number): QueueMessage {
  const hint = { ...request, at: undefined };
  return delayedMessage((cause) => ({ v: 1, type: 'hint', hint, cause }), due, now);
}

export function requestWithin(request: ReconcileRequest, seconds: number, now: number): QueueMessage {
  return requestAt(request, nextSlot(request, seconds, now), now);
}
