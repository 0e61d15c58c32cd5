import { expect, test } from '@jest/globals';
import { launchPod } from '../../demo/world/fixtures.ts';
import { ownersBalancer, ownersGroup } from '../../demo/world/owners.ts';
import { leftovers, trace } from '../../demo/world/trace.ts';
import { openSnapshot } from '../../shared/cluster/snapshot.ts';
import { assessCluster } from '../../shared/engine/assess-cluster.ts';
import type { Fixture } from '../reconcile/fixture.ts';
import { besideEdge, bound, labels } from './fixture.ts';

const rulesOf = ({ cloud }: Fixture) =>
  cloud.securityGroups
    .get(cloud.layout.nodeGroupId)!
    .ingress.filter(({ description }) => description?.startsWith('berth'))
    .map(({ protocol, from, to, peer }) => `${protocol} ${from}-${to} ${peer}`)
    .sort();

test('rules grow with load balancers, not Services, and go with their last user', async () => {
  const { world, edge } = await besideEdge();
  const other = ownersBalancer(world, 'other');
  ownersGroup(world, 'edge-api', { behind: edge, port: 81, accepts: 'prod/default/api' });
  ownersGroup(world, 'other-dns', { behind: other, accepts: 'prod/default/dns' });
  for (const [name, group] of Object.entries({ web: 'edge-web', api: 'edge-api', dns: 'other-dns' })) {
    await world.create(name, {}, bound(`80=${group}`));
  }
  const [ofEdge, ofOther] = [edge, other].map(({ groupId }) => `tcp 30000-32767 ${groupId}`);
  expect(rulesOf(world)).toEqual([ofEdge, ofOther].sort());

  await world.remove('web');
  expect(rulesOf(world)).toHaveLength(2);
  await world.remove('api');
  expect(rulesOf(world)).toEqual([ofOther]);
});

test('a reconcile that read the Services before a group was bound leaves the rule that the group needs', async () => {
  const { world } = await besideEdge();
  await world.create('web', {}, bound('80=edge-web'));
  for (const group of world.cloud.targetGroups.all()) group.targets = [];
  const snapshot = await world.clock.run(openSnapshot(world.runtime, world.ctx, false));
  Object.assign(snapshot, { services: async () => [] });
  const { plan } = await world.clock.run(assessCluster(snapshot, []));
  expect([rulesOf(world).length, plan.steps]).toEqual([1, []]);
});

test('berth writes no rule when it is told not to, and takes back those that it wrote', async () => {
  const { world, targets } = await besideEdge();
  const unmanaged = { 'manage-backend-security-group-rules': 'false' };
  world.cloud.securityGroups.update(world.cloud.layout.nodeGroupId, {
    ingress: [{ protocol: '-1', peer: '10.0.0.0/16' }],
  });
  await world.create('web', {}, { ...bound('80=edge-web'), ...unmanaged });
  expect([targets(), rulesOf(world), leftovers(world.cloud)]).toEqual([world.runningInstances(), [], []]);

  await world.annotate('web', { 'manage-backend-security-group-rules': undefined });
  expect(rulesOf(world)).toHaveLength(1);
  await world.annotate('web', unmanaged);
  expect(rulesOf(world)).toEqual([]);
});

test("a pod's own security group is opened too", async () => {
  const { world } = await besideEdge({ targetType: 'ip' });
  await world.create('web', {}, bound('80=edge-web'));
  const { address } = launchPod(world, { name: 'a', labels, groupIds: [world.cloud.addNodeGroup('pods')] });
  await world.settle();
  expect(trace(world, 'web')).toMatchObject({ ok: true, targets: [address] });
});

test('behind an NLB without security groups, the nodes admit the source ranges on the node port alone', async () => {
  const { world } = await besideEdge({}, { groupless: true });
  await world.create('web', { loadBalancerSourceRanges: ['198.51.100.0/24'] }, bound('80=edge-web'));
  world.expectServing();
  const { nodePort } = world.cluster.service('web')!.spec.ports[0];
  expect(rulesOf(world).filter((rule) => !rule.includes(' 10.0.'))).toEqual([
    `tcp ${nodePort}-${nodePort} 198.51.100.0/24`,
  ]);
  expect([trace(world, 'web', { from: '203.0.113.7' }).ok, world.warnings('web')]).toEqual([false, []]);
  await world.expectSettled();
  await world.remove('web');
  expect(rulesOf(world)).toEqual([]);
});

test('a group on standby gets its rules within a minute of a listener naming it', async () => {
  const { world, edge, arn } = await besideEdge({ behind: undefined, targetType: 'ip' });
  await world.create('web', {}, bound('80=edge-web'));
  launchPod(world, { name: 'a', labels: { app: 'web' } });
  await world.clock.advance(70_000);
  const DefaultActions = [{ Type: 'forward' as const, TargetGroupArn: arn }];
  world.cloud.elb.CreateListener({ LoadBalancerArn: edge.arn, Protocol: 'TCP', Port: 80, DefaultActions });
  await world.clock.advance(60_000);
  expect(world.nodeRules()).toEqual(['tcp 0-65535']);
});
