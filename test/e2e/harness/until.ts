import { setTimeout as sleep } from 'node:timers/promises';
import { inspect, stripVTControlCharacters } from 'node:util';

/** Thrown by a check to end the wait, when what is awaited can no longer happen. */
export class Hopeless extends Error {}

/**
 * Polls `check` until it neither throws nor gives `false` or `null`, and returns what it gave.
 * So a check may consist of assertions alone, and a look-up needs `?? null` or an assertion.
 */
export async function until<T>(
  what: string,
  check: () => T | Promise<T>,
  { seconds = 45, everyMs = 200 } = {},
): Promise<Exclude<T, false | null>> {
  const deadline = Date.now() + seconds * 1000;
  for (;;) {
    let seen: string;
    try {
      const result = await check();
      if (result !== false && result !== null) return result as Exclude<T, false | null>;
      seen = inspect(result);
    } catch (error) {
      if (error instanceof Hopeless) throw new Hopeless(`Gave up waiting for ${what}: ${error.message}`);
      seen = stripVTControlCharacters((error as Error).message);
    }
    if (Date.now() > deadline) throw new Error(`Waited ${seconds} s for ${what}. Last seen: ${seen}`);
    await sleep(everyMs);
  }
}
