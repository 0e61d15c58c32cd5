// How a slow command shows that it is at work.
import type { WaitOptions } from '../../shared/orphans/delete/loop.ts';
import { type Clock, SECOND } from '../../shared/core/clock.ts';
import type { Log } from '../../shared/core/log.ts';
import { listSome } from '../../shared/core/text.ts';

const QUIET_FOR_MS = 2 * SECOND;
const REPEAT_MS = 20 * SECOND;

/** Says what is going on, but only if it takes a while. */
export function announced<T>(log: Log, doing: string, work: Promise<T>): Promise<T> {
  let timer = setTimeout(function say() {
    log.info(doing);
    timer = setTimeout(say, REPEAT_MS);
  }, QUIET_FOR_MS);
  return work.finally(() => clearTimeout(timer));
}

export function waitOptions(log: Log, clock: Clock, timeoutMs: number): WaitOptions {
  const until = clock.now() + timeoutMs;
  let last = { names: '', at: 0 };
  return {
    until,
    onWait: (blockers) => {
      const blocked = blockers.map(({ what }) => what);
      const names = listSome(blocked, 3);
      if (names === last.names && clock.now() - last.at < REPEAT_MS) return;
      last = { names, at: clock.now() };
      const seconds = Math.ceil((until - clock.now()) / SECOND);
      log.info(`Waiting up to ${seconds}s more for ${names}: ${blockers[0]?.why}`);
    },
  };
}
