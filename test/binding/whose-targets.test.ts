// berth deregisters only what it has registered, or was asked to replace.
import { describe, expect, test } from '@jest/globals';
import { MINUTE } from '../../shared/core/clock.ts';
import { FakeCluster } from '../../demo/world/cluster.ts';
import { launchNode, launchPod, serviceManifest } from '../../demo/world/fixtures.ts';
import { addStranger, ownersGroup } from '../../demo/world/owners.ts';
import { leftovers } from '../../demo/world/trace.ts';
import { besideEdge, bound, CLUSTER_IP, labels, NODE_PORT } from './fixture.ts';

const PINNED = { ...NODE_PORT, ports: [{ name: 'http', port: 80, targetPort: 8080, nodePort: 30080 }] };

describe.each(['instance', 'ip'])('with %s targets', (targetType) => {
  async function filled() {
    const site = await besideEdge({ targetType });
    launchPod(site.world, { name: 'a', labels });
    await site.world.create('web', PINNED, bound('80=edge-web'));
    return site;
  }

  test('two clusters of one name come to share a group, and each takes out only its own', async () => {
    const { world, targets } = await filled();
    const [first, second, ofFirst] = [world.cluster, new FakeCluster(world.clock, { seed: 2 }), targets()];
    const turnOf = async (cluster: FakeCluster) => {
      await world.stop();
      world.cluster = cluster;
      await world.start();
    };
    await turnOf(second);
    launchNode(world);
    launchPod(world, { name: 'b', labels });
    await world.create('web', PINNED, bound('80=edge-web'));
    const ofSecond = targets();
    expect(ofSecond).toHaveLength(1);

    for (const cluster of [first, second, first]) {
      await turnOf(cluster);
      expect(targets()).toEqual([...ofFirst, ...ofSecond].sort());
      expect(world.cluster.condition('web').message).toContain('somebody else has registered');
    }
    await world.remove('web');
    expect([targets(), world.nodeRules().length > 0]).toEqual([ofSecond, true]);
  });

  test('its own target goes, although it lives on outside the cluster', async () => {
    const { world, targets } = await filled();
    const before = targets();
    const { name } = launchNode(world);
    launchPod(world, { name: 'b', labels, nodeName: name });
    await world.settle();
    expect(targets()).toHaveLength(before.length + 1);
    world.cluster.removeNode(name);
    await world.settle();
    expect(targets()).toEqual(before);
  });

  test.each([
    ['as it was', PINNED],
    ['as a ClusterIP Service', CLUSTER_IP],
  ])('a Service that is deleted by force and returns %s, unbound, loses its targets', async (_, spec) => {
    const { world, arn, targets } = await filled();
    const stranger = addStranger(world, arn);
    world.cluster.forceDelete('web');
    await world.settle();
    await world.create('web', spec);
    await world.sweep();
    expect([targets(), leftovers(world.cloud), world.nodeRules()]).toEqual([[stranger], [], []]);
  });

  test('the targets of a controller that has its own rule stay until the Service asks for the group', async () => {
    const { world, edge, arn, targets } = await besideEdge({ targetType });
    const { cloud } = world;
    ownersGroup(world, 'edge-api', { behind: edge, port: 81, accepts: 'prod/default/api', targetType });
    launchPod(world, { name: 'api', labels: { app: 'api' } });
    await world.create('api', NODE_PORT, bound('80=edge-api'));
    world.cluster.apply(serviceManifest('web', PINNED));
    const { address } = launchPod(world, { name: 'a', labels });
    const [Id, Port] = targetType === 'ip' ? [address, 8080] : [world.runningInstances()[0], 30080];
    cloud.elb.RegisterTargets({ TargetGroupArn: arn, Targets: [{ Id, Port }] });
    const { id, ingress } = cloud.securityGroups.get(cloud.layout.nodeGroupId)!;
    cloud.securityGroups.update(id, {
      ingress: [...ingress, { protocol: 'tcp', from: Port, to: Port, peer: edge.groupId! }],
    });
    await world.clock.advance(10 * MINUTE);
    expect(targets()).toEqual([Id]);
  });
});

test("with the user's own rules, the targets on a node port that is gone still go", async () => {
  const { world, targets } = await besideEdge();
  await world.create('web', PINNED, {
    ...bound('80=edge-web'),
    'manage-backend-security-group-rules': 'false',
  });
  world.cluster.forceDelete('web');
  await world.create('web', CLUSTER_IP);
  await world.sweep();
  expect(targets()).toEqual([]);
});
