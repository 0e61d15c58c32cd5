import assert from 'node:assert/strict';
import { MINUTE } from '../../shared/core/clock.ts';
import { Moves } from '../move/fixture.ts';
import { byAction, type Figure } from './figures.ts';

/** Counts the calls of the command and of the controllers, until the source's target group has drained and gone. */
async function countMove(across: boolean): Promise<Figure> {
  const world = await Moves.open({ across });
  const calls: { action: string }[] = [];
  // A health poll reads only target health. The sweeps would run without the move too.
  world.cloud.intercept((call, proceed) => {
    if (/^(ec2|elb)$/.test(call.service) && call.action !== 'DescribeTargetHealth') calls.push(call);
    return proceed();
  });
  await world.clock.advance(10 * MINUTE);
  const idle = calls.splice(0).length;
  const began = world.clock.now();
  await world.move();
  await world.clock.advance(began + 10 * MINUTE - world.clock.now());
  assert.deepEqual(
    [world.shares(), world.resourcesOf('old'), world.incidents],
    [{ new: 100 }, [0, 0, 0], []],
  );
  return {
    name: `one port, ${across ? 'to another cluster' : 'within a cluster'}`,
    value: calls.length - idle,
    atMost: 149,
    note: `without health reads, and less the ${idle} calls of ten idle minutes`,
    detail: byAction(calls),
  };
}

export async function moveFigures(): Promise<Figure[]> {
  return [await countMove(false), await countMove(true)];
}
