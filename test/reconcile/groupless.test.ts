import { describe, expect, test } from '@jest/globals';
import { toPairs } from '../../shared/aws/pairs.ts';
import { launchNode, launchPod, serviceManifest } from '../../demo/world/fixtures.ts';
import { addNlb, controllerNlb, providerNlb, publish } from '../../demo/world/other-controllers.ts';
import { leftovers, trace } from '../../demo/world/trace.ts';
import { Fixture, IP_TARGETS } from './fixture.ts';

const OFFICE = '198.51.100.0/24';
const PARTNER = '192.0.2.0/24';
const port = (nodePort: number) => ({ ports: [{ name: 'http', port: 80, targetPort: 8080, nodePort }] });

/** An NLB without security groups that has berth's tags, as `berth adopt` leaves one. */
async function serve(
  world: Fixture,
  name: string,
  spec: object,
  annotations = {},
  origin = 'cloud-provider',
) {
  await world.stop();
  const { metadata } = world.cluster.apply(serviceManifest(name, spec, annotations));
  const arn = addNlb(world, `old-${name}`, {
    'berth/cluster': 'prod',
    'berth/cluster-uid': world.cluster.uid,
    'berth/service': `default/${name}`,
    'berth/service-uid': metadata.uid!,
    'berth/adopted-from': `controller=${origin}`,
  });
  publish(world, name, arn);
  await world.start();
  return arn;
}

async function open(spec: object = {}, annotations = {}, origin?: string) {
  const world = await Fixture.open();
  launchPod(world, { name: 'web-1', labels: { app: 'web' } });
  await serve(
    world,
    'web',
    { ...port(31000), loadBalancerSourceRanges: [OFFICE], ...spec },
    annotations,
    origin,
  );
  return world;
}

function directRules({ cloud }: Fixture, id = cloud.layout.nodeGroupId) {
  return cloud.securityGroups
    .get(id)!
    .ingress.filter(({ description }) => description?.startsWith('berth: load balancers of cluster'))
    .map(({ protocol, from, peer }) => `${protocol} ${from} ${peer}`)
    .sort();
}

const fromSubnets = ({ cloud }: Fixture, ports: string) =>
  cloud.layout.publicSubnets.map((id) => `${ports} ${cloud.subnets.get(id)!.cidr}`);

