import { SECOND } from '../../core/clock.ts';
import { Failure } from '../../core/failure.ts';
import type { CallContext } from '../../core/retry.ts';
import { type Blocker, blockerOf } from './blockers.ts';
import type { Deleter } from './deleter.ts';

export interface WaitOptions {
  until: number;
  onWait?: (blockers: Blocker[]) => void;
}

const LONGEST_PAUSE_SECONDS = 15;

/**
 * Repeats a round for as long as it gets something done, or until `until` while it waits for AWS. Each round
 * starts from a new reading of AWS, so a run may stop at any point.
 */
export async function inRounds(
  { clock, signal }: CallContext,
  deleter: Deleter,
  { until, onWait }: WaitOptions,
  round: () => Promise<Blocker[]>,
): Promise<Blocker[]> {
  for (let idle = 0; ;) {
    const before = deleter.progress;
    const blockers = await round().catch((error: unknown) => {
      const unread = blockerOf('', 'AWS to answer', error);
      if (!(error instanceof Failure) || !unread.passing || clock.now() >= until) throw error;
      return [unread];
    });
    if (signal?.aborted) return blockers;
    if (deleter.progress > before) {
      idle = 0;
      continue;
    }
    // Any refusal gets a second look: IAM also refuses what another sweep has just deleted.
    const awaited = blockers.filter(({ passing }) => passing || idle === 0);
    if (awaited.length === 0 || clock.now() >= until) return blockers;
    if (idle > 0) onWait?.(awaited);
    const pause = Math.min(2 ** idle++, LONGEST_PAUSE_SECONDS) * SECOND;
    await clock.sleep(Math.min(pause, until - clock.now()), signal);
    if (signal?.aborted) return blockers;
  }
}
