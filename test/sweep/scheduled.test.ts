import { describe, expect, test } from '@jest/globals';
import { MINUTE } from '../../shared/core/clock.ts';
import { METRIC } from '../../shared/core/deployment.ts';
import { sweep } from '../../shared/controller/sweep/sweep.ts';
import { FakeCluster } from '../../demo/world/cluster.ts';
import { serviceManifest } from '../../demo/world/fixtures.ts';
import * as peers from '../../demo/world/other-controllers.ts';
import type { World } from '../../demo/world/world.ts';
import {
  AT_ONCE,
  balancers,
  carrying,
  contents,
  invoke,
  lastMetric,
  newWorld,
  protect,
  remove,
  served,
  terminateInstances,
} from './fixture.ts';

const EMPTY = contents(newWorld());
const SWEEPER = { mode: 'sweeper', includeForeign: true } as const;

async function sweepTwice(world: World) {
  await world.sweep();
  await world.clock.advance(15 * MINUTE);
  await world.sweep();
}

describe('the brake', () => {
  async function stranded(maxDeletions: number) {
    const world = await served(['a', 'b'], { settings: { includeForeign: true, maxDeletions } });
    for (const name of ['a', 'b']) world.cluster.forceDelete(name);
    peers.providerClassic(world, 'c');
    return world;
  }

  test('lets the limit itself through', async () => {
    const world = await stranded(3);
    await sweepTwice(world);
    expect(contents(world)).toEqual(EMPTY);
    expect(lastMetric(world, METRIC.brakeEngaged)).toBe(0);
  });

  test("counts berth's and others' together, deletes none, and says how to go on", async () => {
    const world = await stranded(2);
    const before = contents(world);
    await world.start();
    await world.clock.advance(60 * MINUTE);
    await world.stop();
    expect(contents(world)).toEqual(before);
    expect([METRIC.brakeEngaged, METRIC.orphans].map((name) => lastMetric(world, name))).toEqual([1, 3]);
    expect(world.logs.find(({ level }) => level === 'warn')?.message).toMatch(
      /3 load balancers.*berth sweep --delete/,
    );

    await remove(world, {});
    await world.sweep();
    expect(contents(world)).toEqual(EMPTY);
    expect(lastMetric(world, METRIC.brakeEngaged)).toBe(0);
  });

  test('is not passed in parts by orphans whose grace periods end at different times', async () => {
    const world = newWorld({ settings: { ...SWEEPER, maxDeletions: 2 } });
    for (const name of ['a', 'b', 'c', 'd']) {
      peers.providerClassic(world, name);
      await invoke(world);
      await world.clock.advance(4 * MINUTE);
    }
    expect(balancers(world)).toBe(4);
  });

  test('does not hold up a Service that is deleted in the ordinary way', async () => {
    const world = await (await stranded(0)).start();
    world.cluster.apply(serviceManifest('web'));
    await world.settle();
    world.cluster.delete('web');
    await world.settle();
    await world.stop();
    expect(world.cluster.service('web')).toBeUndefined();
    expect(balancers(world)).toBe(3);
  });

  test('holds for a Service that vanishes while the request to repair its drift is under way', async () => {
    const world = await served(['web'], { settings: { graceSeconds: 0, maxDeletions: 0 } });
    world.cloud.elb.DeleteListener({ ListenerArn: world.cloud.listeners.all()[0]!.id });
    const stop = world.cloud.intercept((call, proceed) => {
      if (world.cluster.requests.at(-1)?.path.includes('/nodes') || call.action === 'DescribeListeners') {
        stop();
        world.cluster.forceDelete('web');
      }
      return proceed();
    });
    await world.sweep();
    expect(world.cluster.service('web')).toBeUndefined();
    expect(balancers(world)).toBe(1);
  });
});

describe('the metric of orphans', () => {
  test('counts every controller, but nothing retained, protected or in use', async () => {
    const world = await served(['own'], {}, { 'berth/deletion-policy': 'retain' });
    world.cluster.forceDelete('own');
    peers.autoModeNlb(world, 'auto');
    peers.providerClassic(world, 'web');
    protect(world, peers.controllerNlb(world, 'safe').arn);
    peers.addService(world, 'live');
    peers.providerNlb(world, 'live');
    await sweepTwice(world);
    await world.sweep();
    expect(lastMetric(world, METRIC.orphans)).toBe(2);
    expect(world.logs.findLast(({ level }) => level === 'info')?.orphans).toHaveLength(2);
  });

  test('is not reported as none when the cluster does not answer', async () => {
    const world = newWorld({ settings: SWEEPER });
    world.cluster.outage(403);
    await expect(invoke(world)).rejects.toThrow(/403/);
    expect(world.metrics).toEqual([]);
  });
});

test('a sweeper that finds nothing wrong is silent, and reads in bulk', async () => {
  const world = newWorld({ settings: SWEEPER });
  for (let index = 0; index < 30; index++) {
    peers.addService(world, `s${index}`);
    [peers.controllerNlb, peers.providerNlb, peers.providerClassic][index % 3]!(world, `s${index}`);
  }
  await invoke(world);
  expect(world.logs.filter(({ level }) => level !== 'debug')).toEqual([]);
  // Four listings, and the tags of 40 ELBv2 resources and 10 Classic load balancers.
  expect(world.cloud.calls).toHaveLength(7);
  expect(world.cluster.requests).toHaveLength(2);
});

test('the sweeper waits for the interfaces of what it deletes, and only reads from the cluster', async () => {
  const world = newWorld({ settings: { ...SWEEPER, ...AT_ONCE } });
  world.cloud.timing.interfacesLingerMs = 2 * MINUTE;
  peers.controllerNlb(world, 'web');
  await invoke(world);
  expect(contents(world)).toEqual(EMPTY);
  expect(world.cluster.requests.filter(({ method }) => method !== 'GET')).toEqual([]);
});

