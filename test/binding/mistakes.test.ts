import { expect, test } from '@jest/globals';
import { launchNode } from '../../demo/world/fixtures.ts';
import { ownersGroup } from '../../demo/world/owners.ts';
import { trace } from '../../demo/world/trace.ts';
import { TWO_PORTS } from '../reconcile/fixture.ts';
import { besideEdge, bound, CLUSTER_IP } from './fixture.ts';

test.each([
  ['80=edge-wbe', 'Blocked', /There is no target group edge-wbe/],
  ['81=edge-web', 'Invalid', /the Service has no port "81". Accepted: 80, http, 443, https/],
  ['80=edge-web, 443=edge-web', 'Invalid', /names the target group edge-web twice/],
  ['80=edge-web, 443=ARN', 'Invalid', /names the target group edge-web twice/],
  ['edge-web', 'Invalid', /"edge-web" has no port/],
  ['80=$(reboot)', 'Invalid', /is no target group's ARN or name/],
  [
    '80=arn:aws:elasticloadbalancing:us-east-1:111122223333:loadbalancer/net/edge/0123456789abcdef',
    'Invalid',
    /is no target group's/,
  ],
  ['80=elsewhere', 'Blocked', /elsewhere is in vpc-\w+. Name one in the cluster's VPC/],
  ['80=datagrams', 'Blocked', /has the protocol UDP, and port 80 is TCP/],
  ['80=both', 'Blocked', /has the protocol TCP_UDP, and port 80 is TCP/],
  ['80=six', 'Blocked', /has IPv6 targets. Add IPv6 to spec.ipFamilies/],
  ['80=stranger', 'Blocked', /does not accept this Service/],
])(
  'after the edit %j, the Service is %s and its group goes on following the nodes',
  async (value, reason, message) => {
    const { world, arn, targets } = await besideEdge();
    ownersGroup(world, 'elsewhere', { vpcId: world.cloud.addVpc('other').vpcId });
    ownersGroup(world, 'datagrams', { protocol: 'UDP' });
    ownersGroup(world, 'both', { protocol: 'TCP_UDP' });
    ownersGroup(world, 'six', { targetType: 'ip', ipAddressType: 'ipv6' });
    ownersGroup(world, 'stranger', { accepts: null });
    await world.create('web', TWO_PORTS, bound('80=edge-web'));
    await world.annotate('web', bound(value.replace('ARN', arn)));
    world.expectCondition(reason, message);
    expect(world.warnings('web')).toEqual([expect.stringMatching(message)]);

    launchNode(world);
    await world.settle();
    await world.expectSettled();
    expect([targets(), trace(world, 'web').ok]).toEqual([world.runningInstances(), true]);
  },
);

test('one wrong entry does not hold up the others', async () => {
  const { world, edge } = await besideEdge();
  await world.create('web', TWO_PORTS, bound('443=missing, 80=edge-web'));
  world.expectCondition('Blocked', /no target group missing/);
  expect([world.cluster.hostname('web'), trace(world, 'web').ok]).toEqual([edge.hostname, true]);
});

test('instance targets need a node port, and leave one that the Service gives up', async () => {
  const { world, targets } = await besideEdge();
  await world.create('web', CLUSTER_IP, bound('80=edge-web'));
  world.expectCondition('Blocked', /port 80 has no nodePort. Make the Service a NodePort/);
  world.cluster.changeType('web', 'NodePort');
  await world.settle();
  expect(targets()).toEqual(world.runningInstances());
  world.cluster.changeType('web', 'ClusterIP');
  await world.settle();
  expect(targets()).toEqual([]);
});

test("a group of berth's own cannot be bound", async () => {
  const { world } = await besideEdge();
  await world.create('api');
  await world.create('web', {}, bound(`80=${world.group(80, 'api').id}`));
  world.expectCondition('Blocked', /was made by berth/);
});

test('what configures a load balancer gets a Warning, even where its value is wrong, and changes nothing', async () => {
  const { world, elbWrites } = await besideEdge();
  const annotations = { ...bound('80=edge-web'), scheme: 'nonsense', 'healthcheck-path': '/up' };
  await world.create('web', { loadBalancerSourceRanges: ['10.0.0.0/8'] }, annotations);
  world.expectServing();
  expect(world.warnings('web').sort()).toEqual([
    expect.stringMatching(/^The Service's source ranges have no effect/),
    expect.stringMatching(/healthcheck-path, .*scheme have no effect beside berth\/target-groups/),
  ]);
  expect(elbWrites()).toEqual(['RegisterTargets']);
});

test("a LoadBalancer Service of another class is not berth's, whatever it names", async () => {
  const { world } = await besideEdge();
  await world.create('web', { loadBalancerClass: 'service.k8s.aws/nlb' }, bound('80=edge-web'));
  expect([world.cloud.writes, world.cluster.condition('web')]).toEqual([[], undefined]);
});

test('a stack with another class setting leaves a bound Service alone', async () => {
  const { world, targets } = await besideEdge();
  await world.create('web', {}, bound('80=edge-web'));
  world.runtime.settings.loadBalancerClass = 'example.com/other';
  await world.expectSettled();
  expect([targets(), trace(world, 'web').ok]).toEqual([world.runningInstances(), true]);
});
