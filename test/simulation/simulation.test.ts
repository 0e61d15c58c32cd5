import { describe, expect, test } from '@jest/globals';
import { crashEverywhere } from './crash-points.ts';
import { historyOf } from './history.ts';
import { NEAR_MISSES } from './near-misses.ts';
import { run } from './run.ts';

/** Replay one with `npm run simulate -- --replay SEED`. */
const SEEDS = Array.from({ length: 12 }, (_, index) => index + 1);

describe('under random edits and faults', () => {
  test.each(SEEDS)('history %i breaks no invariant', async (seed) => {
    expect((await run(historyOf(seed))).violation).toBeUndefined();
  });

  test('a seed replays line for line', async () => {
    const tell = async () => {
      const lines: string[] = [];
      await run(historyOf(6), { narrate: (line) => lines.push(line) });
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

test.each(['create', 'update', 'delete'] as const)(
  '%s survives a crash before or after any call',
  async (scenario) => {
    const outcomes = [];
    for await (const { point, violation, faults } of crashEverywhere(scenario)) {
      outcomes.push({ point, violation, crashes: Object.keys(faults).length });
    }
    expect(outcomes.length).toBeGreaterThan(40);
    expect(outcomes.filter(({ violation, crashes }) => violation ?? crashes !== 1)).toEqual([]);
  },
  600_000,
);
