import { afterEach, describe, expect, test } from '@jest/globals';
import { range } from 'es-toolkit';
import { launchNode, serviceManifest } from '../../demo/world/fixtures.ts';
import { applyAll } from '../../demo/world/gateways.ts';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { METRIC } from '../../shared/core/deployment.ts';
import { readObserved } from '../../shared/kube/conditions.ts';
import { TAG } from '../../shared/model/tags.ts';
import { GatewayWorld, reasons } from './fixture.ts';
import { backend, CERTIFICATE, gateway, listener, route } from './manifests.ts';

const POLICY = 'ELBSecurityPolicy-TLS13-1-2-2021-06';
const TLS = { 'ssl-cert': CERTIFICATE, 'ssl-negotiation-policy': POLICY };

let world: GatewayWorld;
afterEach(() => world.stop());

const groupOf = (port: number) =>
  world.cloud.targetGroups.find(({ tags }) => tags[TAG.port]?.startsWith(`${port} `) ?? false)!;

async function callsOf(act: () => unknown) {
  const before = world.cloud.calls.length;
  await act();
  return world.cloud.calls.slice(before);
}

describe('the ports that have not changed', () => {
  async function serve() {
    world = await GatewayWorld.open({ nodes: 2 });
    for (const name of ['blue', 'green']) world.addBackend(name);
    world.cloud.addCertificate(CERTIFICATE);
    await world.apply(
      gateway([listener(80), listener(443, 'TLS')], TLS),
      route('web', 80, { blue: 1 }),
      route('tls', 443, { green: 1 }),
    );
    // No sweep comes in the next four minutes.
    await world.clock.advance(5 * MINUTE + 30 * SECOND - (world.clock.now() % (5 * MINUTE)));
    return world.cloud.listeners.find(({ port }) => port === 443)!;
  }
  const edit = () => world.apply(route('web', 80, { blue: 1, green: 0 }));

  test('have neither their tags nor their certificates read', async () => {
    const { id } = await serve();
    const calls = (await callsOf(edit)).filter(({ action }) => action !== 'DescribeTargetHealth');
    const inputs = JSON.stringify(calls.map(({ input }) => input));
    expect([groupOf(80).id, groupOf(443).id, id].map((arn) => inputs.includes(arn))).toEqual([
      true,
      false,
      false,
    ]);
  });

  test.each([
    ["is put right if it is still berth's", false, POLICY],
    ['is left if its tags say otherwise', true, 'ELBSecurityPolicy-2016-08'],
  ])('a listener that was changed by hand %s', async (_, isForeign, sslPolicy) => {
    const tls = await serve();
    Object.assign(tls, { sslPolicy: 'ELBSecurityPolicy-2016-08' }, isForeign && { tags: {} });
    await world.apply(route('web', 80, { green: 1 }));
    expect([world.cloud.listeners.get(tls.id), world.shares(80)]).toMatchObject([
      { sslPolicy },
      { green: 100 },
    ]);
    expect(world.ofRoute('default/tls')['berth/Ready']).toBe(isForeign ? 'False Invalid' : 'True Serving');
  });

  test('lose a mark along with the NLB', async () => {
    await serve();
    const marked = () => [...world.cloud.loadBalancers.all(), ...world.cloud.targetGroups.all()];
    for (const each of marked()) each.tags = { ...each.tags, [TAG.retained]: 'released' };
    await edit();
    expect(marked().filter(({ tags }) => TAG.retained in tags)).toEqual([]);
  });

  test('are patrolled while another port waits for its first checks, and count as down', async () => {
    await serve();
    world.cloud.timing.targetInitialMs = 9 * MINUTE;
    applyAll(
      world,
      gateway([listener(80), listener(81), listener(443, 'TLS')], TLS),
      route('new', 81, { green: 1 }),
    );
    await world.clock.advance(10 * SECOND);
    expect(world.ofRoute('default/new')['berth/Ready']).toBe('False TargetsPending');
    world.cloud.health.set(world.cloud.targetsOf(groupOf(80).id)[0]!.replace(/:.*/, ''), 'unhealthy');
    await world.clock.advance(MINUTE);
    expect(world.ofRoute('default/web')['berth/Ready']).toBe('False NoHealthyTarget');

    await world.clock.advance(16 * MINUTE);
    const latest = (metric: string) => world.metrics.findLast(({ name }) => name === metric)?.value;
    expect([METRIC.servicesDown, METRIC.unreadyServices].map(latest)).toEqual([1, 1]);
  });
});

