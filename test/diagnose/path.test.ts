import { afterEach, describe, expect, test } from '@jest/globals';
import { statusTable, statusTree } from '../../cli/output/status.ts';
import { MINUTE } from '../../shared/core/clock.ts';
import { flattenPath } from '../../shared/commands/checks.ts';
import {
  inspectServices,
  type ServiceFilter,
  type ServiceReport,
} from '../../shared/commands/status/status.ts';
import { accessDenied } from '../../demo/world/cloud.ts';
import { AWS_PREFIX, instanceOf, launchNode, launchPod, serviceManifest } from '../../demo/world/fixtures.ts';
import { serves } from '../../demo/world/trace.ts';
import { World, type WorldOptions } from '../../demo/world/world.ts';

let world: World;
afterEach(() => {
  expect(world.cloud.gaps).toEqual([]);
});

/** A Service with one pod that berth has set up. berth is then stopped, so that damage stays. */
async function given(spec = {}, annotations: Record<string, string> = {}, from = new World()) {
  world = await from.start();
  launchPod(world, { name: 'web-1', labels: { app: 'web' } });
  world.cluster.apply(serviceManifest('web', spec, annotations));
  await world.clock.advance(MINUTE);
  await world.stop();
}

const reports = (scope?: ServiceFilter) => world.clock.run(inspectServices(world.runtime, world.ctx, scope));
const named = (name: string) => ({ names: [{ namespace: 'default', name }] });
const web = async () => (await reports(named('web')))[0]!;
const check = ({ checks }: ServiceReport, name: string) => checks.find((each) => each.name === name)!;
const notPassing = ({ checks }: ServiceReport) =>
  Object.fromEntries(
    checks.filter(({ verdict }) => verdict !== 'pass').map(({ name, verdict }) => [name, verdict]),
  );

/** Also holds berth's verdict against that of a packet followed through the fake, which shares no code with it. */
async function expectBrokenAt(name: string, message: RegExp) {
  const report = await web();
  expect(serves(world, 'web')).toBe(false);
  expect(report).toMatchObject({ served: false, broken: { check: name } });
  expect(check(report, name).message).toMatch(message);
  return report;
}

const group = (name: RegExp) => world.cloud.securityGroups.find((each) => name.test(each.name))!;
const setRules = (id: string, rules: object) => world.cloud.securityGroups.update(id, rules);
const nodeIds = () => world.cluster.nodes().map((node) => instanceOf(node)!);
const tcp = (from: number, to: number, peer: string) => ({ protocol: 'tcp', from, to, peer });

describe('a Service that is served', () => {
  const both = [
    { name: 'tcp', port: 53, targetPort: 53 },
    { name: 'udp', port: 53, targetPort: 53, protocol: 'UDP' },
  ];
  test.each<[string, object, Record<string, string>, number]>([
    ['instance targets', {}, {}, 3],
    ['IP targets', {}, { 'nlb-target-type': 'ip' }, 1],
    ['TCP and UDP on one port', { ports: both }, {}, 3],
    ['source ranges', { loadBalancerSourceRanges: ['198.51.100.0/24'] }, { scheme: 'internet-facing' }, 3],
    ['two address families', {}, { 'ip-address-type': 'dualstack' }, 3],
  ])('passes every check with %s, and nothing is written', async (_, spec, annotations, total) => {
    await given(spec, annotations);
    const [writes, requests] = [world.cloud.writes.length, world.cluster.requests.length];
    const report = await web();
    expect(notPassing(report)).toEqual({});
    expect(report).toMatchObject({
      served: true,
      condition: 'Serving',
      hostname: world.cluster.hostname('web'),
      targets: { healthy: total, total },
    });
    expect(world.cloud.writes).toHaveLength(writes);
    expect(new Set(world.cluster.requests.slice(requests).map(({ method }) => method))).toEqual(
      new Set(['GET']),
    );
  });

  test('gets a warning for one unhealthy target of three', async () => {
    await given();
    world.cloud.health.set(nodeIds()[0]!, 'unhealthy');
    const report = await web();
    expect(report).toMatchObject({ served: true, targets: { healthy: 2, total: 3 } });
    expect(notPassing(report)).toEqual({ status: 'warn', health: 'warn' });
    expect(check(report, 'health').message).toContain(nodeIds()[0]);
    expect(report.path.message).toContain('The warnings in berth/Ready are out of date');
  });

  test('gets none for nodes that fail because the policy is Local and they have no pod', async () => {
    await given({ externalTrafficPolicy: 'Local' });
    const [withPod, ...others] = nodeIds();
    for (const id of others) world.cloud.health.set(id, 'unhealthy');
    expect(notPassing(await web())).toEqual({});
    world.cloud.health.set(withPod!, 'unhealthy');
    const report = await expectBrokenAt('health', new RegExp(`^${withPod}:\\d+: unhealthy [^;]*$`));
    expect(statusTree(report, {})).toContain('the traffic policy is Local');
  });

  test('gets a warning when its healthy nodes have no pod behind them', async () => {
    await given();
    world.cluster.removePod('web-1');
    expect(notPassing(await web())).toEqual({ endpoints: 'warn' });
  });
});

