import { describe, expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../shared/clock.ts';
import { launchNode, launchPod, serviceManifest, terminateNode } from '../fake/fixtures.ts';
import { trace } from '../fake/trace.ts';
import { IP_TARGETS, Scene } from './scene.ts';

const BASE_RULES = ['tcp 10256-10256', 'tcp 30000-32767', 'udp 30000-32767'];

describe('instance targets', () => {
  test('a node change acts within 2 s, and a burst is merged', async () => {
    const scene = await Scene.open();
    await scene.create('web');
    const calls = await scene.callsDuring(async () => {
      for (let count = 0; count < 20; count++) {
        launchNode(scene);
        await scene.clock.advance(10);
      }
      await scene.clock.advance(1800);
    });
    expect(scene.targets()).toEqual(scene.runningInstances());
    expect(calls.filter(({ write }) => write).length).toBeLessThanOrEqual(2);

    const [leaving] = scene.cluster.nodes();
    scene.cluster.removeNode(leaving!.metadata.name);
    await scene.clock.advance(2 * SECOND);
    expect(scene.targets()).toHaveLength(22);
    expect(scene.nodeRules()).toEqual(BASE_RULES);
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
    const scene = await Scene.open();
    await scene.create('web');
    const { name, instanceId } = launchNode(scene);
    await scene.settle();
    scene.cluster.editNode(name, change);
    await scene.settle();
    expect(scene.targets().includes(instanceId)).toBe(stays);
  });

  test('target-node-labels follows the labels, even while its own value is invalid', async () => {
    const scene = await Scene.open();
    const edge = launchNode(scene, { labels: { pool: 'edge' } });
    await scene.create('web', {}, { 'target-node-labels': 'pool=edge' });
    expect(scene.targets()).toEqual([edge.instanceId]);

    await scene.annotate('web', { 'target-node-labels': 'pool==?' });
    const later = launchNode(scene);
    await scene.settle();
    expect(scene.targets()).toEqual([edge.instanceId]);
    scene.cluster.editNode(later.name, (node) => (node.metadata.labels!.pool = 'edge'));
    await scene.settle();
    expect(scene.targets()).toEqual([edge.instanceId, later.instanceId].sort());
  });

  test('a node that EC2 does not list yet is registered once it does', async () => {
    const scene = await Scene.open();
    await scene.create('web');
    scene.cloud.lag.ec2.newMs = 20 * SECOND;
    launchNode(scene);
    await scene.clock.advance(MINUTE);
    expect(scene.targets()).toEqual(scene.runningInstances());
  });

  test('one instance that has just stopped does not keep the others out', async () => {
    const scene = await Scene.open();
    await scene.create('first');
    scene.cloud.instances.update(scene.runningInstances()[0]!, { state: 'stopped' });
    await scene.create('web');
    expect(scene.targets()).toEqual(scene.runningInstances());
    expect(scene.warnings('web')).toEqual([expect.stringMatching(/AWS refused the targets i-/)]);
    expect(
      scene.logs.filter(({ key, action }) => key === 'default/web' && action === 'register'),
    ).toHaveLength(1);
  });

  test('an unhealthy target that is shedding its connections still counts as registered', async () => {
    const scene = await Scene.open();
    await scene.create('web');
    const { name, instanceId } = launchNode(scene);
    await scene.settle();
    scene.cloud.health.set(instanceId, 'unhealthy.draining');
    scene.cluster.removeNode(name);
    await scene.settle();
    expect(scene.targets()).not.toContain(instanceId);
  });

  test('a full target group can still replace a node', async () => {
    const scene = await Scene.open();
    scene.cloud.quotas.targetsPerGroup = 3;
    await scene.create('web');
    await scene.stop();
    const [old] = scene.cluster.nodes();
    scene.cluster.removeNode(old!.metadata.name);
    const { instanceId } = launchNode(scene);
    await scene.start();
    expect(scene.targets().some((id) => old!.spec.providerID.endsWith(id))).toBe(false);

    await scene.clock.advance(15 * MINUTE);
    expect(scene.targets()).toContain(instanceId);
    scene.expectServing();
  });

  test('nodes in a zone that the NLB lacks are reported', async () => {
    const scene = await Scene.open();
    await scene.create('web');
    const subnet = scene.cloud.addSubnet({ zone: 'us-east-1d', cidr: '10.0.99.0/24' });
    launchNode(scene, { subnetId: subnet.id });
    await scene.clock.advance(6 * MINUTE);
    expect(scene.warnings('web')).toEqual([expect.stringMatching(/Targets in us-east-1d get no traffic/)]);
  });
});

describe('node rules', () => {
  test('their number does not grow with the Services, and none is ever revoked while one is left', async () => {
    const scene = await Scene.open();
    for (let index = 0; index < 30; index++) {
      scene.cluster.apply(
        serviceManifest(`app-${index}`, { externalTrafficPolicy: index % 2 ? 'Local' : 'Cluster' }),
      );
    }
    await scene.settle();
    for (let index = 1; index < 30; index++) scene.cluster.delete(`app-${index}`);
    for (const { metadata } of scene.cluster.nodes()) {
      launchNode(scene);
      terminateNode(scene, metadata.name);
    }
    await scene.settle();

    expect(scene.nodeRules()).toEqual(BASE_RULES);
    expect(scene.cloud.writes.filter(({ action }) => action.startsWith('Revoke'))).toEqual([]);
    scene.expectServing('app-0');
  });

  test('a new node group gets them', async () => {
    const scene = await Scene.open();
    await scene.create('web');
    const id = scene.cloud.addNodeGroup('gpu');
    const { instanceId } = launchNode(scene, { groupIds: [id] });
    await scene.settle();
    expect(trace(scene, 'web')).toMatchObject({ targets: expect.arrayContaining([instanceId]) });
  });

  test('of several groups the cluster-tagged one gets them, else the setting, else a Warning says why none', async () => {
    const scene = await Scene.open();
    const [a, b] = [scene.cloud.addNodeGroup('a'), scene.cloud.addNodeGroup('b')];
    launchNode(scene, { groupIds: [a, scene.cloud.layout.nodeGroupId] });
    const { instanceId } = launchNode(scene, { groupIds: [a, b] });
    await scene.create('web');
    expect([scene.nodeRules(a), scene.nodeRules(b)]).toEqual([[], []]);
    expect(scene.warnings('web')).toEqual([expect.stringContaining(`should admit the NLB to ${instanceId}`)]);

    scene.runtime.settings.nodeSecurityGroupId = b;
    await scene.sweep();
    expect([scene.nodeRules(a), scene.nodeRules(b)]).toEqual([[], BASE_RULES]);
  });

  test('at the quota the check stays where it works, and the Service says why', async () => {
    const scene = await Scene.open();
    await scene.create('web');
    scene.cloud.quotas.rulesPerGroup = scene.cloud.securityGroups.get(
      scene.cloud.layout.nodeGroupId,
    )!.ingress.length;
    await scene.annotate('web', { 'healthcheck-port': '9000' });

    expect(scene.group().healthCheck.port).toBe('10256');
    expect(scene.nodeRules()).toEqual(BASE_RULES);
    expect(scene.warnings('web')).toContainEqual(expect.stringMatching(/RulesPerSecurityGroupLimitExceeded/));

    scene.cloud.quotas.rulesPerGroup = 60;
    await scene.clock.advance(11 * MINUTE);
    expect(scene.group().healthCheck.port).toBe('9000');
    expect(scene.nodeRules()).toContain('tcp 0-65535');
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
    const scene = await Scene.open();
    await scene.create('web', spec, annotations);
    expect(scene.group().healthCheck).toMatchObject(check);
  });

  test('a change of policy converges in place', async () => {
    const scene = await Scene.open();
    await scene.create('web');
    const { id } = scene.group();
    await scene.editSpec('web', { externalTrafficPolicy: 'Local' });
    const port = String(scene.cluster.service('web')!.spec.healthCheckNodePort);
    expect(scene.group()).toMatchObject({ id, healthCheck: { port } });
  });

  test('the setting turns the node check off', async () => {
    const scene = await Scene.open({ settings: { nodeHealthCheck: false } });
    await scene.create('web');
    expect(scene.group().healthCheck).toMatchObject(tcp);
  });

  test('the node check is not backfilled until the user touches a health annotation', async () => {
    const scene = await Scene.open();
    const old = launchNode(scene);
    scene.cluster.editNode(old.name, (each) => (each.status.nodeInfo = { kubeletVersion: 'v1.6.13' }));
    await scene.create('web');
    expect(scene.group().healthCheck).toMatchObject(tcp);

    terminateNode(scene, old.name);
    await scene.editSpec('web', { loadBalancerSourceRanges: ['10.0.0.0/8'] });
    await scene.sweep();
    expect(scene.group().healthCheck).toMatchObject(tcp);
    await scene.annotate('web', { 'healthcheck-interval': '20' });
    expect(scene.group().healthCheck).toMatchObject(node);
  });

  test('ready pods with no healthy target are reported', async () => {
    const scene = await Scene.open();
    launchPod(scene, { name: 'web-1', labels: { app: 'web' } });
    await scene.create('web', { externalTrafficPolicy: 'Local' });
    for (const id of scene.runningInstances()) scene.cloud.health.set(id, 'unhealthy');
    await scene.sweep();
    expect(scene.warnings('web')).toEqual([expect.stringMatching(/ready pods but no healthy target/)]);
    expect(scene.cluster.condition('web').message).toMatch(/no healthy target/);

    scene.cloud.health.clear();
    await scene.sweep();
    expect(scene.cluster.condition('web').message).not.toMatch(/Warning/);
  });

  test('the pass that mends a failing check does not warn of it', async () => {
    const scene = await Scene.open();
    launchPod(scene, { name: 'web-1', labels: { app: 'web' } });
    await scene.create('web');
    for (const id of scene.runningInstances()) scene.cloud.health.set(id, 'unhealthy');
    await scene.annotate('web', { 'healthcheck-protocol': 'tcp' });
    expect(scene.warnings('web')).toEqual([]);
  });

  test('proxy protocol with an HTTP check, and UDP with no usable check, are reported', async () => {
    const scene = await Scene.open();
    await scene.create('web', {}, { 'proxy-protocol': '*', 'healthcheck-protocol': 'HTTP' });
    await scene.create('dns', { ports: [{ port: 53, protocol: 'UDP' }] }, IP_TARGETS);
    expect(scene.warnings('web')).toEqual([
      expect.stringMatching(/Proxy protocol is on.*healthcheck-protocol TCP/),
    ]);
    expect(scene.warnings('dns')).toEqual([expect.stringMatching(/UDP port 53 has no usable health check/)]);
  });
});
