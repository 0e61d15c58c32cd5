import { SECOND } from '../../core/clock.ts';
import { Failure } from '../../core/failure.ts';
import { repeat } from '../../core/repeat.ts';
import type { CallContext } from '../../core/retry.ts';
import { type Blocker, blockerOf } from './blockers.ts';
import type { Deleter } from './deleter.ts';

export interface WaitOptions {
  until: number;
  onWait?: (blockers: Blocker[]) => void;
}

const LONGEST_PAUSE_SECONDS = 15;

/**
 * Repeats a round while it deletes something, even past `until`, and waits for AWS up to `until`. Each round
 * starts from a new reading of AWS, so a run may stop at any point.
 */
export function inRounds(
  ctx: CallContext,
  deleter: Deleter,
  { until, onWait }: WaitOptions,
  round: () => Promise<Blocker[]>,
): Promise<Blocker[]> {
  let pauses = 0;
  const runUntilStuck = async (): Promise<Blocker[]> => {
    const before = deleter.progress;
    const blockers = await round().catch((error: unknown) => {
      const unread = blockerOf('', 'AWS to answer', error);
      if (!(error instanceof Failure) || !unread.passing || ctx.clock.now() >= until) throw error;
      return [unread];
    });
    if (ctx.signal?.aborted || deleter.progress <= before) return blockers;
    pauses = 0;
    return runUntilStuck();
  };
  return repeat(ctx, until, runUntilStuck, (blockers) => {
    // Every refusal gets a second try, because IAM also refuses to delete what another sweep has just deleted.
    const awaited = blockers.filter(({ passing }) => passing || pauses === 0);
    if (awaited.length === 0) return undefined;
    if (pauses > 0) onWait?.(awaited);
    return Math.min(2 ** pauses++, LONGEST_PAUSE_SECONDS) * SECOND;
  });
}
