import { describe, expect, test } from '@jest/globals';
import { MINUTE } from '../../shared/core/clock.ts';
import { sweepOnce } from '../../shared/commands/sweep/sweep.ts';
import { serviceManifest } from '../../demo/world/fixtures.ts';
import * as peers from '../../demo/world/other-controllers.ts';
import { leftovers, serves } from '../../demo/world/trace.ts';
import {
  AT_ONCE,
  carrying,
  contents,
  entryFor,
  look,
  newWorld,
  protect,
  remove,
  runtimeOf,
  served,
} from './fixture.ts';

const EMPTY = contents(newWorld());

describe("berth's own, with no controller running", () => {
  test('a stranded Service is cleaned in one run, down to the node rules', async () => {
    const world = await served(['web'], {}, { 'source-ranges': '10.1.0.0/16' });
    world.cloud.timing.interfacesLingerMs = 4 * MINUTE;
    world.cluster.forceDelete('web');
    expect(await remove(world, { graceSeconds: 0 })).toMatchObject({ blockers: [], error: null });
    expect(contents(world)).toEqual(EMPTY);
  });

  test('a stranded Service goes only at the second observation', async () => {
    const world = await served(['web']);
    world.cluster.forceDelete('web');
    const before = contents(world);
    expect(entryFor(await remove(world, {}), 'web')).toMatchObject({
      action: 'wait',
      due: expect.any(String),
    });
    expect(contents(world)).toEqual(before);
    await world.clock.advance(10 * MINUTE);
    await remove(world, {});
    expect(contents(world)).toEqual(EMPTY);
  });

  test('its mark is cleared if the Service is back', async () => {
    const world = await served(['web']);
    world.cluster.forceDelete('web');
    await remove(world, {});
    expect(carrying(world, 'berth/orphaned-at')).toHaveLength(3);
    world.cluster.apply(serviceManifest('web'));
    await remove(world, {});
    expect(carrying(world, 'berth/orphaned-at')).toEqual([]);
  });

  test('a terminating Service loses its resources and then its finalizer, with no grace period', async () => {
    const world = await served(['web']);
    world.cluster.delete('web');
    await remove(world, {});
    expect(world.cluster.service('web')).toBeUndefined();
    expect(contents(world)).toEqual(EMPTY);
  });

  test('so does a Service whose type has changed', async () => {
    const world = await served(['web']);
    world.cluster.changeType('web', 'ClusterIP');
    await remove(world, {});
    expect(world.cluster.service('web')?.metadata.finalizers ?? []).toEqual([]);
    expect(contents(world)).toEqual(EMPTY);
  });

  test('a half-built Service is swept', async () => {
    const world = await served(['web']);
    world.cloud.elb.DeleteLoadBalancer({ LoadBalancerArn: world.cloud.loadBalancers.all()[0]!.id });
    world.cluster.forceDelete('web');
    await remove(world);
    expect(contents(world)).toEqual(EMPTY);
  });

  test('deleting one Service leaves its neighbour serving', async () => {
    const world = await served(['web', 'live']);
    world.cluster.forceDelete('web');
    await remove(world);
    expect(leftovers(world.cloud, { 'berth/service': 'default/web' })).toEqual([]);
    expect(serves(world, 'live')).toBe(true);
  });

  test.each([{ defaultTags: { team: 'other' } }, { loadBalancerClass: 'other/nlb' }])(
    'live Services are neither repaired nor made, even with %j',
    async (settings) => {
      const world = await served(['web']);
      world.cluster.apply(serviceManifest('new'));
      world.cloud.elb.DeleteListener({ ListenerArn: world.cloud.listeners.all()[0]!.id });
      const [writes, requests] = [world.cloud.writes.length, world.cluster.requests.length];
      await remove(world, { ...AT_ONCE, ...settings });
      expect(world.cloud.writes.slice(writes)).toEqual([]);
      expect(world.cluster.requests.slice(requests).filter(({ method }) => method !== 'GET')).toEqual([]);
    },
  );

  test('an NLB with the retain policy stays, emptied and tagged, and is no failure', async () => {
    const world = await served(['web'], {}, { 'berth/deletion-policy': 'retain' });
    world.cluster.forceDelete('web');
    const report = await remove(world);
    expect(report).toMatchObject({ blockers: [], totals: { orphaned: { resources: 0 } } });
    expect(entryFor(report, 'web')?.verdict).toBe('kept');
    expect(carrying(world, 'berth/retained')).toHaveLength(3);
    expect(world.cloud.targetsOf(world.cloud.targetGroups.all()[0]!.id)).toEqual([]);
  });

  test('a protected NLB is not called an orphan, even before its grace period', async () => {
    const world = await served(['web']);
    protect(world, world.cloud.loadBalancers.all()[0]!.id);
    world.cluster.forceDelete('web');
    const report = await look(world);
    expect(entryFor(report, 'web')).toMatchObject({
      verdict: 'kept',
      evidence: expect.stringContaining('protection'),
    });
    expect(report.totals.orphaned.resources).toBe(0);
  });

  test('looking writes nothing, to AWS or to the cluster', async () => {
    const world = await served(['web', 'api']);
    world.cluster.forceDelete('web');
    world.cluster.delete('api');
    const [writes, requests] = [world.cloud.writes.length, world.cluster.requests.length];
    expect((await look(world, AT_ONCE)).totals.orphaned.loadBalancers).toBe(2);
    expect(world.cloud.writes.slice(writes)).toEqual([]);
    expect(world.cluster.requests.slice(requests).filter(({ method }) => method !== 'GET')).toEqual([]);
  });
});

