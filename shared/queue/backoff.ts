import { digest } from '../core/text.ts';
import { messageGroupOf, type ReconcileRequest } from './requests.ts';

/** 2 s, doubling to 30 s. */
export function backoffSeconds(attempt: number): number {
  return Math.min(2 ** attempt, 30);
}

/**
 * A retry is due at the next multiple of its delay, so two chains of retries for one key meet in one slot
 * and merge. Keys that are due together come in one batch and share its listings. Registering targets is
 * limited by a bucket that fills in five seconds, so those retries are spread out by a hash of the key.
 */
export function nextSlot(
  request: Pick<ReconcileRequest, 'service' | 'scope'>,
  seconds: number,
  now: number,
): number {
  const period = seconds * 1000;
  const spread = request.scope === 'targets' || request.scope === 'joined';
  const offset = spread ? Number.parseInt(digest([messageGroupOf(request)], 8), 16) % period : 0;
  return (Math.floor((now - offset) / period) + 1) * period + offset;
}