describe('the broken check', () => {
  test('is the NLB when somebody deleted it, although the status says Serving', async () => {
    await given();
    world.cloud.elb.DeleteLoadBalancer({ LoadBalancerArn: world.cloud.loadBalancers.all()[0]!.id });
    const report = await expectBrokenAt('load-balancer', /there is none/);
    expect(check(report, 'health')).toMatchObject({
      verdict: 'skip',
      message: 'Not checked, because the load-balancer check failed.',
    });
  });

  test('is the NLB while it is provisioning', async () => {
    world = await new World().start();
    world.cloud.timing.provisioningMs = 3 * MINUTE;
    world.cluster.apply(serviceManifest('web'));
    await world.clock.advance(MINUTE);
    await world.stop();
    await expectBrokenAt('load-balancer', /provisioning/);
  });

  test('is the listener when it is gone', async () => {
    await given();
    world.cloud.elb.DeleteListener({ ListenerArn: world.cloud.listeners.all()[0]!.id });
    await expectBrokenAt('listeners', /Port 80 has no listener/);
  });

  test('is the listener when it still forwards to an earlier node port', async () => {
    await given();
    world.cluster.edit('web', (service) => void (service.spec.ports[0].nodePort = 30001));
    await expectBrokenAt('listeners', /should forward to berth-web-/);
  });

  test("is the NLB's firewall when its rule is gone", async () => {
    await given();
    setRules(group(/^berth-default-web/).id, { ingress: [] });
    await expectBrokenAt('load-balancer-firewall', /No rule admits clients to port 80/);
  });

  test("is the NLB's firewall when it lets only the health check out", async () => {
    await given();
    for (const name of [/^berth-default-web/, /^berth-backend/]) {
      setRules(group(name).id, { egress: [tcp(10256, 10256, '0.0.0.0/0')] });
    }
    const report = await expectBrokenAt('load-balancer-firewall', /no outbound rule lets tcp 3\d{4} reach/);
    expect(check(report, 'health').verdict).toBe('pass');
  });

  test("is the nodes' firewall when the node ports are closed, although every target is healthy", async () => {
    await given();
    const { id, ingress } = group(/-nodes$/);
    setRules(id, { ingress: ingress.filter(({ from }) => from !== 30000) });
    const report = await expectBrokenAt('target-firewall', /no rule admits tcp 3\d{4} from the NLB/);
    expect(report.targets).toEqual({ healthy: 3, total: 3 });
    expect(statusTree(report, {})).toMatch(
      new RegExp(`└─ ✗ target firewall ${id} [^]*\nBroken at: target firewall ${id}`),
    );
  });

  test("is the firewall of a pod's own interface", async () => {
    world = new World();
    const own = world.cloud.addNodeGroup('pods');
    launchPod(world, { name: 'web-2', labels: { app: 'web' }, groupIds: [own] });
    await given({}, { 'nlb-target-type': 'ip' }, world);
    expect(notPassing(await web())).toEqual({});
    setRules(own, { ingress: [] });
    const failing = flattenPath((await web()).path).filter(
      ({ verdict, check: name }) => verdict === 'fail' && name !== 'status',
    );
    expect(failing.map(({ name }) => name)).toEqual([`target firewall ${own} (pods)`]);
  });

  test('is the health of the targets when none passes', async () => {
    await given();
    for (const id of nodeIds()) world.cloud.health.set(id, 'unhealthy');
    await expectBrokenAt('health', /unhealthy \(Target.FailedHealthChecks\)/);
  });

  test('is none when a node is missing from the target group, which is only drift', async () => {
    await given();
    const { instanceId } = launchNode(world);
    const report = await web();
    expect(notPassing(report)).toEqual({ drift: 'warn' });
    expect([report.served, serves(world, 'web')]).toEqual([true, true]);
    expect(check(report, 'drift').message).toContain(instanceId);
  });

  test('is the status when it names another host', async () => {
    await given();
    const service = structuredClone(world.cluster.service('web')!);
    service.status.loadBalancer.ingress = [{ hostname: 'old.example.com' }];
    world.cluster.put('services', service);
    await expectBrokenAt('status', /names old\.example\.com, but its NLB is at/);
  });

  test('is the status after an invalid edit, and the path that still serves is shown', async () => {
    await given();
    await world.start();
    world.cluster.edit(
      'web',
      ({ metadata }) => void (metadata.annotations = { [`${AWS_PREFIX}scheme`]: 'public' }),
    );
    await world.settle();
    await world.stop();
    const report = await web();
    expect(report).toMatchObject({
      condition: 'Invalid',
      broken: { check: 'status' },
      targets: { healthy: 3 },
    });
    expect(notPassing(report)).toEqual({ status: 'fail', drift: 'skip' });
  });

  test('is none when a firewall admits more than the Service asks for, which is only drift', async () => {
    await given({ loadBalancerSourceRanges: ['10.0.0.0/8'] });
    const { id, ingress } = group(/^berth-default-web/);
    setRules(id, { ingress: [...ingress, tcp(80, 80, '0.0.0.0/0')] });
    const report = await web();
    expect(notPassing(report)).toEqual({ drift: 'warn' });
    expect(check(report, 'drift').message).toContain('revoke tcp 80 from 0.0.0.0/0');
  });
});

