// Which of a cluster's rules the bound targets of another cluster rely on.
import { expect, test } from '@jest/globals';
import type { Rule } from '../../shared/model/aws.ts';
import { openInventory } from '../../shared/cluster/connect.ts';
import { openSnapshot } from '../../shared/cluster/snapshot.ts';
import { readOwnSet } from '../../shared/orphans/read-evidence.ts';
import { withoutSharedRules } from '../../shared/node-rules/read-reliance.ts';
import { addGroup } from '../../demo/world/other-controllers.ts';
import { ownersBalancer, ownersGroup } from '../../demo/world/owners.ts';
import { World } from '../../demo/world/world.ts';
import { rule } from '../orphans/builders.ts';
import { served } from '../sweep/fixture.ts';

/** Green has one target, on port 31000 of a machine in the nodes' security group. */
function besideGreen({ groupless = false, targetType = 'instance' } = {}) {
  const world = new World();
  const { cloud } = world;
  const edge = ownersBalancer(world, 'edge', { groupless });
  const TargetGroupArn = ownersGroup(world, 'green', {
    behind: edge,
    targetType,
    accepts: 'green/default/web',
  });
  const nodes = cloud.layout.nodeGroupId;
  const { id, address } = cloud.addInstance({ groupIds: [nodes] });
  cloud.elb.RegisterTargets({
    TargetGroupArn,
    Targets: [{ Id: targetType === 'ip' ? address : id, Port: 31000 }],
  });
  const spareOf = async (rules: Record<string, Rule[]>) => {
    const snapshot = await world.clock.run(openSnapshot(world.runtime, world.ctx, false));
    return Object.fromEntries(
      await world.clock.run(withoutSharedRules(snapshot, new Map(Object.entries(rules)))),
    );
  };
  return {
    world,
    nodes,
    edge: edge.groupId!,
    spareOf,
    actions: () => cloud.calls.map(({ action }) => action),
  };
}

test.each(['instance', 'ip'])(
  'only the rule that admits its load balancer to its %s target stays',
  async (targetType) => {
    const { world, nodes, edge, spareOf, actions } = besideGreen({ targetType });
    const elsewhere = addGroup(world, 'elsewhere', 'Other nodes', {});
    const [needed, ...unneeded] = [
      rule(edge),
      rule(edge, undefined, 31001),
      rule('sg-another'),
      rule('10.0.0.0/8'),
    ];
    expect(await spareOf({ [nodes]: [needed!, ...unneeded], [elsewhere]: [needed!] })).toEqual({
      [nodes]: unneeded,
      [elsewhere]: [needed],
    });
    expect(actions()).not.toContain(targetType === 'ip' ? 'DescribeInstances' : 'DescribeNetworkInterfaces');
  },
);

test('a load balancer without security groups relies on the rules that name addresses', async () => {
  const { nodes, spareOf } = besideGreen({ groupless: true });
  expect(await spareOf({ [nodes]: [rule('10.0.0.0/8')] })).toEqual({});
});

test('nothing is read for no rule, and no tag for rules that admit no load balancer', async () => {
  const { nodes, spareOf, actions } = besideGreen();
  await spareOf({});
  expect(actions()).toEqual([]);
  await spareOf({ [nodes]: [rule('sg-another')] });
  expect(actions()).not.toContain('DescribeTags');
});

test('a backend group without direct rules is judged without reading any tag', async () => {
  const world = await served(['web']);
  const before = world.cloud.calls.length;
  const set = await world.clock.run(readOwnSet(openInventory(world.runtime, world.ctx), world.cluster.uid));
  expect(set!.users).toHaveLength(1);
  expect(world.cloud.calls.slice(before).map(({ action }) => action)).not.toContain('DescribeTags');
});