describe('what is stuck', () => {
  test('an NLB behind an endpoint service stays in working order, with its finalizer, and holds up no other', async () => {
    const world = await served(['api']);
    const before = contents(world);
    world.cloud.endpointServices.add(world.cloud.loadBalancers.all()[0]!.id);
    world.cluster.delete('api');
    peers.providerClassic(world, 'web');
    const began = world.clock.now();
    const { blockers } = await remove(world);
    expect(blockers[0]?.reason).toMatch(/endpoint service/);
    expect(contents(world)).toEqual(before);
    expect(world.cluster.service('api')?.metadata.finalizers).toEqual(['berth/load-balancer']);
    expect(world.clock.now() - began).toBeLessThan(MINUTE);
  });

  test("somebody's own rule that cites a group is named, and left", async () => {
    const world = newWorld();
    const { group } = peers.providerClassic(world, 'web');
    peers.admit(world, group, 'tcp', [5432], 'database');
    const { blockers } = await remove(world);
    expect(blockers).toEqual([
      {
        resource: expect.stringContaining('k8s-elb-'),
        reason: expect.stringContaining(`tcp 5432 from ${group} in ${world.cloud.layout.nodeGroupId}`),
      },
    ]);
    expect(contents(world).filter((line) => line.includes(group))).toEqual([
      expect.stringContaining('tcp 5432'),
    ]);
  });

  test('a group that was given to an instance keeps its rule', async () => {
    const world = newWorld();
    const { group } = peers.providerClassic(world, 'web');
    const { id } = world.cloud.addInstance({ groupIds: [group] });
    expect((await remove(world)).blockers[0]?.reason).toContain(id);
    expect(contents(world)).toContainEqual(expect.stringContaining(`from ${group}`));
  });

  test('interfaces that outlast the timeout are named', async () => {
    const world = newWorld();
    world.cloud.timing.interfacesLingerMs = 60 * MINUTE;
    peers.providerClassic(world, 'web');
    const began = world.clock.now();
    expect((await remove(world)).blockers[0]?.reason).toMatch(/network interfaces/);
    expect(world.clock.now() - began).toBe(10 * MINUTE);
  });
});

test.each([1, 2, 3])(
  'two sweeps at once, with lag and throttling, remove every orphan and nothing else (seed %i)',
  async (seed) => {
    const world = await served(['live'], { seed });
    peers.addService(world, 'kept');
    peers.providerNlb(world, 'kept');
    const before = contents(world);
    await world.start();
    world.cluster.apply(serviceManifest('own'));
    await world.settle();
    await world.stop();
    world.cluster.forceDelete('own');
    for (const make of [peers.controllerNlb, peers.providerNlb, peers.providerClassic]) make(world, 'web');
    await world.clock.advance(MINUTE);
    Object.assign(world.cloud, { latencyMs: 40, throttling: true });
    world.cloud.lag.ec2 = world.cloud.lag.elb = { newMs: 0, staleChance: 0.3, staleMs: 5000 };
    world.cloud.timing.interfacesLingerMs = MINUTE;

    const [runtime, { ctx, clock }] = [runtimeOf(world, AT_ONCE), world];
    const run = async () => sweepOnce(runtime, ctx, () => ({ until: clock.now() + 10 * MINUTE }));
    const results = await clock.run(Promise.all([run(), run()]));
    expect(results.flatMap(({ blockers, failure }) => failure ?? blockers)).toEqual([]);
    expect(contents(world)).toEqual(before);
  },
);
