import { describe, expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { awsError } from '../../demo/world/cloud.ts';
import { launchPod } from '../../demo/world/fixtures.ts';
import { serves, trace } from '../../demo/world/trace.ts';
import { Fixture, IP_TARGETS, PUBLIC, TWO_PORTS } from './fixture.ts';

const callsOf = ({ cloud }: Fixture, name: string) =>
  cloud.calls.filter(({ action }) => action === name).length;

test.each(['instance', 'ip'])('the hidden machines of EKS Auto Mode serve as %s targets', async (type) => {
  const world = await Fixture.open();
  for (const id of world.runningInstances()) world.cloud.instances.update(id, { managed: true });
  launchPod(world, { name: 'a', labels: { app: 'web' } });
  await world.create('web', {}, { 'nlb-target-type': type });
  world.expectServing();
});

describe('attributes that AWS will not reset', () => {
  const [SECONDARY, DENY] = ['secondary_ips.auto_assigned.per_subnet', 'ipv6.deny_all_igw_traffic'];
  const DUAL = { ...PUBLIC, 'ip-address-type': 'dualstack' };

  test.each<[Record<string, string>, Record<string, string | undefined>, object, RegExp?]>([
    [
      { attributes: 'access_logs.s3.enabled=true,access_logs.s3.bucket=logs' },
      { attributes: undefined },
      { 'access_logs.s3.enabled': 'false' },
    ],
    [{ attributes: 'access_logs.s3.bucket=logs' }, { attributes: 'access_logs.s3.bucket=' }, {}],
    [{ attributes: `${SECONDARY}=3` }, { attributes: undefined }, { [SECONDARY]: '3' }],
    [
      { attributes: `${SECONDARY}=3` },
      { attributes: `${SECONDARY}=1` },
      { [SECONDARY]: '3' },
      /AWS cannot lower it/,
    ],
    [
      { ...DUAL, attributes: `${DENY}=true` },
      { attributes: undefined, 'ip-address-type': undefined },
      { [DENY]: 'false' },
    ],
    [PUBLIC, { attributes: `${DENY}=true` }, { [DENY]: 'false' }, /no effect on ipv6.deny_all_igw_traffic/],
    [PUBLIC, { ...DUAL, attributes: `${DENY}=true` }, { [DENY]: 'true' }],
  ])('%j can become %j', async (...[before, edit, attributes, warning]) => {
    const world = await Fixture.open();
    await world.create('web', {}, before);
    await world.annotate('web', edit);
    world.expectServing();
    expect(world.nlb().attributes).toMatchObject(attributes);
    expect(world.warnings('web')).toEqual([warning ?? []].flat().map((each) => expect.stringMatching(each)));
    await world.expectSettled();
  });
});

describe('a refused setting', () => {
  test.each(['attributes', 'target-group-attributes', 'listener-attributes.TCP-80'])(
    'in %s holds up neither a new NLB nor a move, and is not sent again',
    async (annotation) => {
      const world = await Fixture.withSlowChecks();
      world.cloud.timing.provisioningMs = MINUTE;
      launchPod(world, { name: 'a', labels: { app: 'web' } });
      await world.create('web', {}, { [annotation]: 'no.such.key=1' });
      world.expectCondition('Invalid', /no.such.key/);
      expect(serves(world, 'web')).toBe(true);

      await world.annotate('web', IP_TARGETS, TWO_PORTS);
      world.expectCondition('Invalid', /no.such.key/);
      expect([serves(world, 'web'), world.group().targetType]).toEqual([true, 'ip']);
      await world.expectSettled();
    },
  );

  test('such as an unknown further certificate holds up no other port', async () => {
    const world = await Fixture.open();
    const certificates = `${world.cloud.addCertificate()},arn:aws:acm:us-east-1:111122223333:certificate/none`;
    await world.create('web', TWO_PORTS, { 'ssl-cert': certificates });
    world.expectCondition('Blocked', /CertificateNotFound/);
    expect(serves(world, 'web')).toBe(true);
  });
});

describe('a rejection', () => {
  async function rejected() {
    const world = await Fixture.open();
    const mend = world.cloud.fail('CreateLoadBalancer', awsError('ValidationError', 'Constrained'), {
      times: Infinity,
    });
    await world.create('web');
    world.expectCondition('Invalid', /Constrained/);
    return { world, mend };
  }

  test('is tried again once an hour', async () => {
    const { world, mend } = await rejected();
    await world.clock.advance(100 * MINUTE);
    expect([callsOf(world, 'CreateLoadBalancer'), world.warnings('web').length]).toEqual([2, 1]);
    mend();
    await world.clock.advance(35 * MINUTE);
    world.expectServing();
  });

  test('is not believed at once if it may come of a listing that lags', async () => {
    const world = await Fixture.open();
    launchPod(world, { name: 'a', labels: { app: 'web' }, family: 'both' });
    await world.create('web', { ipFamilies: ['IPv4', 'IPv6'] }, IP_TARGETS);
    await world.clock.advance(MINUTE);
    world.cloud.lag.elb.newMs = 10 * SECOND;
    world.edit('web', { 'ip-address-type': 'dualstack' });
    await world.clock.advance(3 * SECOND);
    await world.annotate('web', { 'ip-address-type': undefined });
    world.expectServing();
    expect([world.nlb().ipAddressType, world.warnings('web')]).toEqual(['ipv4', []]);
  });

  test('stands once the listings have had time to catch up', async () => {
    const world = await Fixture.open();
    await world.create('web');
    await world.clock.advance(MINUTE);
    const misfit = awsError('InvalidConfigurationRequestException', 'Does not fit');
    world.cloud.fail('SetIpAddressType', misfit, { times: Infinity });
    await world.annotate('web', { 'ip-address-type': 'dualstack' });
    world.expectCondition('Invalid', /Does not fit/);
    await world.clock.advance(100 * MINUTE);
    expect(callsOf(world, 'SetIpAddressType')).toBe(4 + 1);
  });

  test('is tried again after a change of settings', async () => {
    const { world, mend } = await rejected();
    mend();
    world.runtime.settings.defaultTags = { team: 'edge' };
    await world.sweep();
    world.expectServing();
  });
});

test('UDP on a dual-stack NLB with IPv4 targets is refused before its listener is touched', async () => {
  const world = await Fixture.open();
  launchPod(world, { name: 'a', labels: { app: 'web' } });
  const tcp = { name: 'tcp', port: 53 };
  await world.create(
    'web',
    { ports: [tcp] },
    { ...IP_TARGETS, 'ip-address-type': 'dualstack', 'enable-prefix-for-ipv6-source-nat': 'on' },
  );
  const calls = await world.callsDuring(() =>
    world.editSpec('web', { ports: [tcp, { name: 'udp', port: 53, protocol: 'UDP' }] }),
  );
  world.expectCondition('Invalid', /forwards UDP port 53 only to IPv6 targets/);
  expect(calls.filter(({ write }) => write)).toEqual([]);
});

test('source NAT is not given up while a dual-stack NLB has a UDP port', async () => {
  const world = await Fixture.open();
  launchPod(world, { name: 'a', labels: { app: 'web' }, family: 'IPv6' });
  await world.create(
    'web',
    { ipFamilies: ['IPv6'], ports: [{ port: 53, protocol: 'UDP' }] },
    { ...IP_TARGETS, 'ip-address-type': 'dualstack', 'enable-prefix-for-ipv6-source-nat': 'on' },
  );
  const calls = await world.callsDuring(() =>
    world.annotate('web', { 'enable-prefix-for-ipv6-source-nat': undefined }),
  );
  world.expectCondition('Invalid', /source-nat must stay on: a dual-stack NLB needs it for UDP port 53/);
  expect(calls.filter(({ write }) => write)).toEqual([]);
});

test.each([[['IPv4']], [['IPv4', 'IPv6']]])(
  'one edit can give up IPv6 and add a UDP port, with the families %j',
  async (ipFamilies) => {
    const world = await Fixture.withSlowChecks();
    await world.create('web', { ipFamilies }, { 'ip-address-type': 'dualstack' });
    const outages = world.outages({ port: 80 });
    const ports = [...world.cluster.service('web')!.spec.ports, { name: 'dns', port: 53, protocol: 'UDP' }];
    await world.annotate('web', { 'ip-address-type': undefined }, { ports });
    world.expectServing();
    expect([outages, world.warnings('web')]).toEqual([[], []]);
  },
);

test('a TCP listener with attributes can become a TLS one, and go back', async () => {
  const world = await Fixture.open();
  const timeout = 'tcp.idle_timeout.seconds';
  await world.create(
    'web',
    {},
    { 'listener-attributes.TCP-80': `${timeout}=600`, 'listener-attributes.TLS-80': `${timeout}=600` },
  );
  await world.annotate('web', { 'ssl-cert': world.cloud.addCertificate() });
  world.expectServing();
  expect(world.cluster.condition('web').message).toMatch(/a TLS listener has no attributes/);
  await world.expectSettled();
  await world.annotate('web', { 'ssl-cert': undefined });
  expect(world.listener().attributes).toEqual({ [timeout]: '600' });
});

describe('refused targets', () => {
  test.each([
    ['names them', (ids: string[]) => `Not valid: '${ids.join("', '")}'.`, 1],
    ['names only the first', (ids: string[]) => `Not valid: '${ids[0]}'`, 16],
    ['names none', () => 'Not for this group', 16],
  ])('cost few calls when AWS %s', async (_, message, calls) => {
    const world = await Fixture.open({ nodes: 100 });
    world.cloud.intercept(async ({ action, input }, proceed) => {
      if (action !== 'RegisterTargets') return proceed();
      throw awsError('InvalidTargetException', message(input.Targets.map(({ Id }: any) => Id)));
    });
    await world.create('web');
    const before = callsOf(world, 'RegisterTargets');
    await world.sweep();
    expect(callsOf(world, 'RegisterTargets') - before).toBe(calls);
    world.expectCondition('Blocked', /AWS refuses its targets. InvalidTarget: Not/);
  });

  test('one that AWS does not name is found by halving, and the condition tells of it', async () => {
    const world = await Fixture.open({ nodes: 100 });
    const bad = world.runningInstances()[40];
    world.cloud.intercept(async ({ action, input }, proceed) => {
      if (action !== 'RegisterTargets' || !input.Targets.some(({ Id }: any) => Id === bad)) return proceed();
      throw awsError('InvalidTargetException', 'Too old');
    });
    await world.create('web');
    expect(world.targets()).toHaveLength(99);
    expect(world.cluster.condition('web').message).toMatch(
      new RegExp(`refused the targets ${bad}:\\d+. InvalidTarget: Too old`),
    );
  });

  test('a deregistration that AWS refuses is reported, and not logged as done', async () => {
    const world = await Fixture.open();
    await world.create('web');
    for (const id of world.runningInstances()) world.cloud.unremovableTargets.add(id);
    world.cluster.removeNode(world.cluster.nodes()[0]!.metadata.name);
    await world.settle();
    expect(world.logs.filter(({ action }) => action === 'deregister')).toEqual([]);
    expect(world.warnings('web')).toEqual([
      expect.stringMatching(/would not deregister the targets i-.*not valid/),
    ]);
  });
});

test('a retained NLB is not released while AWS refuses to deregister its targets', async () => {
  const world = await Fixture.open();
  await world.create('web', {}, { 'berth/deletion-policy': 'retain' });
  world.cloud.unremovableTargets.add(world.runningInstances()[0]!);
  world.cluster.delete('web');
  await world.clock.advance(MINUTE);
  world.expectCondition('Waiting', /not valid/);
  world.cloud.unremovableTargets.clear();
  await world.settle();
  expect([world.cluster.service('web'), world.targets()]).toEqual([undefined, []]);
});

describe('at the quota of 60 rules', () => {
  const ranges = Array.from({ length: 30 }, (_, index) => `198.51.${index}.0/24`);
  const admits = (world: Fixture, from: string) => trace(world, 'web', { port: 443, from }).ok;

  test.each([
    ['another', '192.0.2.0/24', '192.0.2.1'],
    ['a part of itself', '198.51.0.0/25', '198.51.0.1'],
  ])('a source range can be swapped for %s', async (_, range, client) => {
    const world = await Fixture.open();
    await world.create('web', { ...TWO_PORTS, loadBalancerSourceRanges: ranges });
    const outages = world.outages({ from: '198.51.1.1' });
    await world.editSpec('web', { loadBalancerSourceRanges: ranges.with(0, range) });
    world.expectServing();
    expect([admits(world, client), admits(world, '198.51.0.200'), outages]).toEqual([true, false, []]);
  });

  test('ranges that cannot fit do not cost the wanted clients their old rule', async () => {
    const world = await Fixture.open();
    await world.create('web', TWO_PORTS);
    await world.editSpec('web', { loadBalancerSourceRanges: [...ranges, '192.0.2.0/24'] });
    world.expectCondition('Blocked', /RulesPerSecurityGroupLimitExceeded/);
    expect(admits(world, '192.0.2.1')).toBe(true);
  });
});

test('a Service that comes back loses every orphan mark, though AWS refuses a step of its plan', async () => {
  const world = await Fixture.open();
  launchPod(world, { name: 'a', labels: { app: 'web' } });
  await world.create('web', {}, IP_TARGETS);
  world.cluster.forceDelete('web');
  await world.settle();
  expect(world.group().tags).toHaveProperty(['berth/orphaned-at']);

  world.cloud.fail('SetIpAddressType', awsError('AccessDenied', 'Denied', 403), { times: Infinity });
  await world.create('web', {}, { ...IP_TARGETS, 'ip-address-type': 'dualstack' });
  world.expectCondition('Blocked', /address type/);
  expect(world.group().tags).not.toHaveProperty(['berth/orphaned-at']);
});
