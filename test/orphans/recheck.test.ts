// Whatever changes between the decision and the deed, the deleter asks again.
import { expect, test } from '@jest/globals';
import { FakeCluster } from '../../demo/world/cluster.ts';
import { serviceManifest } from '../../demo/world/fixtures.ts';
import { leftovers } from '../../demo/world/trace.ts';
import type { World } from '../../demo/world/world.ts';
import { after, remove, served, terminateInstances } from '../sweep/fixture.ts';

const deletions = ({ cloud }: World) =>
  cloud.writes.filter(({ action }) => /^(Delete[^T]|DeleteTarget|Deregister|Revoke)/.test(action));

test.each([{}, { 'berth/deletion-policy': 'retain' }])(
  'the reconciler spares a Service that is wanted again, with %j',
  async (annotations) => {
    const world = await (await served(['web'], {}, annotations)).start();
    const { ports } = world.cluster.service('web')!.spec;
    const hostname = world.cluster.hostname('web');
    after(world, 'DescribeLoadBalancerAttributes', () =>
      world.cluster.apply(serviceManifest('web', { ports }, annotations)),
    );
    world.cluster.changeType('web', 'NodePort');
    await world.settle();
    expect(world.cluster.hostname('web')).toBe(hostname);
    expect(deletions(world)).toEqual([]);
  },
);

test('nothing goes if the address leads to another cluster by then, which has no such Service either', async () => {
  const world = await served(['web']);
  const [own, other] = [world.cluster.transport, new FakeCluster(world.clock, { seed: 1 }).transport];
  let moved = false;
  world.runtime.connector = async () => ({
    transport: (request) => (moved && !request.path.includes('/nodes') ? other : own)(request),
  });
  world.cluster.forceDelete('web');
  after(world, 'DescribeLoadBalancerAttributes', () => (moved = true));
  await remove(world);
  expect(deletions(world)).toEqual([]);
});

test('nothing of a deleted cluster goes if EKS has it after all', async () => {
  const world = await served(['web'], { eks: true });
  terminateInstances(world);
  const cluster = world.cloud.eksClusters.get('prod')!;
  world.cloud.eksClusters.delete('prod');
  after(world, 'DescribeLoadBalancerAttributes', () => world.cloud.eksClusters.set('prod', cluster));
  await remove(world);
  expect(deletions(world)).toEqual([]);
});

test('the backend group stays for a Service that has come meanwhile', async () => {
  const world = await served(['web']);
  world.cluster.forceDelete('web');
  after(world, 'DeleteSecurityGroup', () => world.cluster.apply(serviceManifest('new')));
  await remove(world);
  expect(leftovers(world.cloud)).toHaveLength(4);
});
