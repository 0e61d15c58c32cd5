import { expect, test } from '@jest/globals';
import { surveyCrashes } from './scripted/crash-points.ts';

test.each(['create', 'update', 'delete'] as const)(
  '%s survives a crash before or after any call',
  async (scenario) => {
    const { points, failed } = await surveyCrashes(scenario);
    expect(failed).toEqual([]);
    expect(points).toBeGreaterThan(40);
  },
  600_000,
);
