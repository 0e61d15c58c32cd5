import { describe, expect, test } from '@jest/globals';
import { historyOf } from './history.ts';
import { run } from './run.ts';
import { surveyCrashes } from './scripted/crash-points.ts';
import { NEAR_MISSES } from './scripted/near-misses.ts';

/** Replay one with `npm run simulate -- --replay SEED`. */
const SEEDS = Array.from({ length: 12 }, (_, index) => index + 1);

describe('under random edits and faults', () => {
  test.each(SEEDS)('history %i breaks no invariant', async (seed) => {
    expect((await run(historyOf(seed))).violation).toBeUndefined();
  });

  test('a seed replays line for line', async () => {
    const tell = async () => {
      const lines: string[] = [];
      await run(historyOf(6), (line) => lines.push(line));
      return lines;
    };
    const first = await tell();
    expect(first.length).toBeGreaterThan(20);
    expect(await tell()).toEqual(first);
  });
});

test.each(Object.entries(NEAR_MISSES))('no invariant breaks when %s', async (_, history) => {
  expect((await run(history)).violation).toBeUndefined();
});

// crashes.long.test.ts crashes around the reads too, and during an update and a deletion.
test('a creation survives a crash before or after any write', async () => {
  const { points, failed } = await surveyCrashes('create', { onlyWrites: true });
  expect(failed).toEqual([]);
  expect(points).toBeGreaterThan(30);
});
