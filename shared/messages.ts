import { SECOND } from './clock.ts';
import { deduplicationId, groupOf, nextSlot, type Delayed, type Hint } from './model/hints.ts';
import type { Message } from './runtime.ts';

/** A hint for the FIFO queue. */
export function hintMessage(hint: Hint, cause: string, now: number): Message {
  return {
    body: JSON.stringify({ ...hint, at: now }),
    groupId: groupOf(hint),
    deduplicationId: deduplicationId(hint, cause),
  };
}

const MAX_DELAY_SECONDS = 900;

/**
 * A message for the delay queue. It comes out no sooner than `due` and is deduplicated on it, so the one
 * that survives is handled after every one that it stands for was sent.
 */
export function delayedMessage(build: (cause: string) => Delayed, due: number, now: number): Message {
  const delaySeconds = Math.min(MAX_DELAY_SECONDS, Math.ceil((due - now) / SECOND));
  return {
    body: JSON.stringify(build(`due ${Math.min(due, now + MAX_DELAY_SECONDS * SECOND)}`)),
    delaySeconds,
  };
}

export function hintAt(hint: Hint, due: number, now: number): Message {
  return delayedMessage(
    (cause) => ({ v: 1, type: 'hint', hint: { ...hint, at: undefined }, cause }),
    due,
    now,
  );
}

export function hintWithin(hint: Hint, seconds: number, now: number): Message {
  return hintAt(hint, nextSlot(hint, seconds, now), now);
}
