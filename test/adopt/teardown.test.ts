import { expect, test } from '@jest/globals';
import { instanceOf } from '../../demo/world/fixtures.ts';
import { MINUTE } from '../../shared/core/clock.ts';
import { planTeardown } from '../../shared/commands/teardown/plan.ts';
import { tearDown } from '../../shared/commands/teardown/teardown.ts';
import { Handovers, RESTRICTED } from './fixture.ts';

async function tornDown(isProtected: boolean) {
  const world = await Handovers.open({ peer: 'provider', spec: RESTRICTED });
  const { cloud, clock, runtime, ctx } = world;
  await world.run('adopt');
  await world.stop();
  const { id, attributes } = world.nlb;
  cloud.loadBalancers.update(id, {
    attributes: { ...attributes, 'deletion_protection.enabled': String(isProtected) },
  });
  const plan = await clock.run(planTeardown(runtime, ctx, { force: true }));
  await clock.run(tearDown(ctx, plan, { until: clock.now() + 5 * MINUTE, onWait: () => {} }));
  const rules = cloud.securityGroups.get(cloud.layout.nodeGroupId)!.ingress;
  return { world, rules: rules.filter(({ description }) => description?.startsWith('berth')) };
}

test('a teardown removes an adopted NLB with its old target group and its rules on the nodes', async () => {
  const { world, rules } = await tornDown(false);
  expect([world.cloud.loadBalancers.size, world.cloud.targetGroups.size, rules]).toEqual([0, 0, []]);
});

test('a teardown leaves the rules of a protected NLB that has no security group', async () => {
  const { world } = await tornDown(true);
  expect([world.cloud.loadBalancers.size, world.incidents]).toEqual([1, []]);
});

test("an NLB that has both controllers' tags goes with its EKS cluster", async () => {
  const world = await Handovers.open({ peer: 'provider', spec: RESTRICTED }, { eks: true });
  const { cloud, cluster, clock } = world;
  const providers = world.nlb.tags;
  await world.run('adopt');
  // As a hand-back leaves it, if the command dies after its first step.
  cloud.loadBalancers.update(world.nlb.id, { tags: { ...providers, ...world.nlb.tags } });
  cloud.eksClusters.delete('prod');
  for (const node of cluster.nodes()) cloud.terminateInstance(instanceOf(node)!);
  await clock.advance(40 * MINUTE);
  expect([cloud.loadBalancers.size, cloud.targetGroups.size]).toEqual([0, 0]);
});
