import { describe, expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { launchNode, launchPod, serviceManifest } from '../../demo/world/fixtures.ts';
import { serves } from '../../demo/world/trace.ts';
import { Fixture, IP_TARGETS } from './fixture.ts';

const GATE = 'berth/target-healthy';
const labels = { app: 'web' };
const gateOf = (world: Fixture, name: string) =>
  world.cluster.pod(name)!.status.conditions.find(({ type }: any) => type === GATE);

function expectUnusable(world: Fixture, message: RegExp) {
  world.expectCondition('Blocked', message);
  expect(world.warnings('web')).toContainEqual(expect.stringMatching(message));
  expect(world.cluster.hostname('web')).toBe(world.nlb().hostname.toLowerCase());
}

describe('Serving', () => {
  test('waits for a healthy target, and the hostname does not', async () => {
    const world = await Fixture.withSlowChecks();
    world.cluster.apply(serviceManifest('web'));
    await world.clock.advance(20 * SECOND);
    world.expectCondition('Waiting', /Port 80 has no healthy target yet/);
    expect(world.cluster.hostname('web')).toBeDefined();
    await world.clock.until(() => world.cluster.condition('web').status === 'True', 30 * SECOND);
    expect([serves(world, 'web'), world.warnings('web')]).toEqual([true, []]);
  });

  test('comes with the warnings about attributes, after a wait for the first checks too', async () => {
    const world = await Fixture.withSlowChecks();
    await world.create('web', {}, { attributes: 'deletion_protection.enabled=true' });
    await world.annotate('web', { attributes: undefined }, { ports: [{ name: 'other', port: 81 }] });
    world.expectServing();
    expect(world.cluster.condition('web').message).toMatch(/Deletion protection stays on/);
  });

  test('waits without a Warning while AWS still calls the new targets unused', async () => {
    const world = await Fixture.open();
    const release = world.cloud.intercept(async ({ action }, proceed) => {
      const reply: any = await proceed();
      if (action === 'DescribeTargetHealth') {
        for (const each of reply.TargetHealthDescriptions) each.TargetHealth = { State: 'unused' };
      }
      return reply;
    });
    world.cluster.apply(serviceManifest('web'));
    await world.clock.advance(30 * SECOND);
    release();
    await world.clock.advance(10 * SECOND);
    world.expectServing();
    expect(world.warnings('web')).toEqual([]);
  });

  test.each([
    [{ labels: { 'eks.amazonaws.com/compute-type': 'fargate' } }, /Fargate nodes .*nlb-target-type to ip/],
    [{ providerID: 'rke2://one' }, /spec.providerID must name its EC2 instance/],
    [
      { instanceId: 'i-0abc', labels: { 'node.kubernetes.io/exclude-from-external-load-balancers': '' } },
      /remove the label/,
    ],
  ])('is not said with only nodes like %j, and returns with a node that fits', async (node, message) => {
    const world = await Fixture.open({ nodes: 0 });
    await world.create('web');
    world.cluster.addNode({ name: 'one', ...node });
    await world.settle();
    expectUnusable(world, message);
    launchNode(world);
    await world.settle();
    world.expectServing();
  });

  test('is not said when AWS refuses every target', async () => {
    const world = await Fixture.open();
    for (const id of world.runningInstances()) world.cloud.unsupportedInstances.add(id);
    await world.create('web', { ipFamilies: ['IPv6'] }, { 'ip-address-type': 'dualstack' });
    expectUnusable(
      world,
      /AWS refuses its targets. InvalidTarget: .* primary IPv6 address: set .*nlb-target-type to ip/,
    );
  });

  test('is not said when the only pod is in a zone that the NLB lacks, and its gate says why', async () => {
    const world = await Fixture.open();
    await world.create('web', {}, { ...IP_TARGETS, subnets: 'private-b' });
    launchPod(world, { name: 'a', labels, gates: [GATE] });
    await world.clock.advance(MINUTE);
    expectUnusable(world, /zones that the NLB lacks, list a subnet of every zone/);
    expect(gateOf(world, 'a')).toMatchObject({ status: 'False', reason: 'ZoneNotEnabled' });
    expect(world.warnings('web')).toContainEqual(
      expect.stringMatching(/gate of pod a stays closed.*a zone that the NLB/),
    );
    await world.annotate('web', { subnets: 'private-a,private-b' });
    world.expectServing();
    expect(gateOf(world, 'a')).toMatchObject({ status: 'True' });
  });

  test('is not said under the Local policy when the only pod is on a node that is no target', async () => {
    const world = await Fixture.open();
    const { name } = launchNode(world, {
      labels: { 'node.kubernetes.io/exclude-from-external-load-balancers': '' },
    });
    await world.create('web', { externalTrafficPolicy: 'Local' });
    launchPod(world, { name: 'a', labels, nodeName: name });
    await world.settle();
    expectUnusable(world, /Local, and no ready pod runs on a node that is a target/);
  });
});

test('a full node security group is named in the condition within seconds, and is then left to the sweeps', async () => {
  const world = await Fixture.open();
  world.cloud.quotas.rulesPerGroup = 2;
  world.cluster.apply(serviceManifest('web'));
  await world.clock.advance(10 * SECOND);
  world.expectCondition('Blocked', /prod-nodes.*RulesPerSecurityGroupLimitExceeded/);
  await world.settle();
  expect(await world.callsDuring(() => world.clock.advance(2 * MINUTE))).toEqual([]);
  world.cloud.quotas.rulesPerGroup = 60;
  await world.sweep();
  world.expectServing();
});

test('a new node for which berth can choose no security group is named in the condition at once', async () => {
  const world = await Fixture.open();
  await world.create('web');
  const { instanceId } = launchNode(world, {
    groupIds: ['one', 'two'].map((name) => world.cloud.addNodeGroup(name)),
  });
  await world.clock.advance(5 * SECOND);
  expect(world.cluster.condition('web').message).toContain(
    `which security group should admit the NLB to ${instanceId}`,
  );
});

test("nodes that all fail kube-proxy's check are no usable targets, with or without pods", async () => {
  const world = await Fixture.open();
  world.cloud.answers = () => false;
  world.cluster.apply(serviceManifest('web'));
  await world.clock.advance(MINUTE / 2);
  world.expectCondition('Waiting', /has ready nodes but no healthy target. The check is HTTP on 10256/);
});

describe('the readiness gate', () => {
  test('opens with publishNotReadyAddresses, and not before the containers are ready', async () => {
    const world = await Fixture.open();
    await world.create('web', { publishNotReadyAddresses: true }, IP_TARGETS);
    launchPod(world, { name: 'a', labels, gates: [GATE], containersReady: false });
    await world.clock.advance(MINUTE);
    expect(gateOf(world, 'a')).toBeUndefined();
    world.cluster.setContainersReady('a', true);
    await world.settle();
    expect(gateOf(world, 'a')).toMatchObject({ status: 'True' });
  });

  test('is not polled for a Blocked Service', async () => {
    const world = await Fixture.open();
    await world.create('web', {}, IP_TARGETS);
    world.cloud.health.set(launchPod(world, { name: 'a', labels, gates: [GATE] }).address, 'unhealthy');
    await world.clock.advance(21 * MINUTE);
    world.expectCondition('Blocked', /no healthy target/);
    expect(await world.callsDuring(() => world.clock.advance(3 * MINUTE))).toEqual([]);
  });
});

test('a pod on a hybrid node is registered for all zones, with no Warning', async () => {
  const world = await Fixture.open();
  world.cluster.addNode({ name: 'mi-0abc', providerID: 'eks-hybrid:///us-east-1/prod/mi-0abc' });
  world.cluster.addPod({ name: 'far', labels, addresses: ['192.168.7.5'], nodeName: 'mi-0abc' });
  world.cloud.health.set('192.168.7.5', 'healthy');
  await world.create('web', {}, IP_TARGETS);
  expect(world.group().targets).toMatchObject([{ id: '192.168.7.5', zone: 'all' }]);
  expect([world.cluster.condition('web').status, world.warnings('web')]).toEqual(['True', []]);
});
