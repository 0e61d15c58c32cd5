import { afterEach, beforeEach, describe, expect, test } from '@jest/globals';
import { range } from 'es-toolkit';
import { nthAddress } from '../../demo/world/aws/addresses.ts';
import { throttled } from '../../demo/world/cloud.ts';
import { applyAll } from '../../demo/world/gateways.ts';
import { SECOND } from '../../shared/core/clock.ts';
import { GATEWAYS } from '../../shared/kube/gateway-kinds.ts';
import { GatewayWorld } from './fixture.ts';
import { backend, CERTIFICATE, gateway, listener, route } from './manifests.ts';

let world: GatewayWorld;

beforeEach(async () => {
  world = await GatewayWorld.open({ nodes: 2 });
  world.cloud.timing.targetInitialMs = 5 * SECOND;
  world.addBackend('blue');
  world.addBackend('green');
  await world.apply(gateway([listener(80)]), route('web', 80, { blue: 1 }));
});
afterEach(() => world.stop());

test("a route says at once that its pods' first checks have passed, while AWS refuses another port", async () => {
  await world.apply(
    gateway([listener(80), listener(443, 'TLS')], { 'ssl-cert': CERTIFICATE }),
    route('tls', 443, { green: 1 }),
  );
  world.cluster.setContainersReady('blue-1', false);
  await world.settle();
  world.cluster.setContainersReady('blue-1', true);
  await world.clock.advance(15 * SECOND);
  expect(world.ofRoute('default/web')['berth/Ready']).toBe('True Serving');
});

test.each<[string, () => unknown]>([
  ["the other port's targets leave no room", () => (world.cloud.quotas.targetsPerLoadBalancer = 3)],
  [
    'its listener has rules',
    () => {
      const { id, targetGroupArn } = world.cloud.listeners.find(({ port }) => port === 80)!;
      world.cloud.listeners.update(id, { rules: [targetGroupArn!] });
    },
  ],
])('a route cannot change its backend while %s, and holds up no other route', async (_, obstruct) => {
  await world.apply(gateway([80, 81, 82].map((port) => listener(port))), route('quiet', 81, { blue: 1 }));
  world.addPod('green', 2);
  obstruct();
  await world.apply(route('web', 80, { green: 1 }));
  expect(world.ofRoute('default/web')['berth/Ready']).toBe('False Invalid');
  await world.apply(route('new', 82, { blue: 1 }));
  expect([world.shares(80), world.shares(82)]).toEqual([{ blue: 100 }, { blue: 100 }]);
  await world.expectSettled();
});

test('a Gateway leaves three of its eight conditions free, for a move and for other controllers', async () => {
  await world.apply(gateway([listener(80)], { 'berth/retry': 'once', schme: 'internal' }));
  expect(Object.keys(world.ofGateway()).sort()).toEqual([
    'Accepted',
    'Programmed',
    'berth/Diagnostics',
    'berth/Observed',
    'berth/Ready',
  ]);
  await world.apply(gateway([listener(80)], { 'berth/retry': 'once' }));
  expect(GATEWAYS.decode(world.edge)).toMatchObject({
    retried: 'once',
    vitals: { hasServed: true, targetGroups: { [world.cloud.targetGroups.all()[0]!.id]: 'healthy' } },
  });
  await world.expectSettled();
});

test('a port that is in order makes room for a new one, if they exceed the quota together', async () => {
  world.cloud.addInterface({ prefixes: ['10.0.96.0/19'] });
  const addresses = range(299).map((index) => nthAddress('10.0.100.0/23', index));
  world.cluster.put('endpointslices', {
    metadata: { name: 'many', namespace: 'default', labels: { 'kubernetes.io/service-name': 'blue' } },
    addressType: 'IPv4',
    ports: [{ name: 'http', port: 8080 }],
    endpoints: addresses.map((name) => ({ addresses: [name], targetRef: { kind: 'Pod', name } })),
  });
  await world.apply(gateway([listener(80), listener(81)], { 'cross-zone-load-balancing-enabled': 'true' }));
  await world.sweep();
  await world.apply(route('more', 81, { blue: 1 }));
  const counts = world.cloud.targetGroups.all().map(({ id }) => world.cloud.targetsOf(id).length);
  expect([counts, world.cloud.listeners.size, world.ofGateway()['berth/Ready']]).toEqual([
    [250, 250],
    2,
    'True Serving',
  ]);
});

describe('a backend of weight 0 whose pods crash', () => {
  const crash = async () => {
    world.cluster.setContainersReady('green-1', false);
    await world.settle();
  };
  const ready = () =>
    world.cluster.store.get('tcproutes', 'default/web')!.status.parents[0].conditions.at(-1);

  test('is a warning until they recover, because no connection is lost', async () => {
    await world.apply(route('web', 80, { blue: 1, green: 0 }));
    await crash();
    expect([ready(), world.ofGateway()]).toMatchObject([
      { status: 'True', message: expect.stringContaining('default/green') },
      { 'berth/Ready': 'True Serving', 'berth/Diagnostics': 'True ZeroWeightDown' },
    ]);
    await world.expectSettled();

    world.cluster.setContainersReady('green-1', true);
    await world.settle();
    expect(ready()).toMatchObject({ status: 'True', message: '' });
  });

  test('is an outage while it still serves, for want of a healthy successor', async () => {
    await world.apply(backend('idle'), route('web', 80, { green: 1 }));
    await world.apply(route('web', 80, { idle: 1, green: 0 }));
    world.cloud.health.set(world.cluster.pod('green-1')!.status.podIP, 'unhealthy');
    await world.clock.advance(90 * SECOND);
    expect(ready()).toMatchObject({ status: 'False', reason: 'NoHealthyTarget' });
  });
});

test('a failed reconcile keeps an address that was published after it read the Gateway', async () => {
  const { addresses } = world.edge.status;
  const publish = (value: unknown) =>
    world.cluster.put('gateways', { ...world.edge, status: { ...world.edge.status, addresses: value } });
  publish([]);
  world.cloud.intercept(async () => {
    if (world.edge.status.addresses.length === 0) publish(addresses);
    throw throttled('elb');
  });
  applyAll(world, route('web', 80, { green: 1 }));
  const seen = world.cluster.store.changes.length;
  await world.clock.advance(20 * SECOND);
  const written = world.cluster.store.changes.slice(seen).filter(({ object }) => object.kind === 'Gateway');
  expect(written.length).toBeGreaterThan(1);
  expect(written.map(({ object }) => object.status.addresses)).toEqual(written.map(() => addresses));
});

test('a route stops warning of a backend without pods once it has left that backend', async () => {
  await world.apply(
    backend('idle'),
    gateway([listener(80), listener(81)]),
    route('two', 81, { blue: 1, idle: 1 }),
  );
  const status = () => JSON.stringify(world.cluster.store.get('tcproutes', 'default/two')!.status);
  expect(status()).toContain('default/idle');
  await world.apply(route('two', 81, { blue: 1, green: 1 }));
  expect(status()).not.toContain('default/idle');
});
