import { describe, expect, test } from '@jest/globals';
import { leftovers } from '../../demo/world/trace.ts';
import { Fixture, TWO_PORTS } from './fixture.ts';

describe('attributes and tags', () => {
  test('an attribute is reset even if the read that should show it lags', async () => {
    const world = await Fixture.open();
    await world.create('web', {}, { 'target-group-attributes': 'stickiness.enabled=true' });
    const lag = world.cloud.intercept((call, proceed) =>
      call.action === 'DescribeTargetGroupAttributes'
        ? Promise.resolve({ Attributes: [{ Key: 'stickiness.enabled', Value: 'false' }] })
        : proceed(),
    );
    await world.annotate('web', { 'target-group-attributes': undefined });
    lag();
    expect(world.group().attributes).toMatchObject({ 'stickiness.enabled': 'false' });
    await world.expectSettled();
  });

  test('removing a key that berth set restores the default, and keys that others set stay', async () => {
    const world = await Fixture.open();
    const annotations = {
      'cross-zone-load-balancing-enabled': 'True',
      'listener-attributes.TCP-80': 'tcp.idle_timeout.seconds=900',
      'target-group-attributes': 'preserve_client_ip.enabled=false,deregistration_delay.timeout_seconds=30',
      'target-group-attributes.443': 'deregistration_delay.timeout_seconds=5',
      'proxy-protocol-per-target-group': '443',
    };
    const read = () => [
      world.nlb().attributes['load_balancing.cross_zone.enabled'],
      world.listener().attributes['tcp.idle_timeout.seconds'],
      world.group(80).attributes['preserve_client_ip.enabled'],
      ...[80, 443].flatMap((port) =>
        ['deregistration_delay.timeout_seconds', 'proxy_protocol_v2.enabled'].map(
          (key) => world.group(port).attributes[key],
        ),
      ),
    ];
    await world.create('web', TWO_PORTS, annotations);
    expect(read()).toEqual(['true', '900', 'false', '30', 'false', '5', 'true']);
    await world.expectSettled();

    world.cloud.elb.ModifyLoadBalancerAttributes({
      LoadBalancerArn: world.nlb().id,
      Attributes: [{ Key: 'zonal_shift.config.enabled', Value: 'true' }],
    });
    await world.annotate('web', Object.fromEntries(Object.keys(annotations).map((key) => [key, undefined])));
    expect(read()).toEqual(['false', '350', 'true', '300', 'false', '300', 'false']);
    expect(world.nlb().attributes['zonal_shift.config.enabled']).toBe('true');
  });

  test('access logs are switched on by the older annotations, and off without them', async () => {
    const world = await Fixture.open();
    await world.create(
      'web',
      {},
      {
        'access-log-enabled': 'true',
        'access-log-s3-bucket-name': 'logs',
        'access-log-s3-bucket-prefix': 'web',
      },
    );
    expect(world.nlb().attributes).toMatchObject({
      'access_logs.s3.enabled': 'true',
      'access_logs.s3.bucket': 'logs',
      'access_logs.s3.prefix': 'web',
    });
    await world.annotate('web', { 'access-log-enabled': undefined });
    expect(world.nlb().attributes['access_logs.s3.enabled']).toBe('false');
  });

  test("tags are synced on every resource, and others' tags stay", async () => {
    const world = await Fixture.open({ settings: { defaultTags: { env: 'prod' } } });
    await world.create('web', {}, { 'additional-resource-tags': 'team=a=b, old' });
    world.cloud.elb.AddTags({ ResourceArns: [world.nlb().id], Tags: [{ Key: 'audit', Value: 'yes' }] });
    await world.annotate('web', { 'additional-resource-tags': 'team=c' });

    for (const { tags } of [world.nlb(), world.listener(), world.group(), world.ownGroup()]) {
      expect(tags).toMatchObject({ team: 'c', env: 'prod' });
      expect(tags).not.toHaveProperty('old');
    }
    expect(world.nlb().tags.audit).toBe('yes');
  });
});

describe('security groups and names', () => {
  test("the user's own groups replace berth's, are never edited, and outlive the Service", async () => {
    const world = await Fixture.open();
    await world.create('web');
    const id = world.cloud.addNodeGroup('mine', { Name: 'front' });
    world.cloud.ec2.AuthorizeSecurityGroupIngress({
      GroupId: id,
      IpPermissions: [{ IpProtocol: 'tcp', FromPort: 80, ToPort: 80, IpRanges: [{ CidrIp: '0.0.0.0/0' }] }],
    });
    const mine = world.cloud.securityGroups.get(id);

    await world.annotate('web', {
      'security-groups': 'front',
      'manage-backend-security-group-rules': 'true',
    });
    world.expectServing();
    expect(world.ownGroup()).toBeUndefined();
    await world.annotate('web', { 'manage-backend-security-group-rules': undefined });
    expect(world.nlb().groupIds).toEqual([id]);
    await world.remove('web');
    expect(leftovers(world.cloud)).toEqual([]);
    expect(world.cloud.securityGroups.get(id)).toEqual(mine);
  });

  test('a prefix list ends the open default', async () => {
    const world = await Fixture.open();
    const list = world.cloud.addPrefixList(['192.0.2.0/24']);
    await world.create('web', {}, { 'security-group-prefix-lists': list });
    expect(world.ownGroup().ingress.map(({ peer }) => peer)).toEqual([list]);
  });

  test('an NLB with a custom name is found by its tags when the annotation has gone', async () => {
    const world = await Fixture.open();
    await world.create('web', {}, { name: 'Shop-Front' });
    await world.stop();
    await world.annotate('web', { name: undefined });
    await world.start();
    expect(world.cloud.loadBalancers.all().map(({ name }) => name)).toEqual(['Shop-Front']);
    await world.remove('web');
    expect(leftovers(world.cloud)).toEqual([]);
  });

  test("a name that is somebody else's is refused, and theirs is not touched", async () => {
    const world = await Fixture.open();
    await world.create('first', {}, { name: 'shop' });
    const theirs = world.nlb('first');
    await world.create('web', {}, { name: 'shop' });
    world.expectCondition('Blocked', /name of load balancer shop is taken/);
    await world.remove('web');
    expect(world.nlb('first')).toEqual(theirs);
  });
});
