import { Option } from 'commander';
import { SECOND, type Clock } from '../shared/clock.ts';
import type { Log } from '../shared/log.ts';
import { some } from '../shared/model/steps.ts';
import type { Patience } from '../shared/sweep/clean.ts';
import { parseDuration } from './duration.ts';

/** How `berth sweep` and `berth teardown` show that they are at work. */

const QUIET_FOR_MS = 2 * SECOND;
const REPEAT_MS = 20 * SECOND;

export function timeoutOption(initial: string): Option {
  return new Option('--timeout <duration>', 'how long to wait for AWS to let go of things')
    .argParser(parseDuration)
    .default(parseDuration(initial), initial);
}

/** Says what is going on, but only if it takes a while. */
export async function announced<T>(log: Log, doing: string, work: Promise<T>): Promise<T> {
  let timer = setTimeout(function say() {
    log.info(doing);
    timer = setTimeout(say, REPEAT_MS);
  }, QUIET_FOR_MS);
  try {
    return await work;
  } finally {
    clearTimeout(timer);
  }
}

export function patience(log: Log, clock: Clock, timeoutMs: number): Patience {
  const until = clock.now() + timeoutMs;
  let last = { names: '', at: 0 };
  return {
    until,
    onWait: (blockers) => {
      const names = some(
        blockers.map(({ what }) => what),
        3,
      );
      if (names === last.names && clock.now() - last.at < REPEAT_MS) return;
      last = { names, at: clock.now() };
      const seconds = Math.ceil((until - clock.now()) / SECOND);
      log.info(`Waiting up to ${seconds}s more for ${names}: ${blockers[0]?.why}`);
    },
  };
}
