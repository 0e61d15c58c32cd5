// A load balancer in a central ingress VPC.
import { expect, test } from '@jest/globals';
import { inspectServices } from '../../shared/commands/status/status.ts';
import { launchPod } from '../../demo/world/fixtures.ts';
import { ownersBalancer, ownersGroup } from '../../demo/world/owners.ts';
import { leftovers } from '../../demo/world/trace.ts';
import { Fixture } from '../reconcile/fixture.ts';
import { bound, labels } from './fixture.ts';

async function behindIngressVpc(link: string, { groupless = false, targetType = 'ip' } = {}) {
  const world = await Fixture.open();
  const { cloud } = world;
  const layout = cloud.addVpc('ingress');
  if (link === 'peering') cloud.peerings.push([layout.vpcId, cloud.layout.vpcId]);
  if (link === 'transit') {
    cloud.routeTables.update(cloud.routeTables.all()[1]!.id, {
      routes: [{ cidr: '10.0.0.0/8', via: 'tgw-1' }],
    });
  }
  const behind = ownersBalancer(world, 'edge', { layout, groupless });
  const arn = ownersGroup(world, 'edge-web', { behind, targetType, vpcId: layout.vpcId });
  const { address } = launchPod(world, { name: 'a', labels });
  await world.create('web', {}, bound('80=edge-web'));
  return { world, arn, address };
}

test.each([
  ['peering', false, 1],
  ['peering', true, 3],
  ['transit', false, 3],
])(
  'over %s (no security groups: %s) the pods are registered and admit it',
  async (link, groupless, rules) => {
    const { world, arn, address } = await behindIngressVpc(link, { groupless });
    world.expectServing();
    expect(world.cloud.targetGroups.get(arn)!.targets).toMatchObject([{ id: address, zone: 'all' }]);
    expect([world.warnings('web'), world.nodeRules().length]).toEqual([[], rules]);
    await world.expectSettled();
    const [report] = await world.clock.run(inspectServices(world.runtime, world.ctx));
    expect(report!.checks.filter(({ verdict }) => verdict === 'fail')).toEqual([]);
    await world.remove('web');
    expect([world.cloud.targetsOf(arn), leftovers(world.cloud), world.nodeRules()]).toEqual([[], [], []]);
  },
);

test('a sweep finds the targets that a forced delete has left there', async () => {
  const { world, arn } = await behindIngressVpc('peering');
  world.cluster.forceDelete('web');
  await world.sweep();
  expect([world.cloud.targetsOf(arn), world.nodeRules()]).toEqual([[], []]);
});

test.each([
  ['none', 'ip'],
  ['peering', 'instance'],
])('with the link %s, %s targets are refused', async (link, targetType) => {
  const { world } = await behindIngressVpc(link, { targetType });
  world.expectCondition('Blocked', /with ip targets in a VPC that peering/);
});