describe('an NLB without security groups', () => {
  test('keeps its name, scheme and subnets, and has the nodes admit its clients and health checks', async () => {
    const world = await open();
    world.expectServing();
    expect(world.nlb()).toMatchObject({ name: 'old-web', scheme: 'internet-facing', groupIds: [] });
    expect(world.group().healthCheck).toMatchObject({ protocol: 'TCP', port: 'traffic-port' });
    expect(directRules(world)).toEqual(
      [`icmp 3 ${OFFICE}`, ...fromSubnets(world, 'tcp 31000'), `tcp 31000 ${OFFICE}`].sort(),
    );
    expect(trace(world, 'web', { from: '203.0.113.7' })).toMatchObject({ hop: 'target firewall' });
    await world.expectSettled();
  });

  test('follows edits of the source ranges, and never drops a client that both admit', async () => {
    const world = await open({ loadBalancerSourceRanges: [OFFICE, PARTNER] });
    const outages = world.outages({ from: '198.51.100.9' });
    await world.editSpec('web', { loadBalancerSourceRanges: [OFFICE] });
    expect(trace(world, 'web', { from: '192.0.2.1' }).ok).toBe(false);
    await world.editSpec('web', { loadBalancerSourceRanges: undefined });
    expect(directRules(world)).toEqual(['icmp 3 0.0.0.0/0', 'tcp 31000 0.0.0.0/0']);
    await world.editSpec('web', { loadBalancerSourceRanges: ['198.51.100.0/25'] });
    expect(trace(world, 'web', { from: '198.51.100.200' }).ok).toBe(false);
    expect(outages).toEqual([]);
    world.expectServing();
  });

  test('admits only its own subnets to the health check of the Local policy', async () => {
    const world = await open(
      { externalTrafficPolicy: 'Local', healthCheckNodePort: 32000 },
      {},
      'load-balancer-controller',
    );
    world.expectServing();
    expect(directRules(world)).toEqual([`tcp 31000 ${OFFICE}`, ...fromSubnets(world, 'tcp 32000')]);
  });

  test('says that source ranges cannot hold for pods that do not see the clients', async () => {
    const world = await open({}, IP_TARGETS);
    world.expectServing();
    expect(directRules(world)).toEqual(fromSubnets(world, 'tcp 8080'));
    expect(world.warnings('web').join()).toMatch(/do not keep everybody else out.*preserve_client_ip/);

    const outages = world.outages();
    await world.annotate('web', { 'target-group-attributes': 'preserve_client_ip.enabled=true' });
    expect(directRules(world)).toContain(`tcp 8080 ${OFFICE}`);
    await world.annotate('web', { 'target-group-attributes': undefined });
    expect(directRules(world)).toEqual(fromSubnets(world, 'tcp 8080'));
    expect(outages).toEqual([]);
  });

  test('keeps its rules through an invalid edit, and gives them to a new node', async () => {
    const world = await open();
    const before = directRules(world);
    await world.annotate('web', { 'healthcheck-interval': 'soon' }, { loadBalancerSourceRanges: undefined });
    const group = world.cloud.addNodeGroup('more-nodes');
    launchNode(world, { groupIds: [group] });
    await world.settle();
    expect([directRules(world), directRules(world, group)]).toEqual([before, before]);
  });

  test('refuses security groups, which would need a new NLB', async () => {
    const world = await open();
    await world.annotate('web', { 'security-groups': world.cloud.layout.nodeGroupId });
    world.expectCondition('Invalid', /AWS gives none to an NLB that was made without.*new DNS name/);
    expect(trace(world, 'web').ok).toBe(true);
  });

  test('names the quota when its rules do not fit, and holds up no other Service', async () => {
    const world = await open();
    const many = Array.from({ length: 40 }, (_, index) => `198.51.100.${index}/32`);
    await world.editSpec('web', { loadBalancerSourceRanges: many });
    world.expectCondition('Blocked', /Inbound or outbound rules per security group/);
    expect(trace(world, 'web').ok).toBe(true);

    await world.create('api');
    await serve(world, 'shop', port(31001));
    world.expectServing('api');
    world.expectServing('shop');
    await world.editSpec('web', { loadBalancerSourceRanges: [PARTNER] });
    world.expectServing();
  });

  test("takes its rules with it, but for one that another controller's NLB uses too", async () => {
    const world = await open({}, { 'healthcheck-port': '10256' });
    world.cluster.apply(serviceManifest('old', { loadBalancerClass: undefined }));
    const other = providerNlb(world, 'old', { nodePort: 31500, healthPort: 10256 });
    publish(world, 'old', other.arn);
    await world.remove('web');
    expect(directRules(world)).toEqual(fromSubnets(world, 'tcp 10256'));

    world.cloud.elb.DeleteLoadBalancer({ LoadBalancerArn: other.arn });
    await world.sweep();
    expect([directRules(world), leftovers(world.cloud)]).toEqual([[], []]);
  });

  test('keeps its rules while it is released, and loses them when it is retained without targets', async () => {
    const world = await open({}, { 'berth/deletion-policy': 'retain' });
    await serve(world, 'shop', port(31001), {}, 'load-balancer-controller');
    await world.remove('web');
    expect(directRules(world)).toEqual(['tcp 31001 0.0.0.0/0']);

    const Tags = toPairs({ 'berth/retained': 'released 2026-01-01T00:00:00Z' });
    world.cloud.elb.AddTags({ ResourceArns: [world.nlb('shop').id], Tags });
    world.cluster.forceDelete('shop');
    await world.create('api');
    expect(directRules(world)).toEqual(['tcp 31001 0.0.0.0/0']);
  });

  test('admits only whom it did before its adoption, while the Service names no source', async () => {
    const origin = 'load-balancer-controller sources=10.0.0.0/16';
    const world = await open({ loadBalancerSourceRanges: undefined }, {}, origin);
    expect(directRules(world)).toEqual(['tcp 31000 10.0.0.0/16']);
  });
});

test("names the owner of another controller's NLB whose name a Service asks for", async () => {
  const world = await Fixture.open();
  controllerNlb(world, 'shop/old', { name: 'front' });
  await world.create('web', {}, { name: 'front' });
  world.expectCondition(
    'Blocked',
    /AWS Load Balancer Controller has it for the Service "shop\/old".*berth adopt/,
  );
  expect(world.cluster.condition('web').message).not.toMatch(/delete/);
});
