import { describe, expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../shared/clock.ts';
import { localHandlers } from '../../shared/local/handlers.ts';
import { hintWithin } from '../../shared/messages.ts';
import type { BerthEvent } from '../../shared/model/events.ts';
import { serviceManifest, launchPod } from '../fake/fixtures.ts';
import { leftovers } from '../fake/trace.ts';
import type { WorldOptions } from '../fake/world.ts';
import { IP_TARGETS, Scene } from '../service/scene.ts';

const changed = (detail: object) => ({
  'detail-type': 'Service Changed',
  detail: { cluster: 'prod', namespace: 'default', name: 'web', ...detail },
});

/** A berth whose `watch` publishes to a list instead of the bus, or to both. */
async function listening({ deaf = false, ...options }: WorldOptions & { deaf?: boolean } = {}) {
  const published: BerthEvent[] = [];
  const scene = await Scene.open({
    ...options,
    handlers: (runtime, ports) =>
      localHandlers(runtime, {
        ...ports,
        bus: {
          async publish(events, budget) {
            published.push(...events);
            if (!deaf) await ports.bus.publish(events, budget);
          },
        },
      }),
  });
  return { scene, types: () => published.splice(0).map((event) => event['detail-type']) };
}

describe('watch', () => {
  test("publishes nothing for heartbeats, for others' Services, or for berth's own writes", async () => {
    const { scene, types } = await listening();
    expect(types()).toEqual(['Sweep Requested']);
    await scene.create('web');
    expect(types()).toEqual(['Service Changed']);

    scene.cluster.editNode(scene.cluster.nodes()[0]!.metadata.name, (node) => {
      node.status.conditions = [{ type: 'Ready', status: 'True', lastHeartbeatTime: '2030-01-01T00:00:00Z' }];
      node.metadata.labels!.unselected = 'label';
    });
    await scene.annotate('web', { 'example.com/note': 'hello' });
    await scene.create('other', { loadBalancerClass: 'example.com/other' }, IP_TARGETS);
    launchPod(scene, { name: 'a', labels: { app: 'web' } });
    launchPod(scene, { name: 'b', labels: { app: 'other' } });
    await scene.settle();
    expect(types()).toEqual([]);

    await scene.remove('web');
    expect(types()).toEqual(['Service Changed']);
  });

  test('after a relist it publishes what it missed, and asks for a sweep', async () => {
    const { scene, types } = await listening();
    types();
    scene.cluster.closeWatches();
    scene.cluster.apply(serviceManifest('web'));
    await scene.clock.advance(10 * SECOND);
    expect(types().sort()).toEqual(['Service Changed', 'Sweep Requested']);
  });

  test('a watch that hangs after an etcd restore is covered by the next run', async () => {
    const scene = await Scene.open();
    scene.cluster.restore(scene.cluster.snapshot());
    scene.cluster.apply(serviceManifest('web'));
    await scene.clock.advance(6 * MINUTE);
    scene.expectServing();
  });

  test('once the EKS cluster is gone it makes one call a run and logs nothing', async () => {
    const { scene, types } = await listening({ eks: true });
    await scene.stop();
    scene.cloud.eksClusters.clear();
    types();
    const [logs, requests] = [scene.logs.length, scene.cluster.requests.length];
    await scene.start();
    await scene.clock.advance(11 * MINUTE);
    expect([types(), scene.cluster.requests.slice(requests)]).toEqual([[], []]);
    expect(scene.logs.slice(logs).filter(({ level }) => level !== 'debug')).toEqual([]);
  });

  test('a run that never reads the cluster fails, and records no sign of life', async () => {
    const scene = new Scene();
    scene.cluster.outage(403);
    await scene.start();
    await scene.clock.advance(6 * MINUTE);
    expect(scene.metrics.filter(({ name }) => name === 'WatchAlive')).toEqual([]);
    expect(scene.logs).toContainEqual(
      expect.objectContaining({ level: 'error', message: expect.stringMatching(/watch failed.*berth rbac/) }),
    );
  });
});

describe('the public event', () => {
  test('lets another producer prompt a pass, each time for a new version', async () => {
    const { scene } = await listening({ deaf: true });
    for (const port of [80, 81]) {
      const { metadata } = scene.cluster.apply(serviceManifest('web', { ports: [{ port }] }));
      scene.stack!.deliver(changed({ uid: metadata.uid, resourceVersion: metadata.resourceVersion }));
      await scene.settle();
      scene.expectServing();
    }
  });

  test('when forged, changes nothing', async () => {
    const scene = await Scene.open();
    await scene.create('web');
    const calls = await scene.callsDuring(async () => {
      scene.stack!.deliver(
        changed({ uid: 'another', resourceVersion: '1', deleted: true, spec: { type: 'ClusterIP' } }),
      );
      scene.stack!.deliver(changed({ name: 'absent' }));
      await scene.settle();
    });
    expect(calls.filter(({ write }) => write)).toEqual([]);
  });

  test('cannot bring about the second sighting of an orphan', async () => {
    const { scene } = await listening({ deaf: true, settings: { graceSeconds: 1 } });
    scene.cluster.apply(serviceManifest('web'));
    for (const act of [() => {}, () => scene.cluster.forceDelete('web'), () => {}]) {
      act();
      scene.stack!.deliver(changed({ swept: true }));
      await scene.clock.advance(MINUTE);
    }
    expect(scene.nlb().tags).toHaveProperty('berth/orphaned-at');
    await scene.sweep();
    expect(leftovers(scene.cloud)).toEqual([]);
  });

  test.each([
    [changed({ cluster: 'staging' }), /is for the cluster "staging"/],
    [changed({ name: '../../secrets' }), /detail.name: must be a Kubernetes name/],
    [changed({ padding: 'x'.repeat(100_000) }), /longer than/],
    [{ 'detail-type': 'Service Changed', detail: null }, /detail/],
    [{ 'detail-type': 'Something Else', detail: {} }, /detail-type/],
  ])('number %# is refused with its reason', async (event, reason) => {
    const scene = await Scene.open();
    const calls = await scene.callsDuring(async () => {
      scene.stack!.deliver(event);
      await scene.settle();
    });
    expect(calls).toEqual([]);
    expect(scene.logs.filter(({ level }) => level === 'warn')).toMatchObject([
      { message: expect.stringMatching(reason) },
    ]);
  });
});

describe('queued messages', () => {
  const hint = { v: 1, service: 'default/web', scope: 'full', correlationId: 'c' } as const;
  const junk = [
    '',
    '{',
    'null',
    '{"v":2}',
    JSON.stringify({ ...hint, service: 'a/../b' }),
    'x'.repeat(200_000),
  ];

  test('in the first format are still understood, beside junk that blocks nothing', async () => {
    const { scene } = await listening({ deaf: true });
    for (const name of ['web', 'delayed']) scene.cluster.apply(serviceManifest(name));
    const first = '{"v":1,"service":"default/web","scope":"full","correlationId":"c","at":1}';
    const second =
      '{"v":1,"type":"hint","cause":"due 1","hint":{"v":1,"service":"default/delayed","scope":"full","correlationId":"c","retry":{"attempt":1,"since":1e15}}}';
    await scene.stack!.work.send([...junk, first].map((body) => ({ body, groupId: 'default/web' })));
    await scene.stack!.delay.send([...junk, second].map((body) => ({ body })));
    await scene.settle();

    scene.expectServing('web');
    scene.expectServing('delayed');
    expect(scene.logs.filter(({ message }) => message.startsWith('Refused'))).toHaveLength(2 * junk.length);
  });

  test('two chains of retries for one key meet in one slot', () => {
    const causeAt = (now: number) => JSON.parse(hintWithin(hint, 30, now).body).cause;
    const causes = new Set(Array.from({ length: 30 }, (_, second) => causeAt(1e12 + second * SECOND)));
    expect(causes.size).toBeLessThanOrEqual(2);
    expect(causeAt(1e12 + MINUTE)).not.toBe(causeAt(1e12));
  });

  test('a hint is delivered again if its retry could not be queued', async () => {
    let failures = 2;
    const scene = await Scene.open({
      handlers: (runtime, ports) =>
        localHandlers(runtime, {
          ...ports,
          delay: {
            send: (messages, budget) =>
              messages.length > 0 && failures-- > 0
                ? Promise.reject(new Error('no SQS'))
                : ports.delay.send(messages, budget),
          },
        }),
    });
    scene.cluster.apply(serviceManifest('web'));
    await scene.clock.advance(MINUTE);
    scene.expectServing();
  });

  test('a pass stops its calls at the deadline, and the next one goes on', async () => {
    const scene = await Scene.open();
    scene.cloud.latencyMs = 2 * SECOND;
    await scene.create('web', {
      ports: Array.from({ length: 20 }, (_, index) => ({ name: `p${index}`, port: 100 + index })),
    });
    scene.expectServing();
    expect(scene.cloud.targetGroups.size).toBe(20);
  });
});
