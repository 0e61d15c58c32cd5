import { describe, expect, test } from '@jest/globals';
import { MINUTE } from '../../shared/core/clock.ts';
import { METRIC } from '../../shared/core/deployment.ts';
import { serverError } from '../../demo/world/aws/errors.ts';
import { serviceManifest } from '../../demo/world/fixtures.ts';
import * as peers from '../../demo/world/other-controllers.ts';
import { leftovers } from '../../demo/world/trace.ts';
import { AT_ONCE, carrying, invoke, lastMetric, newWorld, served } from './fixture.ts';

const names = (count: number) => Array.from({ length: count }, (_, index) => `web-${index}`);

/** berth runs, and every Service has just vanished. */
async function lost(count: number) {
  const world = await (await served(names(count))).start();
  const hostnames = names(count).map((name) => world.cluster.hostname(name));
  for (const name of names(count)) world.cluster.forceDelete(name);
  return { world, hostnames };
}

test.each([
  ['30 Services, one every 30 s, after an hour under the brake', 30, 60, 0.5],
  ['30 Services, one every 30 s, at once', 30, 0, 0.5],
  ['5 Services, too few for the brake, one every 8 minutes', 5, 0, 8],
])('a restore keeps every DNS name: %s', async (_, count, firstAfter, every) => {
  const { world, hostnames } = await lost(count);
  await world.clock.advance(firstAfter * MINUTE);
  for (const name of names(count)) {
    await world.clock.advance(every * MINUTE);
    world.cluster.apply(serviceManifest(name));
  }
  await world.settle();
  expect(names(count).map((name) => world.cluster.hostname(name))).toEqual(hostnames);
  expect(carrying(world, 'berth/orphaned-at')).toEqual([]);
});

test('what is not restored goes a grace period after the last Service that is', async () => {
  const { world } = await lost(2);
  await world.clock.advance(8 * MINUTE);
  world.cluster.apply(serviceManifest('web-0'));
  await world.clock.advance(9 * MINUTE);
  expect(world.cloud.loadBalancers.size).toBe(2);
  await world.clock.advance(7 * MINUTE);
  expect(world.cloud.loadBalancers.size).toBe(1);
});

test('a new Service, which has no older load balancer, puts nothing off', async () => {
  const { world } = await lost(1);
  await world.clock.advance(9 * MINUTE);
  world.cluster.apply(serviceManifest('new'));
  await world.clock.advance(7 * MINUTE);
  expect(leftovers(world.cloud, { 'berth/service': 'default/web-0' })).toEqual([]);
});

describe('the brake', () => {
  async function braked() {
    const world = await served(['a', 'b'], { settings: { includeForeign: true, maxDeletions: 2 } });
    for (const name of ['a', 'b']) world.cluster.forceDelete(name);
    peers.providerNlb(world, 'c');
    await world.start();
    await world.clock.advance(60 * MINUTE);
    return world;
  }

  test('stops the grace period, which starts anew when the brake comes off', async () => {
    const world = await braked();
    const writes = world.cloud.writes.length;
    await world.clock.advance(20 * MINUTE);
    expect(world.cloud.writes).toHaveLength(writes);

    world.runtime.settings.maxDeletions = 3;
    await world.clock.advance(10 * MINUTE);
    expect(world.cloud.loadBalancers.size).toBe(3);
    await world.clock.advance(11 * MINUTE);
    expect(world.cloud.loadBalancers.size).toBe(0);
  });

  test('does not count Services that are being deleted in the ordinary way', async () => {
    const world = await served(['a', 'b'], { settings: { maxDeletions: 1 } });
    for (const name of ['a', 'b']) world.cluster.delete(name);
    await world.sweep();
    expect(lastMetric(world, METRIC.brakeEngaged)).toBe(0);
    expect(leftovers(world.cloud)).toEqual([]);
  });

  test('counts an orphan that could not be checked', async () => {
    const world = await braked();
    const { id } = world.cloud.loadBalancers.all()[0]!;
    world.cloud.intercept((call, proceed) =>
      call.input.LoadBalancerArn === id ? Promise.reject(serverError()) : proceed(),
    );
    await world.clock.advance(40 * MINUTE);
    expect(world.cloud.loadBalancers.size).toBe(3);
  });

  test('counts again between the rounds of one sweep, with what that has deleted', async () => {
    const world = newWorld({ settings: { ...AT_ONCE, mode: 'sweeper', maxDeletions: 2 } });
    peers.providerClassic(world, 'a');
    const stop = world.cloud.intercept((call, proceed) => {
      if (call.action === 'DeleteLoadBalancer') {
        stop();
        for (const name of ['b', 'c']) peers.providerClassic(world, name);
      }
      return proceed();
    });
    await invoke(world);
    expect(world.cloud.classicLoadBalancers.size).toBe(2);
  });
});
