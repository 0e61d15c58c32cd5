import { describe, expect, test } from '@jest/globals';
import { MINUTE } from '../../shared/core/clock.ts';
import { METRIC } from '../../shared/core/deployment.ts';
import { accessDenied } from '../fake/aws/errors.ts';
import { addService } from '../fake/other-controllers.ts';
import { leftovers } from '../fake/trace.ts';
import type { World } from '../fake/world.ts';
import { remove, served } from '../sweep/fixture.ts';
import { Fixture } from './fixture.ts';

describe.each<[string, (world: World) => unknown]>([
  ['is force-deleted', (world) => world.cluster.forceDelete('web')],
  ['changes its type', (world) => world.cluster.changeType('web', 'ClusterIP')],
])('a Service that %s and comes back with no class', (_, leave) => {
  async function classless() {
    const world = await served(['web']);
    leave(world);
    addService(world, 'web');
    return world;
  }

  function expectClean(world: World) {
    expect(leftovers(world.cloud)).toEqual([]);
    expect(world.cluster.service('web')!.metadata.finalizers ?? []).toEqual([]);
  }

  test('is counted and cleaned up by the stack', async () => {
    const world = await (await classless()).start();
    expect(world.metrics).toContainEqual({ name: METRIC.orphans, value: 1 });
    await world.clock.advance(20 * MINUTE);
    expectClean(world);
  });

  test('is cleaned up by the command', async () => {
    const world = await classless();
    await remove(world);
    expectClean(world);
  });
});

test("a Service that moves to another controller's class loses its finalizer to the command too", async () => {
  const world = await served(['web']);
  world.cluster.changeType('web', 'ClusterIP');
  world.cluster.changeType('web', 'LoadBalancer', 'service.k8s.aws/nlb');
  await remove(world);
  expect(world.cluster.service('web')!.metadata.finalizers ?? []).toEqual([]);
  expect(world.cloud.loadBalancers.size).toBe(0);
});

test("the condition names the instance that holds the NLB's group", async () => {
  const world = await Fixture.open();
  await world.create('web');
  const { id } = world.cloud.addInstance({ groupIds: [world.ownGroup().id] });
  world.cluster.delete('web');
  await world.clock.advance(MINUTE);
  world.expectCondition('Waiting', new RegExp(`attached to eni-\\w+ \\(${id}\\)`));
});

test("a failure is logged with AWS's request id and its cause", async () => {
  const world = await Fixture.open();
  const denial = Object.assign(accessDenied('elb', 'CreateLoadBalancer'), {
    $metadata: { httpStatusCode: 403, requestId: 'abc-123' },
  });
  world.cloud.fail('CreateLoadBalancer', denial, { times: Infinity });
  await world.create('web');
  expect(world.logs).toContainEqual(
    expect.objectContaining({ level: 'warn', kind: 'blocked', requestId: 'abc-123', cause: denial.name }),
  );
  expect(world.cluster.condition('web', 'berth/Diagnostics')).toMatchObject({ reason: 'CallFailed' });
});

test('a target group is found by its role and backend, whatever its name', async () => {
  const world = await Fixture.open();
  await world.create('web');
  const { id, name } = world.group();
  world.cloud.targetGroups.update(id, { name: name.replace(/.{6}$/, '000000') });
  await world.expectSettled();
  expect(world.group().id).toBe(id);
});