test('Gateways take turns after a change of nodes, and follow their selectors', async () => {
  world = await GatewayWorld.open({ nodes: 0 });
  const labels = { pool: 'edge' };
  launchNode(world, { labels });
  world.addBackend(
    'blue',
    { 'nlb-target-type': 'instance', 'target-node-labels': 'pool=edge' },
    { type: 'NodePort' },
  );
  const [names, ports] = [['a', 'b', 'c'], range(1, 9)];
  const edge = gateway(ports.map((port) => listener(port)));
  await world.apply(
    ...names.flatMap((name) => [
      { ...edge, metadata: { ...edge.metadata, name } },
      route(name, { name }, { blue: 1 }),
    ]),
  );
  const holding = (id: string) =>
    world.cloud.targetGroups.all().filter((each) => world.cloud.targetsOf(each.id).join().includes(id));

  const { name, instanceId } = launchNode(world, { labels });
  const calls = await callsOf(() => world.clock.advance(30 * SECOND));
  const times = calls.filter(({ action }) => action === 'RegisterTargets').map(({ time }) => time);
  expect([holding(instanceId).length, times.length]).toEqual([24, 24]);
  expect(times.at(-1)! - times[0]!).toBeGreaterThanOrEqual(3 * SECOND);

  await world.settle();
  world.cluster.editNode(name, ({ metadata }) => (metadata.labels!.pool = 'other'));
  await world.clock.advance(MINUTE);
  expect(holding(instanceId)).toEqual([]);
});

test('more new Gateways than ELB creates at once wait in line with the Services', async () => {
  world = await GatewayWorld.open({ nodes: 2 });
  world.cloud.throttling = true;
  world.addBackend('blue');
  const [names, edge] = [range(20).map((index) => `app-${index}`), gateway([listener(80)])];
  for (const name of names) {
    applyAll(world, { ...edge, metadata: { ...edge.metadata, name } }, route(name, { name }, { blue: 1 }));
    world.cluster.apply(serviceManifest(name));
  }
  await world.clock.advance(50 * SECOND);
  const states = () =>
    names.map((name) => reasons(world.cluster.store.get('gateways', `default/${name}`)!.status.conditions));
  expect(states()).toContainEqual(
    expect.objectContaining({ Accepted: 'True Accepted', 'berth/Ready': 'False Waiting' }),
  );

  const calls = await callsOf(() => world.clock.advance(3 * MINUTE));
  expect(states().filter((each) => each['berth/Ready'] !== 'True Serving')).toEqual([]);
  expect(world.cloud.loadBalancers.all()).toHaveLength(40);
  expect(calls.filter(({ action, error }) => error && action === 'CreateLoadBalancer')).toEqual([]);
});

test('every target group of the largest Gateway is patrolled', async () => {
  world = await GatewayWorld.open({ nodes: 2 });
  const [ports, backends] = [range(1, 51), range(5).map((index) => `${'long-'.repeat(11)}${index}`)];
  for (const name of backends) world.addBackend(name);
  const weights = Object.fromEntries(backends.map((name) => [name, 1]));
  await world.apply(
    gateway(ports.map((port) => listener(port))),
    ...ports.map((port) => route(`r${port}`, port, weights)),
  );
  const recorded = () => Object.keys(readObserved(world.edge.status.conditions).vitals!.targetGroups);
  expect(recorded()).toHaveLength(250);

  // The record also names the backends that are leaving, and must still fit in its condition.
  applyAll(world, backend('no-pods'));
  await world.apply(...ports.map((port) => route(`r${port}`, port, { 'no-pods': 1 })));
  expect(readObserved(world.edge.status.conditions).record!.leaving).toHaveLength(250);
  expect(world.logs.filter(({ message }) => message.startsWith('Could not report'))).toEqual([]);
});
