import { MINUTE, SECOND } from '../core/clock.ts';
import { digest } from '../core/text.ts';
import type { OwnerRef } from '../model/intent.ts';
import type { FollowUp, Work } from '../model/work.ts';
import { messageGroupOf } from './requests.ts';

/** 2 s, doubling to 30 s. */
export function backoffSeconds(attempt: number): number {
  return Math.min(2 ** attempt, 30);
}

/** How long a message stays hidden after the delivery number `receives` has failed: 2 s, doubling to 2 minutes. */
export function redeliverySeconds(receives: number): number {
  return Math.min(2 ** receives, 120);
}

/** AWS's first health checks take up to a few minutes. Each period is a multiple of the shorter ones, so polls merge. */
export function healthPollSeconds(waitedMs: number, isUrgent = false): number {
  if (waitedMs >= 4 * MINUTE) return 32;
  return (waitedMs >= 20 * SECOND ? 8 : 4) / (isUrgent ? 2 : 1);
}

/** The first multiple of `period` that is later than `time`. */
export function nextMultiple(period: number, time: number): number {
  return (Math.floor(time / period) + 1) * period;
}

/** The owner's next slot in a period. A hash spreads the owners out, and one owner's requests get one time and merge. */
export function slotWithin(owner: OwnerRef, seconds: number, now: number): number {
  const period = seconds * SECOND;
  const offset = Number.parseInt(digest([messageGroupOf(owner)], 8), 16) % period;
  return nextMultiple(period, now - offset) + offset;
}

/**
 * Retry times are rounded up to a fixed grid, so two retries for one Service get the same time and merge. Services
 * that are due together come in one batch and share its listings. Changes of targets are spread out instead.
 */
export function followUpWithin(owner: OwnerRef, work: Work, seconds: number, now: number): FollowUp {
  const spread = work.kind === 'targets' || work.kind === 'joined';
  return { owner, work, at: spread ? slotWithin(owner, seconds, now) : nextMultiple(seconds * SECOND, now) };
}
