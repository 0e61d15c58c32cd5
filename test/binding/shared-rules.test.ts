// Blue and green clusters whose nodes share a security group, in which blue's berth has admitted the load balancer.
import { expect, test } from '@jest/globals';
import { MINUTE } from '../../shared/core/clock.ts';
import { accessDenied } from '../../demo/world/cloud.ts';
import { providerNlb } from '../../demo/world/other-controllers.ts';
import { ownersBalancer, ownersGroup } from '../../demo/world/owners.ts';
import { leftovers } from '../../demo/world/trace.ts';
import { Fixture } from '../reconcile/fixture.ts';
import { look, newWorld, remove, teardown } from '../sweep/fixture.ts';
import { bound } from './fixture.ts';

async function besideGreen({ targetType = 'instance', accepts = 'green/default/web' } = {}) {
  const world = await Fixture.open({ eks: true });
  const { cloud } = world;
  const edge = ownersBalancer(world);
  ownersGroup(world, 'blue', { behind: edge });
  const TargetGroupArn = ownersGroup(world, 'green', { behind: edge, port: 81, targetType, accepts });
  await world.create('web', {}, bound('80=blue'));
  const { id, address } = cloud.addInstance({ groupIds: [cloud.layout.nodeGroupId] });
  const green = { TargetGroupArn, Targets: [{ Id: targetType === 'ip' ? address : id, Port: 31000 }] };
  cloud.elb.RegisterTargets(green);
  const isAdmitted = () =>
    cloud.securityGroups.get(cloud.layout.nodeGroupId)!.ingress.some(({ peer }) => peer === edge.groupId);
  return { world, green, isAdmitted };
}

async function abandoned(options?: Parameters<typeof besideGreen>[0]) {
  const site = await besideGreen(options);
  await site.world.stop();
  site.world.cluster.forceDelete('web');
  return site;
}

test.each([
  [false, 'green'],
  [true, 'green'],
  [false, 'prod'],
  [true, 'prod'],
])(
  "the rule stays while green relies on it (blue's other Services: %s; green's name: %s)",
  async (more, name) => {
    const { world, green, isAdmitted } = await besideGreen({ accepts: `${name}/default/web` });
    if (more) await world.create('api');
    await world.remove('web');
    await world.sweep();
    expect(isAdmitted()).toBe(true);

    world.cloud.elb.DeregisterTargets(green);
    await world.sweep();
    expect(isAdmitted()).toBe(false);
  },
);

test("the deployed sweep leaves the rule after blue's deletion, until green has no target behind it", async () => {
  const { world, green, isAdmitted } = await besideGreen();
  const anHour = async () => {
    for (let sweeps = 0; sweeps < 4; sweeps++) {
      await world.sweep();
      await world.clock.advance(15 * MINUTE);
    }
  };
  world.cloud.eksClusters.delete('prod');
  const blues = world.runningInstances().filter((id) => id !== green.Targets[0]!.Id);
  for (const id of blues) world.cloud.terminateInstance(id);
  await anHour();
  expect(isAdmitted()).toBe(true);

  world.cloud.elb.DeregisterTargets(green);
  await anHour();
  expect([isAdmitted(), leftovers(world.cloud)]).toEqual([false, []]);
});

test.each(['instance', 'ip'])(
  'a sweep or teardown keeps it for %s targets, and says why',
  async (targetType) => {
    const { world, isAdmitted } = await abandoned({ targetType });
    const why = "another cluster's targets in green rely on its rules";
    expect(JSON.stringify((await remove(world)).findings)).toContain(why);
    expect((await teardown(world)).blockers).toMatchObject([{ why: expect.stringContaining(why) }]);
    expect(isAdmitted()).toBe(true);

    await teardown(world, { force: true });
    expect(isAdmitted()).toBe(false);
  },
);

test('a sweep that may not look addresses up takes them to be behind the rule', async () => {
  const { world } = await abandoned({ targetType: 'ip' });
  world.cloud.intercept((call, proceed) => {
    if (call.action === 'DescribeNetworkInterfaces') throw accessDenied('ec2', call.action);
    return proceed();
  });
  expect((await look(world)).findings.map(({ verdict }) => verdict)).toEqual(['in-use']);
});

test('a teardown keeps it for a target that came while the list was being read', async () => {
  const { world, green, isAdmitted } = await abandoned();
  world.cloud.elb.DeregisterTargets(green);
  let reads = 0;
  world.cloud.intercept(async (call, proceed) => {
    const reply = await proceed();
    if (call.action === 'DescribeTargetHealth' && ++reads === 2) world.cloud.elb.RegisterTargets(green);
    return reply;
  });
  await teardown(world);
  expect(isAdmitted()).toBe(true);
});

test("the cluster's own targets, and another's that fail their checks, do not keep it", async () => {
  const own = await abandoned({ accepts: 'prod/default/api' });
  own.world.cloud.elb.DeregisterTargets(own.green);
  own.world.cloud.elb.RegisterTargets({
    ...own.green,
    Targets: [{ Id: own.world.runningInstances()[0], Port: 31000 }],
  });
  const failing = await abandoned();
  failing.world.cloud.health.set(failing.green.Targets[0]!.Id, 'unhealthy');
  for (const { world, isAdmitted } of [own, failing]) {
    await teardown(world);
    expect(isAdmitted()).toBe(false);
  }
});

test('a sweep keeps it for a machine that is no node, since a second cluster may have the same name', async () => {
  const { world, green, isAdmitted } = await abandoned({ accepts: 'prod/default/api' });
  const { findings } = await remove(world);
  expect(findings).toMatchObject([
    { verdict: 'unknown', evidence: expect.stringContaining(green.Targets[0]!.Id) },
  ]);
  expect(isAdmitted()).toBe(true);
});

test("another controller's orphaned NLB is not kept for a bound target on its old node port", async () => {
  const world = newWorld();
  const { arn, nodePort } = providerNlb(world, 'old');
  const behind = ownersBalancer(world, 'edge', { groupless: true });
  const TargetGroupArn = ownersGroup(world, 'green', { behind, accepts: 'green/default/web' });
  const { id } = world.cloud.addInstance({ groupIds: [world.cloud.layout.nodeGroupId] });
  world.cloud.elb.RegisterTargets({ TargetGroupArn, Targets: [{ Id: id, Port: nodePort }] });
  await remove(world);
  expect(world.cloud.loadBalancers.get(arn)).toBeUndefined();
});
