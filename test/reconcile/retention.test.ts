import { describe, expect, test } from '@jest/globals';
import { toPairs } from '../../shared/aws/pairs.ts';
import { MINUTE } from '../../shared/core/clock.ts';
import { controllerTags } from '../../demo/world/other-controllers.ts';
import { addStranger } from '../../demo/world/owners.ts';
import { Fixture } from './fixture.ts';

describe.each([
  ['a retain policy', { 'berth/deletion-policy': 'Retain' }],
  ['deletion protection', { attributes: 'deletion_protection.enabled=true' }],
])('with %s', (_, annotations) => {
  test('the NLB outlives its Service without targets, and the successor has its DNS name', async () => {
    const world = await Fixture.open();
    await world.create('web', {}, annotations);
    const hostname = world.cluster.hostname('web');
    await world.remove('web');
    await world.clock.advance(40 * MINUTE);
    expect(world.cluster.service('web')).toBeUndefined();
    expect(world.nlb().tags).toHaveProperty('berth/retained');
    expect(world.targets()).toEqual([]);

    await world.create('web', {}, annotations);
    world.expectServing();
    expect(world.cluster.hostname('web')).toBe(hostname);
    expect(world.nlb().tags).not.toHaveProperty('berth/retained');
    expect(world.cloud.targetGroups.size).toBe(1);
  });

  test('targets that a stale read hid are deregistered by the next sweep', async () => {
    const world = await Fixture.open();
    await world.create('web', {}, annotations);
    const fresh = world.cloud.intercept(async ({ action }, proceed) =>
      action === 'DescribeTargetHealth' ? {} : proceed(),
    );
    await world.remove('web');
    expect(world.targets()).toHaveLength(3);
    fresh();
    await world.sweep();
    expect(world.targets()).toEqual([]);
  });

  test('a forced deletion retains it too', async () => {
    const world = await Fixture.open();
    await world.create('web', {}, annotations);
    world.cluster.forceDelete('web');
    await world.clock.advance(40 * MINUTE);
    expect(world.nlb().tags).toHaveProperty('berth/retained');
    expect(world.targets()).toEqual([]);
  });
});

test('deletion protection is never switched off, and a Warning says so', async () => {
  const world = await Fixture.open();
  await world.create('web', {}, { attributes: 'deletion_protection.enabled=true' });
  for (const attributes of ['deletion_protection.enabled=false', undefined]) {
    await world.annotate('web', { attributes });
    expect(world.nlb().attributes['deletion_protection.enabled']).toBe('true');
  }
  expect(world.warnings('web')).toEqual([expect.stringMatching(/never switches it off/)]);
  await world.clock.advance(20 * MINUTE);
  expect(world.cluster.condition('web').message).toMatch(/never switches it off/);
});

test('a policy that cannot be read retains', async () => {
  const world = await Fixture.open();
  await world.create('web');
  await world.annotate('web', { 'berth/deletion-policy': 'retian' });
  await world.remove('web');
  expect(world.nlb().tags).toHaveProperty('berth/retained');
});

describe('a retained NLB that gets new targets is left alone', () => {
  async function retained() {
    const world = await Fixture.open();
    await world.create('web', {}, { 'berth/deletion-policy': 'retain' });
    const fill = (ids = world.runningInstances()) =>
      world.cloud.elb.RegisterTargets({
        TargetGroupArn: world.group().id,
        Targets: ids.map((Id) => ({ Id })),
      });
    return { world, fill };
  }

  test("if it has another controller's tags, even by a new Service of berth's", async () => {
    const { world, fill } = await retained();
    await world.remove('web');
    world.cloud.elb.AddTags({
      ResourceArns: [world.nlb().id],
      Tags: toPairs(controllerTags('web', 'LoadBalancer')),
    });
    fill();
    await world.expectSettled();
    const calls = await world.callsDuring(() => world.create('web'));
    expect(calls.filter(({ write }) => write)).toEqual([]);
    world.expectCondition('Blocked', /another controller's tags/);
  });

  test('if its Service lives on with node ports', async () => {
    const { world, fill } = await retained();
    world.cluster.changeType('web', 'NodePort');
    await world.settle();
    expect(world.targets()).toEqual([]);
    fill();
    await world.expectSettled();
  });

  test("if they are not the cluster's", async () => {
    const { world, fill } = await retained();
    await world.remove('web');
    fill([world.cloud.addInstance().id]);
    await world.expectSettled();
  });
});

test.each([
  ['every target', undefined, 0],
  ["only the cluster's own targets of a multi-cluster group", 'true', 1],
])('a protected NLB whose Service is deleted loses %s', async (_, shared, left) => {
  const world = await Fixture.open();
  const annotations = { attributes: 'deletion_protection.enabled=true' };
  await world.create('web', {}, { ...annotations, ...(shared && { 'multi-cluster-target-group': shared }) });
  await world.stop();
  addStranger(world, world.group().id);
  world.cluster.delete('web');
  await world.start();
  await world.settle();
  expect(world.targets()).toHaveLength(left);
});
