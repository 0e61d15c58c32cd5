// A Service that brings its own security groups, and says nothing of node rules.
import { expect, test } from '@jest/globals';
import type { Rule } from '../../demo/world/aws/records.ts';
import { launchPod } from '../../demo/world/fixtures.ts';
import { leftovers, trace } from '../../demo/world/trace.ts';
import { Fixture, IP_TARGETS, PUBLIC } from './fixture.ts';

const MANAGE = 'manage-backend-security-group-rules';
const tcp = (from: number, to: number, peer: string): Rule => ({ protocol: 'tcp', from, to, peer });
const NODE_RULES = ['tcp 10256-10256', 'tcp 30000-32767'];

async function withOwnGroup(nodeRules: (own: string) => Rule[] = () => [], annotations = {}) {
  const world = await Fixture.open();
  const { securityGroups, layout } = world.cloud;
  const addGroup = (name: string) => {
    const id = world.cloud.addNodeGroup(name);
    securityGroups.update(id, { ingress: [tcp(80, 80, '0.0.0.0/0')] });
    return id;
  };
  const own = addGroup('front');
  securityGroups.update(layout.nodeGroupId, { ingress: nodeRules(own) });
  launchPod(world, { name: 'a', labels: { app: 'web' } });
  await world.create('web', {}, { ...PUBLIC, 'security-groups': own, ...annotations });
  return { world, own, addGroup };
}

test.each<[string, (own: string) => Rule[], object, string[]]>([
  ['nothing', () => [], {}, NODE_RULES],
  ['nothing, with IP targets', () => [], IP_TARGETS, ['tcp 0-65535']],
  ['the VPC, which the clients are not in', () => [tcp(0, 65535, '10.0.0.0/16')], {}, NODE_RULES],
  ['the VPC, which the NLB is in', () => [tcp(0, 65535, '10.0.0.0/16')], IP_TARGETS, []],
  ['the group', (own) => [tcp(0, 65535, own)], {}, []],
  ['the traffic, but not the check', (own) => [tcp(30000, 32767, own)], {}, Array(3).fill('tcp 10256-10256')],
])('where the nodes admit %s, berth adds what is missing', async (_, nodeRules, annotations, added) => {
  const { world, own } = await withOwnGroup(nodeRules, annotations);
  await world.sweep();
  world.expectServing();
  expect([world.nodeRules(), world.nlb().groupIds]).toEqual([added, [own]]);
  expect(leftovers(world.cloud).join().includes('backend')).toBe(added.length > 0);
  await world.expectSettled();
  await world.remove('web');
  expect([world.nodeRules(), leftovers(world.cloud)]).toEqual([[], []]);
});

test("a rule of the user's that admits only some clients is not widened", async () => {
  const { world } = await withOwnGroup(() => [tcp(30000, 32767, '198.51.100.0/24')]);
  expect(['198.51.100.1', '203.0.113.7'].map((from) => trace(world, 'web', { from }).ok)).toEqual([
    true,
    false,
  ]);
});

test('the rules follow edits without a gap, and go when the annotation says false', async () => {
  const { world, own, addGroup } = await withOwnGroup();
  const outages = world.outages();
  for (const edit of [
    { scheme: 'wrong' },
    { ...PUBLIC, 'security-groups': addGroup('next') },
    { 'security-groups': undefined },
    { 'security-groups': own },
  ]) {
    await world.annotate('web', edit);
    await world.sweep();
  }
  expect(outages).toEqual([]);
  await world.annotate('web', { [MANAGE]: 'false' });
  expect(
    world.cloud.securityGroups
      .get(world.cloud.layout.nodeGroupId)!
      .ingress.filter(({ peer }) => peer === own),
  ).toEqual([]);
});

test("berth's rule lets go of the user's group as soon as the NLB has", async () => {
  const { world, own } = await withOwnGroup();
  await world.annotate('web', { 'security-groups': undefined });
  const { ingress } = world.cloud.securityGroups.get(world.cloud.layout.nodeGroupId)!;
  expect(ingress.filter(({ peer }) => peer === own)).toEqual([]);
});
