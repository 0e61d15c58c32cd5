// AWS's word on health beats berth's guess.
import { describe, expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { healthOf } from '../../demo/world/aws/elb-targets.ts';
import { launchPod, serviceManifest } from '../../demo/world/fixtures.ts';
import { nodeAnswers, type Proxy } from '../../demo/world/node-ports.ts';
import { Fixture } from './fixture.ts';

const LOCAL = { externalTrafficPolicy: 'Local' };
const [TCP, UDP] = [
  { name: 'tcp', port: 81 },
  { name: 'udp', port: 80, protocol: 'UDP' },
];

async function withOnePod(proxy: Proxy) {
  const world = await Fixture.withSlowChecks();
  world.cloud.answers = (...check) => nodeAnswers(world, proxy, ...check);
  launchPod(world, { name: 'a', labels: { app: 'web' } });
  const healthy = () =>
    world
      .group()
      .targets.filter((each) => healthOf(world.cloud, world.group(), each, world.nlb()).State === 'healthy')
      .length;
  return { world, healthy };
}

describe('a default check that no target passes', () => {
  test.each([
    ['traffic-port', {}],
    ['10250', { ports: [UDP] }],
  ])('gives way to TCP on %s without kube-proxy', async (port, spec) => {
    const { world, healthy } = await withOnePod('ebpf');
    await world.create('web', spec);
    await world.clock.advance(2 * MINUTE);
    world.expectServing();
    expect([world.group().healthCheck, healthy()]).toMatchObject([{ protocol: 'TCP', port }, 3]);
    expect(world.nodeRules()).not.toContain('tcp 0-65535');
    await world.expectSettled();

    const calls = await world.callsDuring(() => world.annotate('web', { 'healthcheck-interval': '20' }));
    expect(calls.flatMap(({ input }) => input.HealthCheckPort ?? [])).toEqual([port]);
  });

  test('does not come back because ELB still shows the earlier tag', async () => {
    const { world } = await withOnePod('ebpf');
    world.cluster.apply(serviceManifest('web'));
    const tag = () => world.cloud.targetGroups.all()[0]?.tags['berth/health-default'];
    await world.clock.until(() => !!tag()?.includes('failing-since'), 2 * MINUTE);
    const stale = { ...world.group().tags };
    await world.clock.advance(2 * MINUTE);
    world.group().tags = stale;
    await world.annotate('web', { 'berth/retry': 'now' });
    expect(world.cloud.writes.filter(({ action }) => action === 'ModifyTargetGroup')).toHaveLength(1);
  });

  test("does not give way to a UDP port's traffic port, which would hide the outage for good", async () => {
    const { world, healthy } = await withOnePod('kube-proxy');
    await world.create('web', { ports: [UDP] });
    const { answers } = world.cloud;
    world.cloud.answers = () => false;
    await world.clock.advance(4 * MINUTE);
    world.expectCondition('Waiting', 'see that the nodes are running');
    world.cloud.answers = answers;
    await world.clock.advance(MINUTE);
    world.expectServing();
    expect(healthy()).toBe(3);
  });

  test('gives way with the Local policy too, to one that only nodes with a pod pass', async () => {
    const { world, healthy } = await withOnePod('ebpf');
    world.cloud.answers = (id, port, check) =>
      check.protocol === 'TCP' && nodeAnswers(world, 'ebpf', id, port, check);
    await world.create('web', LOCAL);
    await world.clock.advance(2 * MINUTE);
    expect([world.cluster.condition('web').reason, healthy()]).toEqual(['Serving', 1]);
  });

  test('stays if the targets recover in time, and a check that the user chose always stays', async () => {
    const { world } = await withOnePod('ebpf');
    world.cluster.apply(serviceManifest('web'));
    world.cluster.apply(serviceManifest('api', {}, { 'healthcheck-port': '10256' }));
    await world.clock.until(
      () => world.cluster.condition('web')?.message.includes('no healthy target.'),
      2 * MINUTE,
    );
    await world.clock.advance(20 * SECOND);
    world.cloud.answers = (_id, _port, { protocol }) => protocol === 'HTTP';
    await world.clock.advance(6 * MINUTE);
    expect(world.cloud.writes.map(({ action }) => action)).not.toContain('ModifyTargetGroup');
    expect(world.group().tags['berth/health-default']).toMatch(/^node:\w+$/);
  });
});

test("Cilium's Ingress, whose one endpoint is on no node, is Serving with the Local policy", async () => {
  const { world } = await withOnePod('ebpf');
  world.cluster.put('endpointslices', {
    metadata: { name: 'web', namespace: 'default', labels: { 'kubernetes.io/service-name': 'web' } },
    addressType: 'IPv4',
    ports: [{ port: 9999 }],
    endpoints: [{ addresses: ['192.192.192.192'], conditions: { ready: true } }],
  });
  await world.create('web', { ...LOCAL, selector: undefined });
  expect([world.cluster.condition('web').reason, world.warnings('web')]).toEqual(['Serving', []]);
});

describe('with the Local policy', () => {
  test.each([
    [{ 'healthcheck-protocol': 'TCP' }, {}],
    [{ 'healthcheck-protocol': 'TCP' }, { ports: [UDP, TCP] }],
    [{ 'healthcheck-protocol': 'HTTPS' }, {}],
    [{ 'healthcheck-success-codes': '200-599' }, {}],
    [{ 'healthcheck-protocol': 'HTTP', 'healthcheck-success-codes': '200,503' }, {}],
  ])('%j passes only on the node with the pod', async (annotations, spec) => {
    const { world, healthy } = await withOnePod('kube-proxy');
    await world.create('web', { ...LOCAL, ...spec }, annotations);
    expect(healthy()).toBe(1);
  });

  test.each([
    [{ 'healthcheck-port': '10256' }, {}],
    [{ 'healthcheck-port': '10250', 'healthcheck-protocol': 'TCP' }, {}],
    [{ 'healthcheck-port': '10256', 'healthcheck-protocol': 'TCP' }, { ports: [UDP] }],
  ])('%j is obeyed, with a Warning that every node passes', async (annotations, spec) => {
    const { world, healthy } = await withOnePod('kube-proxy');
    await world.create('web', { ...LOCAL, ...spec }, annotations);
    expect([healthy(), world.warnings('web')]).toEqual([
      3,
      [expect.stringContaining('cannot tell which nodes')],
    ]);
  });

  test.each([
    ['healthcheck-protocol', 'TCP'],
    ['healthcheck-success-codes', '200-599'],
  ])('%s: %s is refused if there is only UDP, and the working check stays', async (name, value) => {
    const { world, healthy } = await withOnePod('kube-proxy');
    await world.create('web', { ...LOCAL, ports: [UDP] });
    await world.annotate('web', { [name]: value });
    world.expectCondition('Invalid', `${name} gives a check that cannot tell which nodes have a pod`);
    expect(healthy()).toBe(1);
    await world.expectSettled();
    await world.annotate('web', { [name]: undefined });
    world.expectServing();
  });

  test('a Service with only UDP keeps such a check if it has it already, with a Warning', async () => {
    const { world } = await withOnePod('kube-proxy');
    const spec = { ...LOCAL, ports: [UDP], healthCheckNodePort: 32000 };
    await world.create('web', spec, { 'healthcheck-protocol': 'TCP', 'healthcheck-port': '32000' });
    await world.annotate('web', { 'healthcheck-port': undefined });
    world.expectServing();
    expect(world.cluster.condition('web').message).toContain('cannot tell which nodes');
  });
});
