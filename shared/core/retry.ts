import { type Clock, MINUTE } from './clock.ts';
import { Failure, type FailureKind } from './failure.ts';

/** How long one invocation may go on making calls. */
export interface CallContext {
  clock: Clock;
  /** Like `Math.random`. */
  random: () => number;
  deadline: number;
  /** Ends calls that are under way. */
  signal?: AbortSignal;
  pace?: Pace;
}

/** Sends a call to ELB once the rate limit has room for it. */
export type Pace = <T>(action: string, send: () => Promise<T>) => Promise<T>;

/** Attempts in place for each kind of failure. Any other kind gets one. */
export type Attempts = Partial<Record<FailureKind, number>>;

export const DEFAULT_ATTEMPTS: Attempts = { transient: 4, throttled: 4 };

/** For a call that names something just made: 8 to 16 s in all. */
export const UNTIL_VISIBLE: Attempts = { ...DEFAULT_ATTEMPTS, 'not-visible': 7 };

const FIRST_PAUSE_MS = 250;

/** As in client-go, a server that says when to come back gets ten attempts. */
const ATTEMPTS_WHEN_INVITED = 10;
const LONGEST_INVITED_PAUSE_MS = MINUTE;

/** How long to wait after the attempt number `count` has failed. Infinity if there is to be no other. */
function pauseAfter(
  { kind, retryAfterMs }: Failure,
  count: number,
  attempts: Attempts,
  random: () => number,
): number {
  if (retryAfterMs && attempts[kind]) {
    const worthIt = count < ATTEMPTS_WHEN_INVITED && retryAfterMs <= LONGEST_INVITED_PAUSE_MS;
    return worthIt ? retryAfterMs + FIRST_PAUSE_MS * random() : Infinity;
  }
  return count < (attempts[kind] ?? 1) ? FIRST_PAUSE_MS * 2 ** (count - 1) * (0.5 + random() / 2) : Infinity;
}

/**
 * Retries with jittered backoff. The SDK's retries and p-retry both sleep on real timers and know
 * nothing of the deadline, which is why this loop is berth's own.
 */
export async function retry<T>(ctx: CallContext, attempts: Attempts, attempt: () => Promise<T>): Promise<T> {
  const { clock, random, deadline, signal } = ctx;
  for (let count = 1; ; count++) {
    if (signal?.aborted || clock.now() >= deadline) {
      throw new Failure('transient', 'the time for this run is up');
    }
    try {
      return await attempt();
    } catch (error) {
      const pause = error instanceof Failure ? pauseAfter(error, count, attempts, random) : Infinity;
      if (clock.now() + pause >= deadline) throw error;
      await clock.sleep(pause, signal);
    }
  }
}

/** For the last calls of an invocation: requeueing what is left, in the time that the deadline keeps free. */
export function withoutDeadline({ clock, random }: CallContext): CallContext {
  return { clock, random, deadline: Infinity };
}