describe('when the EKS cluster is deleted', () => {
  function withPeers() {
    const world = newWorld({ eks: true, settings: { ...SWEEPER, maxDeletions: 1 } });
    for (const name of ['a', 'b', 'c']) peers.addService(world, name);
    peers.controllerNlb(world, 'a');
    peers.providerNlb(world, 'b');
    peers.providerClassic(world, 'c');
    const { arn } = world.cloud.eksClusters.get('prod')!;
    const event = {
      source: 'aws.eks',
      'detail-type': 'EKS Cluster Deletion Succeeded',
      resources: [arn],
      detail: {},
    };
    return { world, arn, event };
  }

  test("berth's own go with no Kubernetes API and no brake, and later sweeps are quiet and cheap", async () => {
    const world = await served(['a', 'b'], { eks: true, settings: { maxDeletions: 1 } });
    terminateInstances(world);
    world.cloud.eksClusters.delete('prod');
    const requests = world.cluster.requests.length;
    await sweepTwice(world);
    expect(contents(world)).toEqual(EMPTY);
    expect(world.cluster.requests).toHaveLength(requests);

    const [calls, logs] = [world.cloud.calls.length, world.logs.length];
    await world.sweep();
    expect(world.cloud.calls.length - calls).toBe(5);
    expect(world.logs.slice(logs).filter(({ level }) => level !== 'debug')).toEqual([]);
  });

  test('a retained NLB, and the backend group that it needs, ask for no more reconciles', async () => {
    const world = await served(['a'], { eks: true }, { 'berth/deletion-policy': 'retain' });
    terminateInstances(world);
    world.cloud.eksClusters.delete('prod');
    await sweepTwice(world);
    const sent: unknown[] = [];
    const work = { send: async (messages: unknown[]) => void sent.push(...messages) };
    await world.clock.run(sweep({ ...world.runtime, work }, 'test', world.ctx));
    expect(sent).toEqual([]);
    expect(balancers(world)).toBe(1);
  });

  test('what an earlier cluster of the same ARN left goes', async () => {
    const world = await served(['a'], { eks: true, settings: { includeForeign: true } });
    peers.providerClassic(world, 'b');
    terminateInstances(world);
    world.cluster = new FakeCluster(world.clock, { seed: 1 });
    await sweepTwice(world);
    expect(contents(world)).toEqual(EMPTY);
  });

  test("others' go ten minutes after a sweep saw the deletion begin", async () => {
    const { world, arn } = withPeers();
    const before = contents(world);
    const began = world.clock.now();
    terminateInstances(world);
    world.cloud.addEksCluster('prod', { status: 'DELETING' });
    await invoke(world);
    expect(contents(world)).toEqual(before);
    expect(world.cloud.classicLoadBalancers.all()[0]?.tags['berth/deleted-cluster']).toBe(arn);

    await world.clock.advance(4 * MINUTE);
    terminateInstances(world);
    world.cloud.eksClusters.delete('prod');
    await invoke(world);
    expect(contents(world)).toEqual(EMPTY);
    expect(Math.round((world.clock.now() - began) / MINUTE)).toBe(10);
  });

  test("others' go after EKS's event alone, but not what came later", async () => {
    const { world, event } = withPeers();
    terminateInstances(world);
    world.cloud.eksClusters.delete('prod');
    await invoke(world, event);
    expect(balancers(world)).toBe(3);
    const { name } = peers.providerClassic(world, 'successor');
    for (let sweeps = 0; sweeps < 3; sweeps++) {
      await world.clock.advance(15 * MINUTE);
      await invoke(world);
    }
    expect(contents(world).filter((line) => !EMPTY.includes(line))).toEqual([
      `classic ${name}`,
      `group k8s-elb-${name}`,
      expect.stringMatching(/^rule -1/),
    ]);
  });

  test('a deletion that drags on deletes nothing, and one that is called off leaves no mark', async () => {
    const { world } = withPeers();
    const before = contents(world);
    world.cloud.addEksCluster('prod', { status: 'DELETING' });
    await invoke(world);
    await world.clock.advance(30 * MINUTE);
    await invoke(world);
    world.cloud.addEksCluster('prod');
    await invoke(world);
    expect(contents(world)).toEqual(before);
    expect([...carrying(world, 'berth/orphaned-at'), ...carrying(world, 'berth/deleted-cluster')]).toEqual(
      [],
    );
  });

  test.each<[string, (arn: string) => object]>([
    ['another cluster', (arn) => ({ resources: [`${arn}-2`] })],
    ['another account', (arn) => ({ resources: [arn.replace(/\d{12}/, '999999999999')] })],
    ['only a name', () => ({ resources: [], detail: { clusterName: 'prod' } })],
    ['another source', () => ({ source: 'berth' })],
    ['a call that may have failed', () => ({ 'detail-type': 'AWS API Call via CloudTrail' })],
  ])('an event of %s is no evidence, and the orphans are only counted', async (_, change) => {
    const { world, arn, event } = withPeers();
    terminateInstances(world);
    world.cloud.eksClusters.delete('prod');
    await invoke(world, { ...event, ...change(arn) });
    expect(world.cloud.writes).toEqual([]);
    expect(lastMetric(world, METRIC.orphans)).toBe(3);
  });

  test('nor is an event that DescribeCluster does not bear out', async () => {
    const { world, event } = withPeers();
    world.cluster.outage('refused');
    await expect(invoke(world, event)).rejects.toThrow(/did not answer/);
    expect(world.cloud.writes).toEqual([]);
  });
});
