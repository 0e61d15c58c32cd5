import { describe, expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { launchPod, type LaunchOptions } from '../../demo/world/fixtures.ts';
import { trace } from '../../demo/world/trace.ts';
import { IP_TARGETS, Fixture } from './fixture.ts';

const GATE = 'berth/target-healthy';

const pod = (world: Fixture, name: string, options: Partial<LaunchOptions> = {}) =>
  launchPod(world, { name, labels: { app: 'web' }, ...options });
const gateOf = (world: Fixture, name: string) =>
  world.cluster.pod(name)!.status.conditions.find(({ type }: any) => type === GATE);

describe('IP targets', () => {
  test('follow ready pods over several slices, with no node ports', async () => {
    const world = await Fixture.open();
    world.cluster.endpointsPerSlice = 2;
    const pods = ['a', 'b', 'c', 'd', 'e'].map((name) => pod(world, name));
    pod(world, 'starting', { containersReady: false });
    await world.create('web', { allocateLoadBalancerNodePorts: false }, IP_TARGETS);
    world.expectServing();
    expect(world.targets()).toEqual(pods.map(({ address }) => address).sort());

    world.cluster.terminatePod('a');
    await world.clock.advance(SECOND);
    expect(world.targets()).not.toContain(pods[0]!.address);
  });

  test('a named port gives each pod its own number', async () => {
    const world = await Fixture.open();
    pod(world, 'old', { ports: [{ name: 'http', containerPort: 8080 }] });
    pod(world, 'new', { ports: [{ name: 'http', containerPort: 9090 }] });
    await world.create('web', { ports: [{ name: 'web', port: 80, targetPort: 'http' }] }, IP_TARGETS);
    world.expectServing();
    expect(new Set(world.group().targets.map(({ port }) => port))).toEqual(new Set([8080, 9090]));
  });

  test('a pod with an interface of its own, as on Fargate, gets the rules on its group', async () => {
    const world = await Fixture.open({ nodes: 0 });
    await world.create('web', {}, IP_TARGETS);
    const id = world.cloud.addNodeGroup('pods');
    pod(world, 'a', { groupIds: [id] });
    await world.settle();
    world.expectServing();
    expect([world.nodeRules(id), world.nodeRules()]).toEqual([['tcp 0-65535'], []]);
  });

  test('a pod in a delegated prefix gets the rules on the interface that holds the prefix', async () => {
    const world = await Fixture.open();
    const id = world.cloud.addNodeGroup('secondary');
    const [node] = world.cluster.nodes();
    const instance = world.cloud.instances.all().find((each) => node!.spec.providerID.endsWith(each.id))!;
    const network = instance.address.replace(/\d+$/, '');
    world.cloud.addInterface({
      subnetId: instance.subnetId,
      instanceId: instance.id,
      deviceIndex: 1,
      groupIds: [id],
      prefixes: [`${network}208/28`],
    });
    world.cluster.addPod({
      name: 'a',
      labels: { app: 'web' },
      addresses: [`${network}210`],
      nodeName: node!.metadata.name,
    });
    await world.create('web', {}, IP_TARGETS);
    expect(world.nodeRules(id)).toEqual(['tcp 0-65535']);
  });

  test('a change from instance targets keeps the path open throughout', async () => {
    const world = await Fixture.open();
    const { address } = pod(world, 'a');
    await world.create('web');
    const broken: unknown[] = [];
    world.cloud.intercept(async (_, proceed) => {
      const reply = await proceed();
      if (!trace(world, 'web').ok) broken.push(trace(world, 'web'));
      return reply;
    });
    await world.annotate('web', IP_TARGETS);
    expect(world.targets()).toEqual([address]);
    await world.clock.advance(6 * MINUTE);
    expect(world.cloud.targetGroups.size).toBe(1);
    expect(broken).toEqual([]);
  });

  test('go on following pods after an invalid edit of the target type itself', async () => {
    const world = await Fixture.open();
    pod(world, 'a');
    await world.create('web', {}, IP_TARGETS);
    await world.annotate('web', { 'nlb-target-type': 'ipp' });
    const id = world.cloud.addNodeGroup('pods');
    const { address } = pod(world, 'b', { groupIds: [id] });
    world.cluster.removePod('a');
    await world.settle();
    expect(trace(world, 'web')).toMatchObject({ ok: true, targets: [address] });
  });

  test('TCP and UDP whose named ports differ in the pods are refused with the remedy', async () => {
    const world = await Fixture.open();
    pod(world, 'a', {
      ports: [
        { name: 'dns', containerPort: 53, protocol: 'UDP' },
        { name: 'dns-tcp', containerPort: 5353 },
      ],
    });
    const ports = [
      { name: 'u', port: 53, protocol: 'UDP', targetPort: 'dns' },
      { name: 't', port: 53, targetPort: 'dns-tcp' },
    ];
    await world.create('web', { ports }, IP_TARGETS);
    world.expectCondition('Blocked', /the pods use 53 and 5353\. Give both the same container port/);
  });
});

describe('the readiness gate', () => {
  test('registers a pod once its containers are ready, and opens within 10 s of its being healthy', async () => {
    const world = await Fixture.open();
    world.cloud.timing.targetInitialMs = 90 * SECOND;
    await world.create('web', {}, IP_TARGETS);
    const { address } = pod(world, 'a', { gates: [GATE], containersReady: false });
    await world.clock.advance(5 * SECOND);
    expect(await world.callsDuring(() => world.clock.advance(30 * SECOND))).toEqual([]);
    expect(world.targets()).toEqual([]);

    world.cluster.setContainersReady('a', true);
    await world.clock.until(() => world.targets().includes(address), 6 * SECOND);
    await world.clock.advance(89 * SECOND);
    expect(gateOf(world, 'a')).toMatchObject({ status: 'False', reason: 'TargetInitial' });
    await world.clock.advance(11 * SECOND);
    expect(gateOf(world, 'a')).toMatchObject({ status: 'True', reason: 'TargetHealthy' });
    await world.settle();
    expect(world.targets()).toEqual([address]);
  });

  test('waits for the groups of every Service that selects the pod', async () => {
    const world = await Fixture.open();
    await world.create('web', {}, IP_TARGETS);
    await world.create('second', { selector: { app: 'web' } }, IP_TARGETS);
    const second = world.group(80, 'second').id;
    const release = world.cloud.intercept(async (call, proceed) => {
      const reply: any = await proceed();
      if (call.action !== 'DescribeTargetHealth' || call.input.TargetGroupArn !== second) return reply;
      return {
        TargetHealthDescriptions: reply.TargetHealthDescriptions.map((each: any) => ({
          ...each,
          TargetHealth: { State: 'initial' },
        })),
      };
    });
    pod(world, 'a', { gates: [GATE] });
    await world.clock.advance(MINUTE);
    expect(gateOf(world, 'a')).toMatchObject({
      status: 'False',
      message: expect.stringContaining('second:80'),
    });
    release();
    await world.clock.advance(10 * SECOND);
    expect(gateOf(world, 'a')).toMatchObject({ status: 'True' });
  });

  test('reads many waiting pods with one list', async () => {
    const world = await Fixture.withSlowChecks();
    await world.create('web', {}, IP_TARGETS);
    pod(world, 'first');
    await world.settle();
    const first = world.cluster.requests.length;
    const names = Array.from({ length: 50 }, (_, index) => pod(world, `p${index}`, { gates: [GATE] }).name);
    await world.settle();
    expect(names.filter((name) => gateOf(world, name).status !== 'True')).toEqual([]);
    const reads = world.cluster.requests
      .slice(first)
      .filter(({ method, path }) => method === 'GET' && path.includes('/pods'));
    expect(reads.filter(({ path }) => path.includes('/pods/'))).toEqual([]);
    expect(reads.length).toBeLessThanOrEqual(10);
  });

  test('stays closed on a pod that no Service selects, until one does', async () => {
    const world = await Fixture.open();
    pod(world, 'a', { gates: [GATE] });
    await world.clock.advance(20 * MINUTE);
    expect(gateOf(world, 'a')).toBeUndefined();
    await world.create('web', {}, IP_TARGETS);
    expect(gateOf(world, 'a')).toMatchObject({ status: 'True' });
  });

  test('opens at once, with no AWS call, behind instance targets', async () => {
    const world = await Fixture.open();
    pod(world, 'first');
    await world.create('web');
    pod(world, 'a', { gates: [GATE] });
    expect(await world.callsDuring(() => world.settle())).toEqual([]);
    expect(gateOf(world, 'a')).toMatchObject({ status: 'True', reason: 'NoTargetGroup' });
  });

  test('opens when its Service is invalid from the start', async () => {
    const world = await Fixture.open();
    pod(world, 'a', { gates: [GATE] });
    await world.settle();
    await world.create('web', {}, { ...IP_TARGETS, scheme: 'nonsense' });
    expect(gateOf(world, 'a')).toMatchObject({ status: 'True', reason: 'NoTargetGroup' });
  });

  test('opens when its Service is deleted, so that no pod is stuck', async () => {
    const world = await Fixture.open();
    await world.create('web', {}, IP_TARGETS);
    world.cloud.health.set(pod(world, 'a', { gates: [GATE] }).address, 'unhealthy');
    await world.clock.advance(MINUTE);
    expect(gateOf(world, 'a')).toMatchObject({ status: 'False', reason: 'TargetUnhealthy' });
    await world.remove('web');
    expect(gateOf(world, 'a')).toMatchObject({ status: 'True' });
  });
});
