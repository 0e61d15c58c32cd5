import { describe, expect, test } from '@jest/globals';
import { range } from 'es-toolkit';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { Failure } from '../../shared/core/failure.ts';
import { localHandlers } from '../../shared/controller/in-process/handlers.ts';
import { follow } from '../../shared/controller/watch/follow.ts';
import { SERVICES } from '../../shared/kube/api.ts';
import { refusal, respond } from '../../demo/world/cluster.ts';
import { launchPod, serviceManifest } from '../../demo/world/fixtures.ts';
import type { World } from '../../demo/world/world.ts';
import { Fixture, IP_TARGETS, PATROL } from '../reconcile/fixture.ts';
import { listening } from '../route/listening.ts';

describe('watch', () => {
  test("publishes nothing for heartbeats, for others' Services, or for berth's own writes", async () => {
    const { world, types } = await listening();
    expect(types()).toEqual(['Sweep Requested']);
    await world.create('web');
    expect(types()).toEqual(['Service Changed']);
    launchPod(world, { name: 'first', labels: { app: 'web' } });
    await world.settle();
    expect(types()).toEqual(['Endpoints Changed']);

    world.cluster.editNode(world.cluster.nodes()[0]!.metadata.name, (node) => {
      node.status.conditions = [{ type: 'Ready', status: 'True', lastHeartbeatTime: '2030-01-01T00:00:00Z' }];
      node.metadata.labels!.unselected = 'label';
    });
    await world.annotate('web', { 'example.com/note': 'hello' });
    await world.create('other', { loadBalancerClass: 'example.com/other' }, IP_TARGETS);
    launchPod(world, { name: 'a', labels: { app: 'web' } });
    launchPod(world, { name: 'b', labels: { app: 'other' } });
    await world.settle();
    expect(types()).toEqual([]);

    await world.remove('web');
    expect(types()).toEqual(['Service Changed']);
  });

  test('after a relist it publishes what it missed, and asks for a sweep', async () => {
    const { world, types } = await listening();
    await world.clock.advance(MINUTE);
    types();
    world.cluster.closeWatches();
    world.cluster.apply(serviceManifest('web'));
    await world.clock.advance(10 * SECOND);
    expect(types().sort()).toEqual(['Service Changed', 'Sweep Requested']);
  });

  test('the patrol leaves the processor to a relist, but not for long', async () => {
    const world = await Fixture.open();
    for (const index of range(30)) world.cluster.apply(serviceManifest(`web-${index}`));
    await world.clock.advance(11 * MINUTE);
    world.cluster.intercept(async ({ path }, proceed) => {
      if (path.includes('nodes?limit=100')) await world.clock.sleep(2 * MINUTE);
      return proceed();
    });
    world.cluster.closeWatches();
    await world.clock.advance(3 * SECOND);
    const readsIn = async (ms) => {
      const before = world.cloud.calls.length;
      await world.clock.advance(ms);
      return world.cloud.calls.slice(before).filter(({ caller }) => caller === PATROL).length;
    };
    expect(await readsIn(15 * SECOND)).toBe(0);
    expect(await readsIn(80 * SECOND)).toBeGreaterThanOrEqual(30);
  });

  test('a relist compares only the objects that have changed', async () => {
    const world = new Fixture();
    for (const name of ['same', 'edited']) world.cluster.apply(serviceManifest(name));
    const compared = [];
    const tracker = {
      known: new Map(),
      idOf: ({ name }) => name,
      keep: (service) => service,
      compare: (_, after) => void compared.push(after.name),
    };
    const stop = new AbortController();
    const run = {
      ...world.runtime,
      ctx: { clock: world.clock, random: () => 0, deadline: Infinity, signal: stop.signal },
      publish() {},
      listing: new Set(),
    };
    const following = follow(run, { kind: SERVICES, trackers: [tracker], onListed() {} });
    await world.clock.advance(MINUTE);
    world.cluster.closeWatches();
    world.cluster.apply(serviceManifest('edited', {}, IP_TARGETS));
    await world.clock.advance(10 * SECOND);
    stop.abort();
    await following;
    expect(compared).toEqual(['edited']);
  });

  test('a watch that hangs after an etcd restore is covered by the next run', async () => {
    const world = await Fixture.open();
    world.cluster.restore(world.cluster.snapshot());
    world.cluster.apply(serviceManifest('web'));
    await world.clock.advance(6 * MINUTE);
    world.expectServing();
  });

  test('once the EKS cluster is gone a run ends at once, asks Kubernetes nothing and logs nothing', async () => {
    const { world, types } = await listening({ eks: true });
    await world.stop();
    world.cloud.eksClusters.clear();
    types();
    const [logs, requests] = [world.logs.length, world.cluster.requests.length];
    world.metrics.length = 0;
    await world.start();
    await world.clock.advance(5 * SECOND);
    expect(world.metrics).toContainEqual({ name: 'WatchAlive', value: 1 });
    await world.clock.advance(11 * MINUTE);
    expect([types(), world.cluster.requests.slice(requests)]).toEqual([[], []]);
    expect(world.logs.slice(logs).filter(({ level }) => level !== 'debug')).toEqual([]);
  });

  test('a run that never reads the cluster fails, and records no sign of life', async () => {
    const world = new Fixture();
    world.cluster.outage(403);
    await world.start();
    await world.clock.advance(6 * MINUTE);
    expect(world.metrics.filter(({ name }) => name === 'WatchAlive')).toEqual([]);
    expect(world.logs).toContainEqual(
      expect.objectContaining({ level: 'error', message: expect.stringMatching(/watch failed.*berth rbac/) }),
    );
  });
});

