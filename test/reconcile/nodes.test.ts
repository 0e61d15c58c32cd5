import { describe, expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { launchNode, launchPod, serviceManifest, terminateNode } from '../../demo/world/fixtures.ts';
import { trace } from '../../demo/world/trace.ts';
import { IP_TARGETS, Fixture } from './fixture.ts';

const BASE_RULES = ['tcp 10256-10256', 'tcp 30000-32767', 'udp 30000-32767'];

describe('instance targets', () => {
  test('a node change acts within 2 s, and a burst is merged', async () => {
    const world = await Fixture.open();
    await world.create('web');
    const calls = await world.callsDuring(async () => {
      for (let count = 0; count < 20; count++) {
        launchNode(world);
        await world.clock.advance(10);
      }
      await world.clock.advance(1800);
    });
    expect(world.targets()).toEqual(world.runningInstances());
    expect(calls.filter(({ write }) => write).length).toBeLessThanOrEqual(2);

    const [leaving] = world.cluster.nodes();
    world.cluster.removeNode(leaving!.metadata.name);
    await world.clock.advance(2 * SECOND);
    expect(world.targets()).toHaveLength(22);
    expect(world.nodeRules()).toEqual(BASE_RULES);
  });

  test.each<[string, (node: any) => unknown, boolean]>([
    [
      'excluded by label',
      (node) => (node.metadata.labels['node.kubernetes.io/exclude-from-external-load-balancers'] = ''),
      false,
    ],
    ['on Fargate', (node) => (node.metadata.labels['eks.amazonaws.com/compute-type'] = 'fargate'), false],
    [
      'tainted by Cluster Autoscaler',
      (node) => (node.spec.taints = [{ key: 'ToBeDeletedByClusterAutoscaler' }]),
      false,
    ],
    ['tainted by Karpenter', (node) => (node.spec.taints = [{ key: 'karpenter.sh/disrupted' }]), false],
    ['being deleted', (node) => (node.metadata.deletionTimestamp = '2026-01-01T00:00:00Z'), false],
    ['not ready', (node) => (node.status.conditions = [{ type: 'Ready', status: 'Unknown' }]), true],
    ['cordoned', (node) => (node.spec.unschedulable = true), true],
  ])('a node that is %s', async (_, change, stays) => {
    const world = await Fixture.open();
    await world.create('web');
    const { name, instanceId } = launchNode(world);
    await world.settle();
    world.cluster.editNode(name, change);
    await world.settle();
    expect(world.targets().includes(instanceId)).toBe(stays);
  });

  test('target-node-labels follows the labels, even while its own value is invalid', async () => {
    const world = await Fixture.open();
    const edge = launchNode(world, { labels: { pool: 'edge' } });
    await world.create('web', {}, { 'target-node-labels': 'pool=edge' });
    expect(world.targets()).toEqual([edge.instanceId]);

    await world.annotate('web', { 'target-node-labels': 'pool==?' });
    const later = launchNode(world);
    await world.settle();
    expect(world.targets()).toEqual([edge.instanceId]);
    world.cluster.editNode(later.name, (node) => (node.metadata.labels!.pool = 'edge'));
    await world.settle();
    expect(world.targets()).toEqual([edge.instanceId, later.instanceId].sort());
  });

  test('a node that EC2 does not list yet is registered once it does', async () => {
    const world = await Fixture.open();
    await world.create('web');
    world.cloud.lag.ec2.newMs = 20 * SECOND;
    launchNode(world);
    await world.clock.advance(MINUTE);
    expect(world.targets()).toEqual(world.runningInstances());
  });

  test('one instance that has just stopped does not keep the others out', async () => {
    const world = await Fixture.open();
    await world.create('first');
    world.cloud.instances.update(world.runningInstances()[0]!, { state: 'stopped' });
    await world.create('web');
    expect(world.targets()).toEqual(world.runningInstances());
    expect(world.warnings('web')).toEqual([expect.stringMatching(/AWS refused the targets i-/)]);
    expect(
      world.logs.filter(({ key, action }) => key === 'default/web' && action === 'register'),
    ).toHaveLength(1);
  });

  test('an unhealthy target that is shedding its connections still counts as registered', async () => {
    const world = await Fixture.open();
    await world.create('web');
    const { name, instanceId } = launchNode(world);
    await world.settle();
    world.cloud.health.set(instanceId, 'unhealthy.draining');
    world.cluster.removeNode(name);
    await world.settle();
    expect(world.targets()).not.toContain(instanceId);
  });

  test('a full target group can still replace a node', async () => {
    const world = await Fixture.open();
    world.cloud.quotas.targetsPerGroup = 3;
    await world.create('web');
    await world.stop();
    const [old] = world.cluster.nodes();
    world.cluster.removeNode(old!.metadata.name);
    const { instanceId } = launchNode(world);
    await world.start();
    expect(world.targets().some((id) => old!.spec.providerID.endsWith(id))).toBe(false);

    await world.clock.advance(15 * MINUTE);
    expect(world.targets()).toContain(instanceId);
    world.expectServing();
  });

  test('nodes in a zone that the NLB lacks are reported', async () => {
    const world = await Fixture.open();
    await world.create('web');
    const subnet = world.cloud.addSubnet({ zone: 'us-east-1d', cidr: '10.0.99.0/24' });
    launchNode(world, { subnetId: subnet.id });
    await world.clock.advance(6 * MINUTE);
    expect(world.warnings('web')).toEqual([expect.stringMatching(/Targets in us-east-1d get no traffic/)]);
  });
});

describe('node rules', () => {
  test('their number does not grow with the Services, and none is ever revoked while one is left', async () => {
    const world = await Fixture.open();
    for (let index = 0; index < 30; index++) {
      world.cluster.apply(
        serviceManifest(`app-${index}`, { externalTrafficPolicy: index % 2 ? 'Local' : 'Cluster' }),
      );
    }
    await world.settle();
    for (let index = 1; index < 30; index++) world.cluster.delete(`app-${index}`);
    for (const { metadata } of world.cluster.nodes()) {
      launchNode(world);
      terminateNode(world, metadata.name);
    }
    await world.settle();

    expect(world.nodeRules()).toEqual(BASE_RULES);
    expect(world.cloud.writes.filter(({ action }) => action.startsWith('Revoke'))).toEqual([]);
    world.expectServing('app-0');
  });

  test('a new node group gets them', async () => {
    const world = await Fixture.open();
    await world.create('web');
    const id = world.cloud.addNodeGroup('gpu');
    const { instanceId } = launchNode(world, { groupIds: [id] });
    await world.settle();
    expect(trace(world, 'web')).toMatchObject({ targets: expect.arrayContaining([instanceId]) });
  });

  test('of several groups the cluster-tagged one gets them, else the setting, else a Warning says why none', async () => {
    const world = await Fixture.open();
    const [a, b] = [world.cloud.addNodeGroup('a'), world.cloud.addNodeGroup('b')];
    launchNode(world, { groupIds: [a, world.cloud.layout.nodeGroupId] });
    const { instanceId } = launchNode(world, { groupIds: [a, b] });
    await world.create('web');
    expect([world.nodeRules(a), world.nodeRules(b)]).toEqual([[], []]);
    expect(world.warnings('web')).toEqual([expect.stringContaining(`should admit the NLB to ${instanceId}`)]);

    world.runtime.settings.nodeSecurityGroupId = b;
    await world.sweep();
    expect([world.nodeRules(a), world.nodeRules(b)]).toEqual([[], BASE_RULES]);
  });

  test('at the quota the check stays where it works, and the Service says why', async () => {
    const world = await Fixture.open();
    await world.create('web');
    world.cloud.quotas.rulesPerGroup = world.cloud.securityGroups.get(
      world.cloud.layout.nodeGroupId,
    )!.ingress.length;
    await world.annotate('web', { 'healthcheck-port': '9000' });

    expect(world.group().healthCheck.port).toBe('10256');
    expect(world.nodeRules()).toEqual(BASE_RULES);
    expect(world.warnings('web')).toContainEqual(expect.stringMatching(/RulesPerSecurityGroupLimitExceeded/));

    world.cloud.quotas.rulesPerGroup = 60;
    await world.clock.advance(11 * MINUTE);
    expect(world.group().healthCheck.port).toBe('9000');
    expect(world.nodeRules()).toContain('tcp 0-65535');
  });
});

describe('health checks', () => {
  const tcp = { protocol: 'TCP', port: 'traffic-port' };
  const node = { protocol: 'HTTP', port: '10256', path: '/healthz' };

  test.each<[string, object, Record<string, string>, object]>([
    ['the Cluster policy', {}, {}, { ...node, interval: 10, healthy: 3 }],
    [
      'the Local policy',
      { externalTrafficPolicy: 'Local', healthCheckNodePort: 32000 },
      {},
      { ...node, port: '32000', timeout: 6, healthy: 2 },
    ],
    ['proxy protocol', {}, { 'proxy-protocol': '*' }, tcp],
    [
      'proxy protocol and the Local policy',
      { externalTrafficPolicy: 'Local' },
      { 'proxy-protocol': '*' },
      tcp,
    ],
    ['IP targets', {}, IP_TARGETS, tcp],
    ['a short interval', {}, { 'healthcheck-interval': '5' }, { ...node, interval: 5, timeout: 5 }],
    [
      'a protocol and a path',
      {},
      { 'healthcheck-protocol': 'http', 'healthcheck-path': '/up' },
      { protocol: 'HTTP', port: 'traffic-port', path: '/up' },
    ],
  ])('with %s', async (_, spec, annotations, check) => {
    const world = await Fixture.open();
    await world.create('web', spec, annotations);
    expect(world.group().healthCheck).toMatchObject(check);
  });

  test('a change of policy is applied in place', async () => {
    const world = await Fixture.open();
    await world.create('web');
    const { id } = world.group();
    await world.editSpec('web', { externalTrafficPolicy: 'Local' });
    const port = String(world.cluster.service('web')!.spec.healthCheckNodePort);
    expect(world.group()).toMatchObject({ id, healthCheck: { port } });
  });

  test('the setting turns the node check off', async () => {
    const world = await Fixture.open({ settings: { nodeHealthCheck: false } });
    await world.create('web');
    expect(world.group().healthCheck).toMatchObject(tcp);
  });

  test('the node check is not backfilled until the user touches a health annotation', async () => {
    const world = await Fixture.open();
    const old = launchNode(world);
    world.cluster.editNode(old.name, (each) => (each.status.nodeInfo = { kubeletVersion: 'v1.6.13' }));
    await world.create('web');
    expect(world.group().healthCheck).toMatchObject(tcp);

    terminateNode(world, old.name);
    await world.editSpec('web', { loadBalancerSourceRanges: ['10.0.0.0/8'] });
    await world.sweep();
    expect(world.group().healthCheck).toMatchObject(tcp);
    await world.annotate('web', { 'healthcheck-interval': '20' });
    expect(world.group().healthCheck).toMatchObject(node);
  });

  test('ready pods with no healthy target are reported', async () => {
    const world = await Fixture.open();
    launchPod(world, { name: 'web-1', labels: { app: 'web' } });
    await world.create('web', { externalTrafficPolicy: 'Local' });
    for (const id of world.runningInstances()) world.cloud.health.set(id, 'unhealthy');
    await world.clock.advance(MINUTE);
    world.expectCondition('Waiting', /ready pods but no healthy target.*Target.FailedHealthChecks/);
    await world.clock.advance(6 * MINUTE);
    expect(world.warnings('web')).toEqual([expect.stringMatching(/ready pods but no healthy target/)]);

    world.cloud.health.clear();
    await world.sweep();
    world.expectServing();
    expect(world.cluster.condition('web').message).not.toMatch(/Warning/);
  });

  test('the reconcile that mends a failing check does not warn of it', async () => {
    const world = await Fixture.open();
    launchPod(world, { name: 'web-1', labels: { app: 'web' } });
    await world.create('web');
    world.cloud.answers = (_id, _port, check) => check.protocol === 'TCP';
    await world.annotate('web', { 'healthcheck-protocol': 'tcp' });
    world.expectServing();
    expect(world.warnings('web')).toEqual([]);
  });

  test('proxy protocol with an HTTP check, and UDP with no usable check, are reported', async () => {
    const world = await Fixture.open();
    await world.create('web', {}, { 'proxy-protocol': '*', 'healthcheck-protocol': 'HTTP' });
    await world.create('dns', { ports: [{ port: 53, protocol: 'UDP' }] }, IP_TARGETS);
    expect(world.warnings('web')).toEqual([
      expect.stringMatching(/Proxy protocol is on.*healthcheck-protocol TCP/),
    ]);
    expect(world.warnings('dns')).toEqual([expect.stringMatching(/UDP port 53 has no usable health check/)]);
  });
});

test.each([
  [
    'its kubelet reports again',
    (node: any, isUp: boolean) => (node.status.conditions[0].status = isUp ? 'True' : 'Unknown'),
  ],
  [
    'its taint goes',
    (node: any, isUp: boolean) =>
      (node.spec.taints = isUp ? [] : [{ key: 'node.cloudprovider.kubernetes.io/shutdown' }]),
  ],
  ['it has a new boot id', (node: any, isUp: boolean) => (node.status.nodeInfo.bootID = String(isUp))],
])('an instance that was stopped is registered once %s', async (_, change) => {
  const world = await Fixture.open({ nodes: 1 });
  const { name, instanceId } = launchNode(world);
  const turn = (state: 'stopped' | 'running') => {
    world.cloud.instances.update(instanceId, { state });
    world.cluster.editNode(name, (node) => change(node, state === 'running'));
  };
  turn('stopped');
  await world.create('web');
  expect(world.targets()).not.toContain(instanceId);
  turn('running');
  await world.clock.advance(5000);
  expect(world.targets()).toContain(instanceId);
});
