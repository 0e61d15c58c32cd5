import { SECOND } from '../../core/clock.ts';
import type { ServiceReport } from './status.ts';
import { Failure } from '../../core/failure.ts';
import type { CallContext } from '../../core/retry.ts';

/** Validation over time. All durations are in milliseconds. */

export interface PollOptions {
  wait: number;
  count: number;
  interval: number;
}

/** One look at the Services. It succeeds if there is no `error` and each of them is served. */
export interface Round {
  services: ServiceReport[];
  error?: string;
}

export interface Progress {
  passed: boolean;
  rounds: number;
  /** Successes in a row, up to now. */
  successes: number;
  last: Round;
  lastFailure?: Round;
}

/** Past the wait, a round may take this much longer than the first did before it makes no more calls. */
const OVERTIME = 30 * SECOND;

export function succeeded({ services, error }: Round): boolean {
  return error === undefined && services.every(({ served }) => served);
}

/** Looks at once, then after each interval, and a last time as the wait runs out. */
export async function poll(
  look: (ctx: CallContext) => Promise<Round>,
  { wait, count, interval }: PollOptions,
  ctx: CallContext,
  onRound: (progress: Progress) => void,
): Promise<Progress> {
  const { clock, signal } = ctx;
  const start = clock.now();
  const end = start + wait;
  let deadline = Infinity;
  let before: Progress | undefined;
  for (;;) {
    const last = await look({ ...ctx, deadline }).catch((error: unknown): Round => {
      if (!(error instanceof Failure)) throw error;
      return { services: [], error: error.message };
    });
    const ok = succeeded(last);
    // A round that was cut short says less than the one before it.
    if (before && !ok && (signal?.aborted || clock.now() >= deadline)) return before;

    const successes = ok ? (before?.successes ?? 0) + 1 : 0;
    const rounds = (before?.rounds ?? 0) + 1;
    const lastFailure = ok ? before?.lastFailure : last;
    const progress = { passed: successes >= count, rounds, successes, last, lastFailure };
    if (signal?.aborted) return progress;
    onRound(progress);
    if (progress.passed || clock.now() >= end) return progress;
    if (!before) deadline = end + (clock.now() - start) + OVERTIME;
    await clock.sleep(Math.min(interval, end - clock.now()), signal);
    if (signal?.aborted) return progress;
    before = progress;
  }
}
