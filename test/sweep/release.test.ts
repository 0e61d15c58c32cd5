import { expect, test } from '@jest/globals';
import { MINUTE } from '../../shared/core/clock.ts';
import { release } from '../../shared/commands/release.ts';
import { accessDenied } from '../../demo/world/cloud.ts';
import { serves } from '../../demo/world/trace.ts';
import type { World } from '../../demo/world/world.ts';
import { carrying, contents, remove, runtimeOf, served } from './fixture.ts';

const run = (world: World, options = {}, settings = {}) =>
  world.clock.run(release(runtimeOf(world, settings), world.ctx, options));
const results = async (...args: Parameters<typeof run>) =>
  (await run(...args)).services.map(({ result }) => result);
const finalizers = (world: World, name: string) => world.cluster.service(name)?.metadata.finalizers ?? [];

test("the Service goes on serving, without berth's finalizer and condition but with others'", async () => {
  const world = await served(['web']);
  world.cluster.edit('web', (each) => void each.metadata.finalizers!.push('example.com/other'));
  expect(await results(world)).toEqual(['released']);
  expect(finalizers(world, 'web')).toEqual(['example.com/other']);
  expect(world.cluster.condition('web')).toBeUndefined();
  expect(serves(world, 'web')).toBe(true);
  expect(await results(world)).toEqual(['unchanged']);
});

test('afterwards no deletion hangs, and no sweep takes a load balancer down', async () => {
  const world = await served(['before', 'after']);
  const [before, targets] = [
    contents(world),
    world.cloud.targetGroups.all().map(({ id }) => world.cloud.targetsOf(id)),
  ];
  world.cluster.delete('before');
  await run(world);
  world.cluster.delete('after');
  expect(world.cluster.services().filter(({ spec }) => spec.type === 'LoadBalancer')).toEqual([]);
  await remove(world);
  expect(contents(world)).toEqual(before);
  expect(world.cloud.targetGroups.all().map(({ id }) => world.cloud.targetsOf(id))).toEqual(targets);
});

test('a Service whose NLB cannot be tagged keeps its finalizer, and the others are released', async () => {
  const world = await served(['a', 'b']);
  world.cloud.fail('AddTags', accessDenied('elb', 'AddTags'));
  expect(await results(world)).toEqual(['failed', 'released']);
  expect(finalizers(world, 'a')).toEqual(['berth/load-balancer']);
});

test('a dry run changes nothing, and names orphans', async () => {
  const world = await served(['web', 'gone']);
  world.cluster.forceDelete('gone');
  expect(await run(world, { dryRun: true })).toMatchObject({
    services: [{ result: 'planned' }],
    orphans: ['default/gone'],
  });
  expect(carrying(world, 'berth/retained')).toEqual([]);
  expect(finalizers(world, 'web')).toHaveLength(1);
});

test('a wrong cluster name releases nothing', async () => {
  const world = await served(['web']);
  await expect(run(world, {}, { clusterName: 'prd' })).rejects.toThrow(/--cluster-name/);
  expect(finalizers(world, 'web')).toHaveLength(1);
});

test('a berth that is running takes the Service back, with no break in service', async () => {
  const world = await (await served(['web'])).start();
  const hostname = world.cluster.hostname('web');
  expect(await results(world)).toEqual(['released']);
  await world.clock.advance(10 * MINUTE);
  await world.stop();
  expect(carrying(world, 'berth/retained')).toEqual([]);
  expect([serves(world, 'web'), world.cluster.hostname('web')]).toEqual([true, hostname]);
});
