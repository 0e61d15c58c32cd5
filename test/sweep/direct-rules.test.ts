import { expect, test } from '@jest/globals';
import { addService, providerNlb, publish } from '../../demo/world/other-controllers.ts';
import { leftovers } from '../../demo/world/trace.ts';
import { besideEdge, bound } from '../binding/fixture.ts';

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
