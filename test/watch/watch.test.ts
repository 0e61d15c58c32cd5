import { describe, expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { launchPod, serviceManifest } from '../fake/fixtures.ts';
import { Fixture, IP_TARGETS } from '../reconcile/fixture.ts';
import { listening } from '../route/listening.ts';

describe('watch', () => {
  test("publishes nothing for heartbeats, for others' Services, or for berth's own writes", async () => {
    const { world, types } = await listening();
    expect(types()).toEqual(['Sweep Requested']);
    await world.create('web');
    expect(types()).toEqual(['Service Changed']);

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
    types();
    world.cluster.closeWatches();
    world.cluster.apply(serviceManifest('web'));
    await world.clock.advance(10 * SECOND);
    expect(types().sort()).toEqual(['Service Changed', 'Sweep Requested']);
  });

  test('a watch that hangs after an etcd restore is covered by the next run', async () => {
    const world = await Fixture.open();
    world.cluster.restore(world.cluster.snapshot());
    world.cluster.apply(serviceManifest('web'));
    await world.clock.advance(6 * MINUTE);
    world.expectServing();
  });

  test('once the EKS cluster is gone it makes one call a run and logs nothing', async () => {
    const { world, types } = await listening({ eks: true });
    await world.stop();
    world.cloud.eksClusters.clear();
    types();
    const [logs, requests] = [world.logs.length, world.cluster.requests.length];
    await world.start();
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
