import assert from 'node:assert/strict';
import { SECOND } from '../../shared/core/clock.ts';
import { SWEEP_EVERY_SECONDS, WATCH_EVERY_SECONDS } from '../../shared/core/deployment.ts';
import { EPOCH } from '../../demo/world/clock.ts';
import { byAction, type Figure } from './figures.ts';
import { worldServing } from './lambda-world.ts';

/** The bucket that all of ELB's actions share. */
const ELB_CALLS_A_SECOND = 10;

/** One period of the schedules: the health patrol, a sweep for each run of `watch`, and the scheduled sweep. */
export async function quietSweeps(count: number): Promise<Figure[]> {
  const world = await worldServing(count);
  const { cloud, clock } = world;
  cloud.throttling = true;
  // The period begins and ends just before a sweep does, so that it cuts none in two.
  await clock.advance(
    2 * WATCH_EVERY_SECONDS * SECOND - ((clock.now() - EPOCH) % (WATCH_EVERY_SECONDS * SECOND)) - SECOND,
  );
  const [first, firstLog] = [cloud.calls.length, world.logs.length];
  await clock.advance(SWEEP_EVERY_SECONDS * SECOND);
  const all = cloud.calls.slice(first);
  const errors = world.logs.slice(firstLog).filter(({ level }) => level === 'error');
  await world.stop();
  assert.deepEqual(byAction(all.filter(({ write }) => write)), '', 'a quiet sweep wrote');

  const calls = all.filter(({ service }) => service === 'elb');
  const inFull = new Set(
    calls.filter(({ action }) => action === 'DescribeListeners').map(({ input }) => input.LoadBalancerArn),
  );
  // A run of `watch` ends in the middle of a call now and then.
  const throttled = calls.filter(({ error }) => error && error !== 'AbortError').length;
  const label = `${count.toLocaleString('en-US')} Services`;
  return [
    {
      name: `${label}: share of ELB's rate limit`,
      value: (100 * calls.length) / (ELB_CALLS_A_SECOND * SWEEP_EVERY_SECONDS),
      unit: '%',
      atMost: 15,
      note: `in 15 min: ${calls.length} calls, ${inFull.size} Services read in full`,
      detail: byAction(calls),
    },

    { name: `${label}: throttled calls and failed sweeps`, value: throttled + errors.length, atMost: 0 },
  ];
}

export async function sweepFigures(): Promise<Figure[]> {
  const figures: Figure[] = [];
  for (const count of [20, 50, 200, 2000]) figures.push(...(await quietSweeps(count)));
  return figures;
}
