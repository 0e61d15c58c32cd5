import { describe, expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../shared/clock.ts';
import { launchPod, type LaunchOptions } from '../fake/fixtures.ts';
import { trace } from '../fake/trace.ts';
import { IP_TARGETS, Scene } from './scene.ts';

const GATE = 'berth/target-healthy';

const pod = (scene: Scene, name: string, options: Partial<LaunchOptions> = {}) =>
  launchPod(scene, { name, labels: { app: 'web' }, ...options });
const gateOf = (scene: Scene, name: string) =>
  scene.cluster.pod(name)!.status.conditions.find(({ type }: any) => type === GATE);

describe('IP targets', () => {
  test('follow ready pods over several slices, with no node ports', async () => {
    const scene = await Scene.open();
    scene.cluster.endpointsPerSlice = 2;
    const pods = ['a', 'b', 'c', 'd', 'e'].map((name) => pod(scene, name));
    pod(scene, 'starting', { containersReady: false });
    await scene.create('web', { allocateLoadBalancerNodePorts: false }, IP_TARGETS);
    scene.expectServing();
    expect(scene.targets()).toEqual(pods.map(({ address }) => address).sort());

    scene.cluster.terminatePod('a');
    await scene.clock.advance(SECOND);
    expect(scene.targets()).not.toContain(pods[0]!.address);
  });

  test('a named port gives each pod its own number', async () => {
    const scene = await Scene.open();
    pod(scene, 'old', { ports: [{ name: 'http', containerPort: 8080 }] });
    pod(scene, 'new', { ports: [{ name: 'http', containerPort: 9090 }] });
    await scene.create('web', { ports: [{ name: 'web', port: 80, targetPort: 'http' }] }, IP_TARGETS);
    scene.expectServing();
    expect(new Set(scene.group().targets.map(({ port }) => port))).toEqual(new Set([8080, 9090]));
  });

  test('a pod with an interface of its own, as on Fargate, gets the rules on its group', async () => {
    const scene = await Scene.open({ nodes: 0 });
    await scene.create('web', {}, IP_TARGETS);
    const id = scene.cloud.addNodeGroup('pods');
    pod(scene, 'a', { groupIds: [id] });
    await scene.settle();
    scene.expectServing();
    expect([scene.nodeRules(id), scene.nodeRules()]).toEqual([['tcp 0-65535'], []]);
  });

  test('a pod in a delegated prefix gets the rules on the interface that holds the prefix', async () => {
    const scene = await Scene.open();
    const id = scene.cloud.addNodeGroup('secondary');
    const [node] = scene.cluster.nodes();
    const instance = scene.cloud.instances.all().find((each) => node!.spec.providerID.endsWith(each.id))!;
    const network = instance.address.replace(/\d+$/, '');
    scene.cloud.addInterface({
      subnetId: instance.subnetId,
      instanceId: instance.id,
      deviceIndex: 1,
      groupIds: [id],
      prefixes: [`${network}208/28`],
    });
    scene.cluster.addPod({
      name: 'a',
      labels: { app: 'web' },
      addresses: [`${network}210`],
      nodeName: node!.metadata.name,
    });
    await scene.create('web', {}, IP_TARGETS);
    expect(scene.nodeRules(id)).toEqual(['tcp 0-65535']);
  });

  test('a change from instance targets keeps the path open throughout', async () => {
    const scene = await Scene.open();
    const { address } = pod(scene, 'a');
    await scene.create('web');
    const broken: unknown[] = [];
    scene.cloud.intercept(async (_, proceed) => {
      const reply = await proceed();
      if (!trace(scene, 'web').ok) broken.push(trace(scene, 'web'));
      return reply;
    });
    await scene.annotate('web', IP_TARGETS);
    expect(scene.targets()).toEqual([address]);
    expect(scene.cloud.targetGroups.size).toBe(1);
    expect(broken).toEqual([]);
  });

  test('go on following pods after an invalid edit of the target type itself', async () => {
    const scene = await Scene.open();
    pod(scene, 'a');
    await scene.create('web', {}, IP_TARGETS);
    await scene.annotate('web', { 'nlb-target-type': 'ipp' });
    const id = scene.cloud.addNodeGroup('pods');
    const { address } = pod(scene, 'b', { groupIds: [id] });
    scene.cluster.removePod('a');
    await scene.settle();
    expect(trace(scene, 'web')).toMatchObject({ ok: true, targets: [address] });
  });

  test('TCP and UDP whose named ports differ in the pods are refused with the remedy', async () => {
    const scene = await Scene.open();
    pod(scene, 'a', {
      ports: [
        { name: 'dns', containerPort: 53, protocol: 'UDP' },
        { name: 'dns-tcp', containerPort: 5353 },
      ],
    });
    const ports = [
      { name: 'u', port: 53, protocol: 'UDP', targetPort: 'dns' },
      { name: 't', port: 53, targetPort: 'dns-tcp' },
    ];
    await scene.create('web', { ports }, IP_TARGETS);
    scene.expectCondition('Blocked', /the pods use 53 and 5353\. Give both the same container port/);
  });
});

describe('the readiness gate', () => {
  test('registers a pod once its containers are ready, and opens within 10 s of its being healthy', async () => {
    const scene = await Scene.open();
    scene.cloud.timing.targetInitialMs = 90 * SECOND;
    await scene.create('web', {}, IP_TARGETS);
    const { address } = pod(scene, 'a', { gates: [GATE], containersReady: false });
    await scene.clock.advance(5 * SECOND);
    expect(await scene.callsDuring(() => scene.clock.advance(30 * SECOND))).toEqual([]);
    expect(scene.targets()).toEqual([]);

    scene.cluster.setContainersReady('a', true);
    await scene.clock.until(() => scene.targets().includes(address), 6 * SECOND);
    await scene.clock.advance(89 * SECOND);
    expect(gateOf(scene, 'a')).toBeUndefined();
    await scene.clock.advance(11 * SECOND);
    expect(gateOf(scene, 'a')).toMatchObject({ status: 'True', reason: 'TargetHealthy' });
    await scene.settle();
    expect(scene.targets()).toEqual([address]);
  });

  test('waits for the groups of every Service that selects the pod', async () => {
    const scene = await Scene.open();
    await scene.create('web', {}, IP_TARGETS);
    await scene.create('second', { selector: { app: 'web' } }, IP_TARGETS);
    const second = scene.group(80, 'second').id;
    const release = scene.cloud.intercept(async (call, proceed) => {
      const reply: any = await proceed();
      if (call.action !== 'DescribeTargetHealth' || call.input.TargetGroupArn !== second) return reply;
      return {
        TargetHealthDescriptions: reply.TargetHealthDescriptions.map((each: any) => ({
          ...each,
          TargetHealth: { State: 'initial' },
        })),
      };
    });
    pod(scene, 'a', { gates: [GATE] });
    await scene.clock.advance(MINUTE);
    expect(gateOf(scene, 'a')).toBeUndefined();

    release();
    await scene.clock.advance(10 * SECOND);
    expect(gateOf(scene, 'a')).toMatchObject({ status: 'True' });
  });

  test('stays closed on a pod that no Service selects, until one does', async () => {
    const scene = await Scene.open();
    pod(scene, 'a', { gates: [GATE] });
    await scene.clock.advance(20 * MINUTE);
    expect(gateOf(scene, 'a')).toBeUndefined();
    await scene.create('web', {}, IP_TARGETS);
    expect(gateOf(scene, 'a')).toMatchObject({ status: 'True' });
  });

  test('opens at once, with no AWS call, behind instance targets', async () => {
    const scene = await Scene.open();
    await scene.create('web');
    pod(scene, 'a', { gates: [GATE] });
    expect(await scene.callsDuring(() => scene.settle())).toEqual([]);
    expect(gateOf(scene, 'a')).toMatchObject({ status: 'True', reason: 'NoTargetGroup' });
  });

  test('opens when its Service is invalid from the start', async () => {
    const scene = await Scene.open();
    pod(scene, 'a', { gates: [GATE] });
    await scene.settle();
    await scene.create('web', {}, { ...IP_TARGETS, scheme: 'nonsense' });
    expect(gateOf(scene, 'a')).toMatchObject({ status: 'True', reason: 'NoTargetGroup' });
  });

  test('opens when its Service is deleted, so that no pod is stuck', async () => {
    const scene = await Scene.open();
    await scene.create('web', {}, IP_TARGETS);
    scene.cloud.health.set(pod(scene, 'a', { gates: [GATE] }).address, 'unhealthy');
    await scene.clock.advance(MINUTE);
    expect(gateOf(scene, 'a')).toBeUndefined();
    await scene.remove('web');
    expect(gateOf(scene, 'a')).toMatchObject({ status: 'True' });
  });
});
