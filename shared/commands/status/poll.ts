import { SECOND } from '../../core/clock.ts';
import type { ServiceReport } from './status.ts';
import { Failure } from '../../core/failure.ts';
import { repeat } from '../../core/repeat.ts';
import type { CallContext } from '../../core/retry.ts';

/** `wait` and `interval` are in milliseconds. */
export interface PollOptions {
  wait: number;
  count: number;
  interval: number;
}

/** One look at the Services. A round succeeds if it has no `error` and every Service is served. */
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

/** A round that outlasts the wait is cut short once it has taken this much longer than the first round. */
const OVERTIME = 30 * SECOND;

export function succeeded({ services, error }: Round): boolean {
  return error === undefined && services.every(({ served }) => served);
}

/** Checks at once, then after each interval, and a last time when the wait ends. */
export function poll(
  look: (ctx: CallContext) => Promise<Round>,
  { wait, count, interval }: PollOptions,
  ctx: CallContext,
  onRound: (progress: Progress) => void,
): Promise<Progress> {
  const { clock, signal } = ctx;
  const start = clock.now();
  const end = start + wait;
  let deadline = Infinity;
  const attempt = async (before?: Progress): Promise<Progress> => {
    const last = await look({ ...ctx, deadline }).catch((error: unknown): Round => {
      if (!(error instanceof Failure)) throw error;
      return { services: [], error: error.message };
    });
    const ok = succeeded(last);
    // A round that was cut short says less than the previous round.
    if (before && !ok && (signal?.aborted || clock.now() >= deadline)) return before;

    const successes = ok ? (before?.successes ?? 0) + 1 : 0;
    const rounds = (before?.rounds ?? 0) + 1;
    const lastFailure = ok ? before?.lastFailure : last;
    const progress = { passed: successes >= count, rounds, successes, last, lastFailure };
    if (!signal?.aborted) onRound(progress);
    if (!before) deadline = end + (clock.now() - start) + OVERTIME;
    return progress;
  };
  return repeat(ctx, end, attempt, ({ passed }) => (passed ? undefined : interval));
}
