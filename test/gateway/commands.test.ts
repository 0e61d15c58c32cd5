import { Readable } from 'node:stream';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import { serviceManifest } from '../../demo/world/fixtures.ts';
import { deleteObject } from '../../demo/world/gateways.ts';
import { respond } from '../../demo/world/kube/api-server.ts';
import { openSnapshot } from '../../shared/cluster/snapshot.ts';
import { checkGateways } from '../../shared/commands/doctor/gateways.ts';
import { planLive, type PreviewScope } from '../../shared/commands/plan/live.ts';
import { OtherObjects } from '../../shared/commands/plan/manifests/gateways.ts';
import { readManifests } from '../../shared/commands/plan/manifests/read.ts';
import { planOffline } from '../../shared/commands/plan/offline.ts';
import { release } from '../../shared/commands/release.ts';
import { retryServices } from '../../shared/commands/retry.ts';
import { inspectServices, markOf } from '../../shared/commands/status/status.ts';
import { MINUTE } from '../../shared/core/clock.ts';
import { parseSettings } from '../../shared/core/settings.ts';

import type { OwnerName } from '../../shared/model/owner-key.ts';
import { GatewayWorld } from './fixture.ts';
import { backend, gateway, gatewayClass, listener, route } from './manifests.ts';

const EDGE = gateway([listener(80), listener(81)]);
const NAME = { kind: 'Gateway', namespace: 'default', name: 'edge' } as const;

async function read(...objects: object[]) {
  const text = objects.map((each) => stringify(each)).join('---\n');
  const others = new OtherObjects();
  const manifests = await readManifests(['-'], () => Readable.from([Buffer.from(text)]), others);
  return { manifests, others };
}

describe('plan --offline', () => {
  async function check(...objects: object[]) {
    const { manifests, others } = await read(...objects);
    const { services } = planOffline(
      manifests,
      'default',
      parseSettings({ clusterName: 'a', vpcId: 'vpc-00000000' }),
      others.ofGateways,
    );
    return {
      plans: services.filter(({ action }) => action !== 'skip'),
      passedOver: others.without(services).count,
    };
  }

  test('outlines a Gateway, and warns of a backend that is not in the files', async () => {
    const { plans, passedOver } = await check(
      gatewayClass(),
      EDGE,
      backend('a'),
      route('r', 80, { a: 3, b: 1 }),
    );
    const listeners = [
      { backend: 'TCP to pod port 8080 of default/a at weight 3' },
      { backend: 'to nowhere at weight 1' },
    ];
    expect([plans, passedOver]).toMatchObject([
      [{ service: 'Gateway:default/edge', action: 'accept', outline: { listeners }, warnings: [{}] }],
      0,
    ]);
  });

  test.each<Record<string, string>>([
    { name: 'shop' },
    { scheme: 'internet-facing', subnets: 'a', 'eip-allocations': 'edge-a' },
  ])('refuses each Gateway that asks for what another owner does: %j', async (annotations) => {
    const edge = gateway([listener(80)], annotations);
    const twin = { ...edge, metadata: { ...edge.metadata, name: 'twin' } };
    const actions = async (...objects: object[]) =>
      (await check(gatewayClass(), ...objects)).plans.map(({ action }) => action);
    expect(await actions(edge, twin)).toEqual(['accept', 'refuse']);
    expect(await actions(serviceManifest('edge', {}, annotations), edge)).toEqual(['accept', 'refuse']);
  });

  test.each<[string, object]>([
    ['a bad annotation', gateway([listener(80)], { scheme: 'public' })],
    ['an HTTP listener', gateway([listener(80), listener(81, 'HTTP')])],
    ['a port in quotes', gateway([{ ...listener(80), port: '80' }])],
    ['no list of listeners', { ...EDGE, spec: { gatewayClassName: 'nlb', listeners: 80 } }],
  ])("refuses %s, but only if the class is berth's", async (_, bad) => {
    expect((await check(gatewayClass(), bad)).plans).toMatchObject([{ action: 'refuse', errors: [{}] }]);
    expect(await check(gatewayClass('nlb', { controllerName: 'example.com/other' }), bad)).toEqual({
      plans: [],
      passedOver: 1,
    });
  });
});

