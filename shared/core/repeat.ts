import type { CallContext } from './retry.ts';

/**
 * Makes an attempt at once, another after each pause, and a last one at the time `until`. Resolves to the last result.
 * `pauseAfter` gives milliseconds, or undefined to stop. It is not called once the time is up or the signal has aborted.
 */
export async function repeat<T>(
  { clock, signal }: CallContext,
  until: number,
  attempt: (previous?: T) => Promise<T>,
  pauseAfter: (result: T) => number | undefined,
): Promise<T> {
  let result = await attempt();
  while (!signal?.aborted && clock.now() < until) {
    const pause = pauseAfter(result);
    if (pause === undefined) break;
    await clock.sleep(Math.min(pause, until - clock.now()), signal);
    if (!signal?.aborted) result = await attempt(result);
  }
  return result;
}