describe("with the user's own security groups", () => {
  const VPC = '10.0.0.0/16';
  const allFrom = (peer: string) => [tcp(0, 65535, peer)];

  async function givenOwn(nodeRules: (own: string) => object[], annotations = {}, port = 80) {
    world = new World();
    const own = world.cloud.addNodeGroup('edge');
    setRules(own, { ingress: [tcp(port, port, '0.0.0.0/0')] });
    setRules(world.cloud.layout.nodeGroupId, { ingress: nodeRules(own) });
    await given(
      {},
      {
        'security-groups': own,
        scheme: 'internet-facing',
        'manage-backend-security-group-rules': 'false',
        ...annotations,
      },
      world,
    );
  }

  test('nodes that admit the group pass', async () => {
    await givenOwn(allFrom);
    expect(serves(world, 'web')).toBe(true);
    expect(notPassing(await web())).toEqual({});
  });

  test('a group that is closed on the port fails, although nothing has drifted', async () => {
    await givenOwn(allFrom, {}, 443);
    const report = await expectBrokenAt('load-balancer-firewall', /\(edge\): No client reaches port 80/);
    expect(notPassing(report)).toEqual({ status: 'fail', 'load-balancer-firewall': 'fail' });
  });

  test('nodes that admit the traffic but not the health check fail', async () => {
    await givenOwn((own) => [tcp(30000, 32767, own)], { 'healthcheck-port': '10256' });
    await expectBrokenAt('target-firewall', /no rule admits the health check on tcp 10256/);
  });

  test("nodes that admit the VPC's range pass when the NLB hides its clients", async () => {
    await givenOwn(() => allFrom(VPC), { 'target-group-attributes': 'preserve_client_ip.enabled=false' });
    expect(notPassing(await web())).toEqual({});
  });

  test('they fail when clients from the internet keep their addresses, and warn on an internal NLB', async () => {
    await givenOwn(() => allFrom(VPC));
    expect(notPassing(await web())).toEqual({ status: 'fail', 'target-firewall': 'fail' });
    await givenOwn(() => allFrom(VPC), { scheme: 'internal' });
    expect(notPassing(await web())).toEqual({ status: 'warn', 'target-firewall': 'warn' });
  });

  test('a prefix list, whose entries berth does not read, is no pass', async () => {
    await givenOwn(() => allFrom(world.cloud.addPrefixList([VPC])));
    expect(check(await web(), 'target-firewall').verdict).toBe('unknown');
  });
});

