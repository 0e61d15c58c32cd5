import { describe, expect, test } from '@jest/globals';
import { MINUTE } from '../../shared/core/clock.ts';
import { METRIC } from '../../shared/core/deployment.ts';
import { accessDenied, awsError } from '../../demo/world/aws/errors.ts';
import { addService, admit } from '../../demo/world/other-controllers.ts';
import { leftovers } from '../../demo/world/trace.ts';
import type { World } from '../../demo/world/world.ts';
import { remove, served, terminateInstances } from '../sweep/fixture.ts';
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

describe('the last Event of a Service says', () => {
  test.each([
    [{}, 'Removed'],
    [{ 'berth/deletion-policy': 'retain' }, 'Retained'],
  ])('with %j: %s', async (annotations, reason) => {
    const world = await Fixture.open();
    await world.create('web', {}, annotations);
    await world.remove('web');
    expect(world.cluster.events('web').at(-1)).toMatchObject({ type: 'Normal', reason });
  });

  test('Retained too, if the NLB was tagged so by hand', async () => {
    const world = await Fixture.open();
    await world.create('web');
    world.cloud.elb.AddTags({
      ResourceArns: [world.nlb().id],
      Tags: [{ Key: 'berth/retained', Value: 'true' }],
    });
    await world.remove('web');
    expect([world.cluster.events('web').at(-1)?.reason, world.targets().length]).toEqual(['Retained', 3]);
  });
});

test.each<[string, (world: Fixture) => unknown, string, RegExp]>([
  [
    'its interfaces linger',
    ({ cloud }) => (cloud.timing.interfacesLingerMs = 5 * MINUTE),
    'Waiting',
    /^Waiting for AWS to release the network interfaces of security group/,
  ],
  [
    'an endpoint service uses it',
    (world) => world.cloud.endpointServices.add(world.nlb().id),
    'Waiting',
    /^Waiting to delete load balancer .*endpoint service/,
  ],
  [
    'its target group is in use',
    ({ cloud }) => cloud.fail('DeleteTargetGroup', awsError('ResourceInUseException'), { times: Infinity }),
    'Waiting',
    /^Waiting to delete target group/,
  ],
  [
    "somebody's rule cites its group",
    (world) => admit(world, world.ownGroup().id, 'tcp', [5432]),
    'Waiting',
    /^Waiting to delete security group .*tcp 5432/,
  ],
  [
    'berth may not delete it',
    ({ cloud }) =>
      cloud.fail('DeleteLoadBalancer', accessDenied('elb', 'DeleteLoadBalancer'), { times: Infinity }),
    'Blocked',
    /AccessDenied/,
  ],
])('a Service keeps its finalizer, and says why, while %s', async (_, arrange, reason, message) => {
  const world = await Fixture.open();
  await world.create('web');
  arrange(world);
  world.cluster.delete('web');
  await world.clock.advance(MINUTE / 4);
  world.expectCondition(reason, message);
});

test('the backend group goes with the last Service, with no sweep, and no sooner', async () => {
  const world = await Fixture.open();
  for (const name of ['web', 'api']) await world.create(name);
  await world.remove('web');
  world.expectServing('api');
  await world.remove('api');
  expect(leftovers(world.cloud)).toEqual([]);
  expect(world.logs.filter(({ level }) => level === 'warn')).toEqual([]);
});

test('a Service that is deleted loses its NLB without a look at its targets or a second one at its tags', async () => {
  const world = await Fixture.open();
  await world.create('web');
  const calls = (await world.callsDuring(() => world.remove('web'))).map(({ action }) => action);
  expect(calls.filter((action) => /DescribeTa(gs|rgetHealth)/.test(action))).toEqual(['DescribeTags']);
});

test("a stack with another class leaves a Service's NLB and finalizer", async () => {
  const world = await served(['web']);
  world.runtime.settings.loadBalancerClass = 'other/nlb';
  await world.start();

  expect([world.cloud.loadBalancers.size, world.cluster.service('web')?.metadata.finalizers?.length]).toEqual(
    [1, 1],
  );
});

test("a deleted cluster's NLB and backend group go when the grace period ends, with no further sweep", async () => {
  const world = await served(['web'], { eks: true });
  terminateInstances(world);
  world.cloud.eksClusters.delete('prod');
  world.launch({ schedules: false });
  await world.sweep();
  await world.clock.advance(9 * MINUTE);
  expect(world.cloud.loadBalancers.size).toBe(1);
  await world.clock.advance(2 * MINUTE);
  expect(leftovers(world.cloud)).toEqual([]);
});