describe('against a live Gateway', () => {
  let world: GatewayWorld;
  beforeAll(async () => {
    world = await GatewayWorld.open({ nodes: 2 });
    for (const name of ['blue', 'green']) world.addBackend(name);
    await world.apply(EDGE, route('web', 80, { blue: 1 }));
  });
  afterAll(() => world.stop());

  const inspect = (names?: OwnerName[]) =>
    world.clock.run(inspectServices(world.runtime, world.ctx, { names }));
  const plan = async (scope: PreviewScope) =>
    (await world.clock.run(planLive(world.runtime, world.ctx, scope))).services;
  const planOf = async (...objects: object[]) => {
    const { manifests, others } = await read(...objects);
    return plan({ kind: 'manifests', manifests, ofGateways: others.ofGateways, namespace: 'default' });
  };
  async function doctor(allowed = true) {
    const stop = world.cluster.intercept(async ({ path }, proceed) =>
      path.endsWith('accessreviews') ? respond(201, { status: { allowed } }) : proceed(),
    );
    const found = await world.clock.run(openSnapshot(world.runtime, world.ctx, false).then(checkGateways));
    stop();
    return found.map(({ verdict }) => verdict);
  }

  test('status, doctor and plan find nothing wrong', async () => {
    const [report] = await inspect();
    expect([report, markOf(report!)]).toMatchObject([
      { ...NAME, served: true, targets: { healthy: 1, total: 1 } },
      'pass',
    ]);
    expect(await doctor()).toEqual(['pass']);
    expect(await plan({ kind: 'all' })).toMatchObject([
      { service: 'Gateway:default/edge', action: 'none', warnings: [] },
    ]);
  });

  test('doctor names the rights and the CRDs that are missing', async () => {
    expect(await doctor(false)).toEqual(['fail']);
    world.cluster.gatewayApi = ['gatewayclasses', 'gateways', 'tcproutes'];
    expect(await doctor()).toEqual(['warn']);
    world.cluster.gatewayApi = true;
  });

  test("plan shows what a route's manifest or a backend's would change, and writes nothing", async () => {
    const before = world.cloud.writes.length;
    const [added] = await planOf(route('other', 81, { green: 1 }));
    expect(added!.changes.filter(({ action }) => action === 'create').map(({ kind }) => kind)).toEqual([
      'target-group',
      'listener',
    ]);
    expect(await planOf(backend('blue', { 'healthcheck-interval': '30' }))).toMatchObject([
      { action: 'skip' },
      { service: 'Gateway:default/edge', action: 'change' },
    ]);
    expect(await planOf(backend('green'))).toHaveLength(1);
    expect(await planOf(route('data/intruder', 81, { db: 1 }))).toMatchObject([{ action: 'refuse' }]);
    expect(world.cloud.writes).toHaveLength(before);
  });

  test('the condition, status and doctor all warn of a backend without pods', async () => {
    const views = async () => [
      world.edge.status.conditions
        .find(({ type }: any) => type === 'berth/Ready')
        .message.includes('no pods'),
      (await inspect([NAME])).map(markOf),
      await doctor(),
    ];
    world.cluster.removePod('blue-1');
    await world.settle();
    expect(await views()).toEqual([true, ['warn'], ['warn']]);
    world.addPod('blue', 1);
    await world.settle();
    expect(await views()).toEqual([false, ['pass'], ['pass']]);
  });

  test('status and doctor only warn of a backend of weight 0 without a ready pod', async () => {
    await world.apply(route('web', 80, { blue: 1, green: 0 }));
    world.cluster.setContainersReady('green-1', false);
    await world.settle();
    expect([(await inspect([NAME])).map(markOf), await doctor()]).toEqual([['warn'], ['warn']]);
    world.cluster.setContainersReady('green-1', true);
    await world.apply(route('web', 80, { blue: 1 }));
  });

  test('status warns of a refused route, and fails a port without a ready pod', async () => {
    await world.apply(route('data/intruder', 81, { db: 1 }));
    expect((await inspect([NAME])).map((each) => [each.served, markOf(each)])).toEqual([[true, 'warn']]);
    world.cluster.setContainersReady('blue-1', false);
    await world.settle();
    expect([await inspect([NAME]), await doctor()]).toMatchObject([[{ served: false }], ['fail']]);
  });

  test('release keeps the NLB as it is, even once the Gateway is deleted', async () => {
    await world.stop();
    const { services } = await world.clock.run(release(world.runtime, world.ctx));
    expect(services).toMatchObject([{ service: 'Gateway:default/edge', result: 'released' }]);
    deleteObject(world, 'Gateway', 'default/edge');
    await world.sweep();
    expect([world.cloud.listeners.size, await inspect([NAME])]).toMatchObject([1, [{ obstacle: 'missing' }]]);
  });
});

test.each<[string, OwnerName[]]>([
  ['by name', [NAME]],
  ['among all that are refused', []],
])('retry has a Blocked Gateway tried again, %s', async (_, names) => {
  const world = await GatewayWorld.open();
  await world.apply(
    gateway([listener(80)], { scheme: 'internet-facing', subnets: 'public-a', 'eip-allocations': 'edge-a' }),
  );
  world.cloud.addElasticIp(undefined, 'edge-a');
  const connector = async () => ({ transport: world.cluster.transportFor('operator') });
  const results = await world.clock.run(
    retryServices({ ...world.runtime, connector }, world.ctx, { names, waitMs: 4 * MINUTE }),
  );
  expect(results).toMatchObject([{ service: 'Gateway:default/edge', before: 'Blocked', outcome: 'Serving' }]);
  await world.stop();
});
