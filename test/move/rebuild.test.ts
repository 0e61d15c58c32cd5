// A retained NLB outlives its Service and its cluster.
import { expect, test } from '@jest/globals';
import { FakeCluster } from '../../demo/world/cluster.ts';
import { terminateNode } from '../../demo/world/fixtures.ts';
import { MINUTE } from '../../shared/core/clock.ts';
import { Moves, RETAIN } from './fixture.ts';

async function rebuilt({ eks = false, deletesFirst = true, annotations = RETAIN as Record<string, string> }) {
  const world = await Moves.open({ eks, source: { annotations } });
  world.cluster.delete('new');
  if (deletesFirst) world.cluster.delete('old');
  await world.clock.advance(MINUTE);
  await world.stop();
  for (const { metadata } of world.cluster.nodes()) terminateNode(world, metadata.name);
  world.cluster = new FakeCluster(world.clock, { seed: 'rebuilt' });
  world.addNode('old');
  await world.start();
  return world;
}

function expectBack(world: Moves) {
  expect([world.publishedBy('old'), world.faults(), world.cloud.loadBalancers.size]).toEqual([
    world.hostname,
    [],
    1,
  ]);
  expect(world.nlb.tags).toMatchObject({ 'berth/cluster-uid': world.cluster.uid });
  expect(Object.keys(world.nlb.tags).filter((key) => /retained|guest/.test(key))).toEqual([]);
}

test.each([
  ['was deleted first', true, RETAIN],
  ['went with the cluster', false, RETAIN],
  ['names its NLB', true, { ...RETAIN, name: 'edge' }],
])('in a rebuilt EKS cluster, a Service that %s takes its NLB back', async (_, deletesFirst, annotations) => {
  const world = await rebuilt({ eks: true, deletesFirst, annotations });
  await world.serve('old', { annotations });
  expectBack(world);
  await world.clock.advance(30 * MINUTE);
  expect(world.resourcesOf('old')).toEqual([1, 1, 1]);
});

test.each([true, false])(
  'outside EKS it makes no NLB, and the command in its Warning finishes the job',
  async (deletesFirst) => {
    const world = await rebuilt({ deletesFirst });
    await world.serve('old', { annotations: RETAIN });
    expect([world.condition('old').reason, world.cloud.loadBalancers.size]).toEqual(['Blocked', 1]);
    const [, from] = /"berth move (\S+) --to default\/old"/.exec(world.warnings('old').join())!;
    await world.move({ from, to: 'old' });
    await world.clock.advance(MINUTE);
    expectBack(world);
  },
);

test('a Service of another name, or one that names another NLB, gets a new NLB', async () => {
  const world = await rebuilt({ eks: true });
  await world.serve('other');
  await world.serve('old', { annotations: { name: 'fresh' } });
  expect([world.cloud.loadBalancers.size, 'berth/retained' in world.nlb.tags]).toEqual([3, true]);
});

test('the NLB of a deleted Service can be moved by the name that the Service had', async () => {
  const world = await Moves.open({ source: { annotations: RETAIN } });
  world.cluster.delete('old');
  await world.clock.advance(MINUTE);
  await world.move();
  await world.clock.advance(30 * MINUTE);
  expect([world.publishedBy('new'), world.faults(), world.resourcesOf('old')]).toEqual([
    world.hostname,
    [],
    [0, 0, 0],
  ]);
});

test('a retained NLB that has moved is found by the next Service of its last name', async () => {
  const world = await Moves.open();
  await world.move();
  await world.serve('new', { annotations: RETAIN });
  world.cluster.delete('new');
  await world.drain();
  await world.serve('new', { annotations: RETAIN });
  expect([world.publishedBy('new'), world.faults()]).toEqual([world.hostname, []]);
});