describe('a run of watch that cannot do its job', () => {
  const signsOfLife = ({ metrics }: World) => metrics.filter(({ name }) => name === 'WatchAlive');
  const errors = ({ logs }: World) =>
    logs.flatMap(({ level, message }) => (level === 'error' ? message : []));
  const lists = ({ cluster }: World) =>
    cluster.requests.filter(({ path, status }) => path.includes('limit=100') && status !== 404);
  const expired = JSON.stringify({
    type: 'ERROR',
    object: { code: 410, message: 'too old resource version' },
  });

  test.each([
    ['refused', /./, () => refusal(403), /403/],
    ['refused for nodes alone', /nodes/, () => refusal(403), /403/],
    ['closed at once', /./, () => respond(200, ''), /ended within/],
    ['expired at once', /./, () => respond(200, `${expired}\n`), /ended within/],
  ])(
    'because watches are %s backs off, fails, and records no sign of life',
    async (_, kinds, answer, why) => {
      const { world, types } = await listening();
      await world.stop();
      world.cluster.intercept(async ({ path }, proceed) =>
        path.includes('watch=true') && kinds.test(path) ? answer() : proceed(),
      );
      types();
      world.metrics.length = world.cluster.requests.length = 0;
      await world.start();
      await world.clock.advance(290 * SECOND);
      expect(lists(world).length).toBeLessThanOrEqual(3 * 14);
      expect(types()).toEqual(['Sweep Requested']);

      await world.clock.advance(MINUTE);
      expect(signsOfLife(world)).toEqual([]);
      expect(errors(world)).toEqual([expect.stringMatching(why)]);
    },
  );

  test('because PutEvents is denied backs off, fails, and records no sign of life', async () => {
    let calls = 0;
    const publish = async () => {
      calls++;
      throw new Failure('blocked', 'AccessDenied');
    };
    const world = await Fixture.open({
      handlers: (runtime, ports) => localHandlers(runtime, { ...ports, bus: { publish } }),
    });
    await world.clock.advance(290 * SECOND);
    expect(calls).toBeLessThanOrEqual(15);
    await world.clock.advance(MINUTE);
    expect(signsOfLife(world)).toEqual([]);
    expect(errors(world)).toEqual([expect.stringContaining('AccessDenied')]);
  });

  test('for a few seconds still records a sign of life', async () => {
    const world = await Fixture.open();
    await world.clock.advance(MINUTE);
    world.cluster.outage(503);
    await world.clock.advance(5 * SECOND);
    world.cluster.recover();
    await world.clock.advance(5 * MINUTE);
    expect([signsOfLife(world).length, errors(world)]).toEqual([1, []]);
  });

  test('lists no sooner than Retry-After says', async () => {
    const world = new Fixture();
    world.cluster.intercept(async ({ path }, proceed) =>
      path.includes('watch=true') ? { ...refusal(429), retryAfter: '50' } : proceed(),
    );
    await world.start();
    await world.clock.advance(45 * SECOND);
    expect(lists(world)).toHaveLength(3);
  });
});