describe('the scope', () => {
  async function givenSeveral(options?: WorldOptions) {
    world = await new World(options).start();
    world.cluster.apply(serviceManifest('web'));
    world.cluster.apply(serviceManifest('shop/api'));
    world.cluster.apply(serviceManifest('other', { loadBalancerClass: 'service.k8s.aws/nlb' }));
    await world.settle();
    await world.stop();
  }
  const names = async (scope?: ServiceFilter) => (await reports(scope)).map(({ name }) => name);

  test("is every Service of berth's class, or those of one namespace", async () => {
    await givenSeveral();
    expect(await names()).toEqual(['web', 'api']);
    expect(await names({ namespace: 'shop' })).toEqual(['api']);
  });

  test('says why a named Service is not served', async () => {
    await givenSeveral();
    expect(await reports(named('absent'))).toMatchObject([{ served: false, obstacle: 'missing' }]);
    expect(await reports(named('other'))).toMatchObject([
      {
        served: false,
        obstacle: 'foreign',
        path: { message: expect.stringContaining('service.k8s.aws/nlb') },
      },
    ]);
  });

  test('has a Service whose deletion is stuck in the table, but does not validate it', async () => {
    await givenSeveral();
    world.cluster.delete('web');
    expect(await names()).toEqual(['api']);
    expect(statusTable(await reports({ leaving: true }), {})).toMatch(/default +web +- +- +Terminating/);
  });

  test('keeps the others when one Service cannot be read', async () => {
    await givenSeveral();
    world.cloud.fail('DescribeTargetHealth', accessDenied('elb', 'DescribeTargetHealth'));
    const all = await reports();
    expect(all.filter(({ served }) => served)).toHaveLength(1);
    expect(all.find(({ served }) => !served)).toMatchObject({
      obstacle: 'unreadable',
      path: {
        message: expect.stringMatching(
          /DescribeTargetHealth failed for arn:\S+:targetgroup\/berth-\S+ AccessDenied/,
        ),
      },
    });
  });

  test('names the flag when the drift is only a default tag that the caller left out', async () => {
    await givenSeveral({ settings: { defaultTags: { team: 'edge' } } });
    world.runtime.settings.defaultTags = {};
    expect(check(await web(), 'drift').message).toContain('--default-tags');
  });
});

test("fifty Services with three ports each are all read within AWS's rate limits", async () => {
  world = await new World().start();
  const ports = [80, 81, 82].map((port) => ({ name: `p${port}`, port }));
  for (let index = 0; index < 50; index++) world.cluster.apply(serviceManifest(`web-${index}`, { ports }));
  await world.settle();
  await world.stop();
  Object.assign(world.cloud, { throttling: true, latencyMs: 30 });
  const all = await reports();
  expect(all.filter(({ served }) => served).length).toBe(50);
});
