// Which network interface receives a target's traffic, on clusters that are not plain EC2 with the VPC CNI.
import { expect, test } from '@jest/globals';
import { Fixture, IP_TARGETS } from './fixture.ts';

const labels = { app: 'web' };

test("a GPU node's primary interface is opened, and not the EFA interface on another card", async () => {
  const world = await Fixture.open({ nodes: 1 });
  const [efa, [instanceId]] = [world.cloud.addNodeGroup('efa'), world.runningInstances()];
  world.cloud.addInterface({ instanceId, type: 'efa-only', cardIndex: 1, deviceIndex: 0, groupIds: [efa] });
  await world.create('web');
  world.expectServing();
  expect(world.nodeRules(efa)).toEqual([]);
});

async function withHyperPod() {
  const world = await Fixture.open({ nodes: 0 });
  const providerID = 'aws:///use1-az1/sagemaker/cluster/hyperpod-k3x9-i-0abc';
  world.cluster.addNode({ name: 'gpu', providerID });
  world.cluster.addPod({ name: 'a', labels, addresses: ['10.0.100.5'], nodeName: 'gpu' });
  return world;
}

test('a delegated prefix is found on an interface whose instance is in another account', async () => {
  const world = await withHyperPod();
  world.cloud.addInterface({ prefixes: ['10.0.100.0/28'], groupIds: [world.cloud.addNodeGroup('gpus')] });
  await world.create('web', {}, IP_TARGETS);
  world.expectServing();
  expect([world.warnings('web'), world.nodeRules()]).toEqual([[], []]);
});

test('a pod whose interface cannot be found gets a remedy that works', async () => {
  const world = await withHyperPod();
  world.cloud.health.set('10.0.100.5', 'healthy');
  await world.create('web', {}, IP_TARGETS);
  expect(world.warnings('web')).toEqual([
    expect.stringMatching(/No network interface.*: set nodeSecurityGroupId/),
  ]);
  world.runtime.settings.nodeSecurityGroupId = world.cloud.layout.nodeGroupId;
  await world.sweep();
  expect(world.nodeRules()).toEqual(['tcp 0-65535']);
});

test.each([false, true])(
  'pods outside the subnets get a Warning unless they have a route (%s)',
  async (isRouted) => {
    const world = await Fixture.open({ nodes: 1 });
    const { cloud, cluster } = world;
    const routes = [{ cidr: '192.168.5.0/24', via: cloud.interfaces.all()[0]!.id }];
    if (isRouted) cloud.routeTables.update(cloud.routeTables.all()[1]!.id, { routes });
    cluster.addPod({
      name: 'a',
      labels,
      addresses: ['192.168.5.7'],
      nodeName: cluster.nodes()[0]!.metadata.name,
    });
    await world.create('web', {}, IP_TARGETS);
    expect(world.warnings('web').join().includes('no route to the pods 192.168.5.7')).toBe(!isRouted);
    expect(cluster.condition('web').message).toContain("outside the load balancer's VPC");
  },
);
