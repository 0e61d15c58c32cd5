import { expect, test } from '@jest/globals';
import { addService, providerNlb, publish } from '../../demo/world/other-controllers.ts';
import { leftovers } from '../../demo/world/trace.ts';
import { release } from '../../shared/commands/release.ts';
import { besideEdge, bound } from '../binding/fixture.ts';
import { Fixture } from '../reconcile/fixture.ts';

test("an NLB without security groups does not keep a rule that cites another NLB's group", async () => {
  const { world } = await besideEdge();
  addService(world, 'other');
  publish(world, 'other', providerNlb(world, 'other').arn);
  await world.create('web', {}, bound('80=edge-web'));
  world.cluster.delete('web');
  await world.settle();
  await world.sweep();
  expect(leftovers(world.cloud)).toEqual([]);
});

test("an NLB without security groups keeps no rule that cites another NLB's group, while berth has other Services", async () => {
  const { world } = await besideEdge();
  addService(world, 'other');
  publish(world, 'other', providerNlb(world, 'other').arn);
  await world.create('api');
  await world.create('web', {}, bound('80=edge-web'));
  world.cluster.delete('web');
  await world.settle();
  const { ingress } = world.cloud.securityGroups.get(world.cloud.layout.nodeGroupId)!;
  expect(ingress.filter(({ description }) => description?.startsWith('berth: load balancers of'))).toEqual(
    [],
  );
});

test("a released NLB with the user's own security group keeps its rules when the last Service goes", async () => {
  const world = await Fixture.open();
  const own = world.cloud.addNodeGroup('front');
  await world.create('web', {}, { 'security-groups': own });
  const rules = world.nodeRules();
  await world.stop();
  await world.clock.run(release(world.runtime, world.ctx));
  world.cluster.forceDelete('web');
  await world.sweep();
  expect(rules).not.toEqual([]);
  expect(world.nodeRules()).toEqual(rules);
});
