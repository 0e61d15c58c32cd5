import { describe, expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { inspectServices } from '../../shared/commands/status/status.ts';
import { registered } from '../../demo/world/aws/elb-targets.ts';
import { launchNode, launchPod } from '../../demo/world/fixtures.ts';
import { trace } from '../../demo/world/trace.ts';
import { Fixture, IP_TARGETS } from './fixture.ts';

const PORTS = [
  { name: 'http', containerPort: 8080 },
  { name: 'next', containerPort: 9090 },
];
const tcp = { name: 'tcp', port: 80, targetPort: 8080 };
const udp = { ...tcp, name: 'udp', protocol: 'UDP' };
const toPort = (targetPort: number | string) => ({ ports: [{ ...tcp, targetPort }] });
const CERTIFICATE = 'arn:aws:acm:us-east-1:111122223333:certificate/web';
const TLS = { 'ssl-cert': CERTIFICATE };
const IPV6 = { 'ip-address-type': 'dualstack' };
const BOTH_FAMILIES = { ipFamilies: ['IPv4', 'IPv6'] };

type Edit = [annotations: Record<string, string | undefined>, spec?: object];

async function serving([annotations, spec]: Edit = [{}]) {
  const world = await Fixture.withSlowChecks();
  world.cloud.addCertificate(CERTIFICATE);
  const pods = ['a', 'b', 'c'].map((name) =>
    launchPod(world, { name, labels: { app: 'web' }, ports: PORTS, family: 'both' }),
  );
  await world.create('web', { ports: [tcp], ...spec }, annotations as Record<string, string>);
  world.expectServing();
  return { world, pods, old: world.group(), outages: world.outages({ port: 80, protocol: 'TCP' }) };
}

const listenerPorts = ({ cloud }: Fixture) => cloud.listeners.all().map(({ port }) => port);

describe('a target group is replaced only once its successor serves', () => {
  test.each<[string, Edit, Edit]>([
    ['instance to IP targets', [{}], [IP_TARGETS]],
    ['IP to instance targets', [IP_TARGETS], [{ 'nlb-target-type': 'instance' }]],
    ['a new target port', [IP_TARGETS], [{}, toPort(9090)]],
    ['adding UDP', [IP_TARGETS], [{}, { ports: [tcp, udp] }]],
    ['dropping UDP', [IP_TARGETS, { ports: [tcp, udp] }], [{}, { ports: [tcp] }]],
    ['backend TLS', [TLS], [{ 'backend-protocol': 'ssl' }]],
    ['TLS on both sides at once', [{}], [{ ...TLS, 'backend-protocol': 'ssl' }]],
    ['giving up IPv6', [{ ...IP_TARGETS, ...IPV6 }, BOTH_FAMILIES], [{ 'ip-address-type': undefined }]],
    [
      'dropping UDP and source NAT',
      [
        { ...IP_TARGETS, ...IPV6, 'enable-prefix-for-ipv6-source-nat': 'on' },
        { ...BOTH_FAMILIES, ports: [tcp, udp] },
      ],
      [{ 'enable-prefix-for-ipv6-source-nat': undefined }, { ports: [tcp] }],
    ],
  ])('%s', async (_, before, edit) => {
    const { world, old, outages } = await serving(before);
    world.edit('web', ...edit);
    await world.clock.advance(20 * SECOND);
    expect(world.group()).toEqual(old);
    expect(world.cluster.condition('web')).toMatchObject({
      status: 'True',
      message: expect.stringMatching(/Port 80 is moving/),
    });
    expect(trace(world, 'web', { port: 65535 })).toMatchObject({ hop: 'load balancer firewall' });

    await world.settle();
    world.expectServing();
    expect(world.group().id).not.toBe(old.id);
    expect(listenerPorts(world)).toEqual([80]);
    expect([outages, world.warnings('web')]).toEqual([[], []]);
    await world.expectSettled();
  });

  test('the old group keeps its targets for the deregistration delay, and then goes with no sweep', async () => {
    const { world, old } = await serving([
      { 'target-group-attributes': 'deregistration_delay.timeout_seconds=100' },
    ]);
    world.edit('web', IP_TARGETS);
    await world.clock.until(() => world.group().id !== old.id, MINUTE);
    await world.clock.advance(98 * SECOND);
    expect(world.cloud.targetsOf(old.id)).toEqual(world.runningInstances());
    await world.clock.advance(5 * SECOND);
    expect(world.cloud.targetGroups.get(old.id)).toBeUndefined();
  });

  test('the listener waits for every zone that the old group serves', async () => {
    const { world, pods, old } = await serving();
    world.cloud.health.set(pods[2]!.address, 'unhealthy');
    world.edit('web', IP_TARGETS);
    await world.clock.advance(MINUTE);
    expect(world.group().id).toBe(old.id);
    expect(world.warnings('web')).toEqual([expect.stringMatching(/no healthy target in us-east-1c/)]);
    world.cloud.health.clear();
    await world.settle();
    expect(world.group().targetType).toBe('ip');
  });

  test('the listener waits if a new zone brings the old group to life', async () => {
    const world = await Fixture.withSlowChecks();
    const [a, , c] = world.cloud.layout.privateSubnets;
    const { address } = launchPod(world, {
      name: 'a',
      labels: { app: 'web' },
      nodeName: world.cluster.nodes()[2]!.metadata.name,
    });
    await world.create('web', {}, { ...IP_TARGETS, subnets: a! });
    const old = world.group();
    expect(world.cloud.targetsOf(old.id)).toEqual([address]);
    world.edit('web', { 'nlb-target-type': 'instance', subnets: `${a},${c}` });
    await world.clock.advance(10 * SECOND);
    expect(world.group().id).toBe(old.id);
    await world.clock.advance(MINUTE);
    expect(world.group().targetType).toBe('instance');
  });

  test('a new node port moves the listener at once, since the old one is dead', async () => {
    const { world } = await serving();
    world.edit('web', {}, { ports: [{ ...tcp, nodePort: 31999 }] });
    await world.clock.advance(2 * SECOND);
    expect([world.group().port, listenerPorts(world)]).toEqual([31999, [80]]);
    world.expectCondition('Waiting', /yet to pass their first health checks/);
  });

  test('a UDP port that fails every check moves once its new targets have been checked', async () => {
    const world = await Fixture.withSlowChecks();
    launchPod(world, { name: 'a', labels: { app: 'web' } });
    world.cloud.answers = () => false;
    await world.create('web', { ports: [udp] }, IP_TARGETS);
    world.edit('web', {}, { ports: [{ ...udp, targetPort: 9090 }] });
    await world.clock.advance(25 * SECOND);
    expect(world.group().port).toBe(8080);
    await world.settle();
    expect(world.group().port).toBe(9090);
  });

  test.each([
    [8080, 'http', 8080],
    ['http', 8080, 8080],
    ['http', 'next', 9090],
  ])('the target port %j becomes %j within its group', async (from, to, port) => {
    const { world, old, outages } = await serving([IP_TARGETS, toPort(from)]);
    const calls = await world.callsDuring(() => world.annotate('web', {}, toPort(to)));
    expect([world.group().id, outages]).toEqual([old.id, []]);
    expect(registered(world.group()).map((each) => each.port)).toEqual([port, port, port]);
    expect(calls.filter(({ write }) => write)).toHaveLength(port === 8080 ? 0 : 2);
  });
});

describe('a successor that cannot serve', () => {
  test('leaves the old group serving and following its pods, and says why', async () => {
    const { world, old, outages } = await serving([IP_TARGETS]);
    world.cloud.answers = (_, port) => port === 8080;
    world.edit('web', {}, toPort(9090));
    await world.clock.advance(MINUTE);
    const why = /moving to .* AWS says Target.FailedHealthChecks/;
    expect(world.warnings('web')).toEqual([expect.stringMatching(why)]);
    await world.clock.advance(15 * MINUTE);
    world.expectCondition('Blocked', why);

    const { address } = launchPod(world, {
      name: 'd',
      labels: { app: 'web' },
      ports: PORTS,
      gates: ['berth/target-healthy'],
    });
    await world.clock.advance(MINUTE);
    expect(trace(world, 'web')).toMatchObject({
      targetGroup: old.id,
      targets: expect.arrayContaining([address]),
    });
    expect(world.cluster.pod('d')!.status.conditions).toContainEqual({ type: 'Ready', status: 'True' });

    await world.annotate('web', {}, toPort(8080));
    world.expectServing();
    expect([world.cloud.targetGroups.size, listenerPorts(world), outages]).toEqual([1, [80], []]);
  });

  test("gives AWS's reason if its targets are refused", async () => {
    const { world, old } = await serving([IP_TARGETS]);
    for (const id of world.runningInstances()) world.cloud.unsupportedInstances.add(id);
    world.edit('web', { 'nlb-target-type': 'instance' });
    await world.clock.advance(MINUTE);
    expect(trace(world, 'web')).toMatchObject({ ok: true, targetGroup: old.id });
    expect(world.cluster.condition('web').message).toMatch(
      /AWS refuses its targets. InvalidTarget: The following/,
    );
  });

  test('for want of a pod takes over once there is one', async () => {
    const world = await Fixture.withSlowChecks();
    await world.create('web');
    world.edit('web', IP_TARGETS);
    await world.clock.advance(MINUTE);
    expect([world.group().targetType, world.warnings('web')]).toEqual([
      'instance',
      [expect.stringMatching(/no ready pod/)],
    ]);
    const { address } = launchPod(world, { name: 'a', labels: { app: 'web' } });
    await world.settle();
    expect(world.targets()).toEqual([address]);
  });

  test('is Blocked after ten minutes of first checks, and then costs no poll', async () => {
    const { world, pods } = await serving();
    for (const { address } of pods) world.cloud.health.set(address, 'initial');
    world.edit('web', IP_TARGETS);
    await world.clock.advance(20 * MINUTE);
    world.expectCondition('Blocked', /^For over ten minutes: Port 80 is moving/);
    await world.clock.advance(10 * MINUTE);
    expect(world.stack!.delay.messages).toEqual([]);
  });
});

describe('during a move', () => {
  test('only the new group is polled, less and less often', async () => {
    const { world, pods } = await serving();
    for (const { address } of pods) world.cloud.health.set(address, 'initial');
    world.edit('web', IP_TARGETS);
    await world.clock.advance(10 * SECOND);
    const calls = await world.callsDuring(() => world.clock.advance(MINUTE));
    const successor = world.cloud.targetGroups.find(({ targetType }) => targetType === 'ip')!;
    expect(new Set(calls.map(({ action, input }) => `${action} ${input.TargetGroupArn}`))).toEqual(
      new Set([`DescribeTargetHealth ${successor.id}`]),
    );
    expect(calls.length).toBeLessThan(12);
  });

  test('the old group follows the nodes, though the Service now asks for pods', async () => {
    const { world, old } = await serving();
    world.edit('web', IP_TARGETS);
    await world.clock.advance(10 * SECOND);
    const { instanceId } = launchNode(world);
    await world.clock.advance(5 * SECOND);
    expect(world.cloud.targetsOf(old.id)).toContain(instanceId);
  });

  test('a second edit drops the first successor and leaks nothing', async () => {
    const { world, outages } = await serving([IP_TARGETS]);
    world.edit('web', {}, toPort(9090));
    await world.clock.advance(15 * SECOND);
    await world.annotate('web', { 'nlb-target-type': 'instance' }, toPort(8080));
    await world.clock.advance(6 * MINUTE);
    expect([
      world.cloud.targetGroups.all().map(({ targetType }) => targetType),
      listenerPorts(world),
      outages,
    ]).toEqual([['instance'], [80], []]);
  });

  test('status shows both groups', async () => {
    const { world } = await serving();
    world.edit('web', IP_TARGETS);
    await world.clock.advance(10 * SECOND);
    const [report] = await world.clock.run(inspectServices(world.runtime, world.ctx));
    const listener = report!.path.next[0]!.next[0]!;
    expect(listener).toMatchObject({
      verdict: 'warn',
      message: expect.stringMatching(/^Port 80 is moving to target group/),
    });
    expect(listener.next.filter(({ check }) => check === 'targets')).toHaveLength(2);
    expect(report!.checks.find(({ name }) => name === 'drift')!.message).toMatch(/Port 80 is moving/);
  });

  test("the temporary listener avoids the ports that the user's own group admits", async () => {
    const { world } = await serving();
    const id = world.cloud.addNodeGroup('edge');
    const open = (from: number, to: number) => ({ protocol: 'tcp', from, to, peer: '0.0.0.0/0' });
    world.cloud.securityGroups.update(id, { ingress: [open(80, 80), open(1024, 65535)] });
    world.edit('web', {
      ...IP_TARGETS,
      'security-groups': id,
      'manage-backend-security-group-rules': 'true',
    });
    await world.clock.advance(20 * SECOND);
    expect(listenerPorts(world)).toEqual([80, 1023]);
  });
});

describe('with 50 listeners', () => {
  const ports = Array.from({ length: 50 }, (_, index) => ({ ...tcp, name: `p${index}`, port: 80 + index }));

  test('the successor warms up at weight 0', async () => {
    const { world, old, outages } = await serving([IP_TARGETS, { ports }]);
    world.edit('web', {}, { ports: ports.with(0, { ...ports[0]!, targetPort: 9090 }) });
    await world.clock.advance(20 * SECOND);
    expect(world.listener().forward).toEqual([
      { arn: old.id, weight: 1 },
      { arn: expect.any(String), weight: 0 },
    ]);
    await world.settle();
    expect([world.group().port, world.listener().forward.length, outages]).toEqual([9090, 1, []]);
  });

  test('a successor of another protocol waits for room, and the old group serves on', async () => {
    const { world, outages } = await serving([{ ...IP_TARGETS, ...TLS, 'ssl-ports': '80' }, { ports }]);
    world.edit('web', { 'backend-protocol': 'ssl' });
    await world.clock.advance(MINUTE);
    expect(world.warnings('web')).toEqual([expect.stringMatching(/no room for one: remove a port/)]);
    await world.annotate('web', {}, { ports: ports.slice(0, 49) });
    expect([world.group().protocol, outages]).toEqual(['TLS', []]);
  });
});
