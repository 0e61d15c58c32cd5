import { laterRequest } from '../../shared/queue/messages.ts';
import { describe, expect, test } from '@jest/globals';
import { refusal } from '../../demo/world/cluster.ts';
import { launchNode, serviceManifest } from '../../demo/world/fixtures.ts';
import { leftovers } from '../../demo/world/trace.ts';
import { localHandlers } from '../../shared/controller/in-process/handlers.ts';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { followUpWithin } from '../../shared/queue/backoff.ts';
import { ownerNamed } from '../../shared/queue/requests.ts';
import { Fixture } from '../reconcile/fixture.ts';
import { listening } from './listening.ts';

const changed = (detail: object) => ({
  'detail-type': 'Service Changed',
  detail: { cluster: 'prod', namespace: 'default', name: 'web', ...detail },
});

describe('the public event', () => {
  test('lets another producer prompt a reconcile, each time for a new version', async () => {
    const { world } = await listening({ deaf: true });
    for (const port of [80, 81]) {
      const { metadata } = world.cluster.apply(serviceManifest('web', { ports: [{ port }] }));
      world.stack!.deliver(changed({ uid: metadata.uid, resourceVersion: metadata.resourceVersion }));
      await world.settle();
      world.expectServing();
    }
  });

  test('when forged, changes nothing', async () => {
    const world = await Fixture.open();
    await world.create('web');
    const calls = await world.callsDuring(async () => {
      world.stack!.deliver(
        changed({ uid: 'another', resourceVersion: '1', deleted: true, spec: { type: 'ClusterIP' } }),
      );
      world.stack!.deliver(changed({ name: 'absent' }));
      await world.settle();
    });
    expect(calls.filter(({ write }) => write)).toEqual([]);
  });

  test('cannot bring about the second observation of an orphan', async () => {
    const { world } = await listening({ deaf: true, settings: { graceSeconds: 1 } });
    world.cluster.apply(serviceManifest('web'));
    for (const act of [() => {}, () => world.cluster.forceDelete('web'), () => {}]) {
      act();
      world.stack!.deliver(changed({ swept: true }));
      await world.clock.advance(MINUTE);
    }
    expect(world.nlb().tags).toHaveProperty('berth/orphaned-at');
    await world.sweep();
    expect(leftovers(world.cloud)).toEqual([]);
  });

  test.each([
    [changed({ cluster: 'staging' }), /is for the cluster "staging"/],
    [changed({ name: '../../secrets' }), /detail.name: must be a Kubernetes name/],
    [changed({ padding: 'x'.repeat(100_000) }), /longer than/],
    [{ 'detail-type': 'Service Changed', detail: null }, /detail/],
    [{ 'detail-type': 'Something Else', detail: {} }, /detail-type/],
  ])('number %# is refused with its reason', async (event, reason) => {
    const world = await Fixture.open();
    const calls = await world.callsDuring(async () => {
      world.stack!.deliver(event);
      await world.settle();
    });
    expect(calls).toEqual([]);
    expect(world.logs.filter(({ level }) => level === 'warn')).toMatchObject([
      { message: expect.stringMatching(reason) },
    ]);
  });
});

describe('queued messages', () => {
  const request = { v: 1, service: 'default/web', scope: 'full', correlationId: 'c' } as const;
  const junk = [
    '',
    '{',
    'null',
    '{"v":2}',
    JSON.stringify({ ...request, service: 'a/../b' }),
    'x'.repeat(200_000),
  ];

  test('in the first format are still understood, beside junk that blocks nothing', async () => {
    const { world } = await listening({ deaf: true });
    for (const name of ['web', 'delayed']) world.cluster.apply(serviceManifest(name));
    const first = '{"v":1,"service":"default/web","scope":"full","correlationId":"c","at":1}';
    const second =
      '{"v":1,"type":"hint","cause":"due 1","hint":{"v":1,"service":"default/delayed","scope":"full","correlationId":"c","retry":{"attempt":1,"since":1e15}}}';
    await world.stack!.work.send([...junk, first].map((body) => ({ body, groupId: 'default/web' })));
    await world.stack!.delay.send([...junk, second].map((body) => ({ body })));
    await world.settle();

    world.expectServing('web');
    world.expectServing('delayed');
    expect(world.logs.filter(({ message }) => message.startsWith('Refused'))).toHaveLength(2 * junk.length);
  });

  test('two chains of retries for one Service meet in one slot', () => {
    const retryAt = (now: number) => followUpWithin(ownerNamed('default/web'), { kind: 'full' }, 30, now);
    const causeAt = (now: number) =>
      JSON.parse(laterRequest({ ...retryAt(now), correlationId: 'c' }, retryAt(now).at, now).body).cause;
    const causes = new Set(Array.from({ length: 30 }, (_, second) => causeAt(1e12 + second * SECOND)));
    expect(causes.size).toBeLessThanOrEqual(2);
    expect(causeAt(1e12 + MINUTE)).not.toBe(causeAt(1e12));
  });

  test('a reconcile request is delivered again if its retry could not be queued', async () => {
    let failures = 2;
    const world = await Fixture.open({
      handlers: (runtime, ports) =>
        localHandlers(runtime, {
          ...ports,
          delay: {
            send: (messages, ctx) =>
              messages.length > 0 && failures-- > 0
                ? Promise.reject(new Error('no SQS'))
                : ports.delay.send(messages, ctx),
          },
        }),
    });
    world.cluster.apply(serviceManifest('web'));
    await world.clock.advance(MINUTE);
    world.expectServing();
  });

  test('eight seconds of overload at the API server delay a new node by seconds', async () => {
    const world = await Fixture.open();
    await world.create('web');
    const end = world.clock.now() + 8 * SECOND;
    world.cluster.intercept(async (_, proceed) => (world.clock.now() < end ? refusal(503) : proceed()));
    launchNode(world);
    await world.clock.advance(20 * SECOND);
    expect(world.cloud.targetsOf(world.cloud.targetGroups.all()[0]!.id)).toHaveLength(4);
  });

  test('a reconcile stops its calls at the deadline, and the next one goes on', async () => {
    const world = await Fixture.open();
    world.cloud.latencyMs = 2 * SECOND;
    await world.create('web', {
      ports: Array.from({ length: 20 }, (_, index) => ({ name: `p${index}`, port: 100 + index })),
    });
    world.expectServing();
    expect(world.cloud.targetGroups.size).toBe(20);
  });
});
