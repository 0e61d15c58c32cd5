import { moveFigures } from './move.ts';
import { createAtOnce, rollEverything } from './storms.ts';
import { describe, expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { countCalls, growthFigure } from './calls.ts';
import { joinFiftyNodes, joinUnwatched, leaveManyPorts, thousandEvents } from './convergence.ts';
import { catchUp, timesToNotice, timeToSeeAnOutage } from './drift.ts';
import { type Figure, formatFigures, misses } from './figures.ts';
import { worldServing } from './lambda-world.ts';
import { editManyPortsSlowly, rollOutGatedPods } from './large-services.ts';
import { phaseFigures } from './phases.ts';
import { quietSweeps } from './sweeps.ts';

function expectTargetsMet(figures: Figure[]) {
  expect(figures.some(({ atMost }) => atMost !== undefined)).toBe(true);
  expect(formatFigures(figures.filter(misses), { verbose: true })).toBe('');
}

describe('AWS calls', () => {
  test('20 Services stay within the allowance of each phase, and of all together', async () => {
    expectTargetsMet(phaseFigures('warm', await countCalls(20, 'warm'), { withTargets: true }));
  });

  test('functions that remember nothing make the same writes', async () => {
    const writes = async (caches: 'warm' | 'cold') =>
      Object.values(await countCalls(20, caches)).map((calls) =>
        calls.flatMap(({ action, write }) => (write ? [action] : [])).sort(),
      );
    expect(await writes('cold')).toEqual(await writes('warm'));
  });

  test('a Service costs no more among 200 than among 20', async () => {
    expectTargetsMet([growthFigure('warm', await countCalls(20, 'warm'), await countCalls(200, 'warm'))]);
  });
});

describe('sweeps', () => {
  test.each([20, 200])(
    "take 15% of ELB's rate limit at most, together with the health patrol, for %i quiet Services",
    async (count) => {
      expectTargetsMet(await quietSweeps(count));
    },
  );

  test('read every Service in turn while watch is down', async () => {
    const world = await worldServing(180);
    await world.stop();
    const [first, start] = [world.cloud.calls.length, world.clock.now()];
    for (let turn = 1; turn <= 4; turn++) {
      await world.clock.advance(start + turn * 15 * MINUTE - world.clock.now());
      await world.sweep();
    }
    const reads = world.cloud.calls.slice(first).filter(({ action }) => action === 'DescribeListeners');
    expect(new Set(reads.map(({ input }) => input.LoadBalancerArn)).size).toBe(180);
  });

  test('repair every kind of drift among 20 Services at the next turn', async () => {
    const figures = await timesToNotice(20);
    expectTargetsMet(figures.map((figure) => ({ ...figure, atMost: 5.5 })));
  });
});

test('failing health checks are noticed within a minute among 50 target groups', async () => {
  expectTargetsMet(await timeToSeeAnOutage(50, 60));
});

test('a move of one port stays within its allowance of calls', async () => {
  expectTargetsMet(await moveFigures());
});

test('a run of watch catches up on the pods that changed before it began', async () => {
  expectTargetsMet(await catchUp(200));
});

test('an edit to 30 ports makes progress in every invocation, however slow AWS is', async () => {
  expectTargetsMet(await editManyPortsSlowly());
});

test('a rollout of 200 gated pods takes under 500 requests to Kubernetes', async () => {
  expectTargetsMet(await rollOutGatedPods());
});

describe("under AWS's rate limits", () => {
  test('60 Services come up about as fast as NLBs can be created', async () => {
    expectTargetsMet((await createAtOnce(60))[0]);
  });

  test.each([false, true])(
    '200 Services roll, and leave room for edits and for a neighbour (gates: %s)',
    async (gated) => {
      expectTargetsMet(await rollEverything(200, gated));
    },
  );

  test('50 nodes join 300 target groups, and leave room for edits and for a neighbour', async () => {
    expectTargetsMet(await joinFiftyNodes());
  });

  test('a node that joined while nothing watched is registered at the same pace', async () => {
    expectTargetsMet(await joinUnwatched());
  });

  test('a node leaves 500 target groups of 10 Services', async () => {
    expectTargetsMet(await leaveManyPorts());
  });

  test.each([0, SECOND])('1,000 events in %i ms for one Service cost at most 20 reconciles', async (ms) => {
    expectTargetsMet(await thousandEvents(ms));
  });
});
