import { describe, expect, test } from '@jest/globals';
import { leftovers } from '../fake/trace.ts';
import { Scene, TWO_PORTS } from './scene.ts';

describe('attributes and tags', () => {
  test('removing a key that berth set restores the default, and keys that others set stay', async () => {
    const scene = await Scene.open();
    const annotations = {
      'cross-zone-load-balancing-enabled': 'True',
      'listener-attributes.TCP-80': 'tcp.idle_timeout.seconds=900',
      'target-group-attributes': 'preserve_client_ip.enabled=false,deregistration_delay.timeout_seconds=30',
      'target-group-attributes.443': 'deregistration_delay.timeout_seconds=5',
      'proxy-protocol-per-target-group': '443',
    };
    const read = () => [
      scene.nlb().attributes['load_balancing.cross_zone.enabled'],
      scene.listener().attributes['tcp.idle_timeout.seconds'],
      scene.group(80).attributes['preserve_client_ip.enabled'],
      ...[80, 443].flatMap((port) =>
        ['deregistration_delay.timeout_seconds', 'proxy_protocol_v2.enabled'].map(
          (key) => scene.group(port).attributes[key],
        ),
      ),
    ];
    await scene.create('web', TWO_PORTS, annotations);
    expect(read()).toEqual(['true', '900', 'false', '30', 'false', '5', 'true']);
    await scene.expectSettled();

    scene.cloud.elb.ModifyLoadBalancerAttributes({
      LoadBalancerArn: scene.nlb().id,
      Attributes: [{ Key: 'zonal_shift.config.enabled', Value: 'true' }],
    });
    await scene.annotate('web', Object.fromEntries(Object.keys(annotations).map((key) => [key, undefined])));
    expect(read()).toEqual(['false', '350', 'true', '300', 'false', '300', 'false']);
    expect(scene.nlb().attributes['zonal_shift.config.enabled']).toBe('true');
  });

  test('access logs are switched on by the older annotations, and off without them', async () => {
    const scene = await Scene.open();
    await scene.create(
      'web',
      {},
      {
        'access-log-enabled': 'true',
        'access-log-s3-bucket-name': 'logs',
        'access-log-s3-bucket-prefix': 'web',
      },
    );
    expect(scene.nlb().attributes).toMatchObject({
      'access_logs.s3.enabled': 'true',
      'access_logs.s3.bucket': 'logs',
      'access_logs.s3.prefix': 'web',
    });
    await scene.annotate('web', { 'access-log-enabled': undefined });
    expect(scene.nlb().attributes['access_logs.s3.enabled']).toBe('false');
  });

  test("tags converge on every resource, and others' tags stay", async () => {
    const scene = await Scene.open({ settings: { defaultTags: { env: 'prod' } } });
    await scene.create('web', {}, { 'additional-resource-tags': 'team=a=b, old' });
    scene.cloud.elb.AddTags({ ResourceArns: [scene.nlb().id], Tags: [{ Key: 'audit', Value: 'yes' }] });
    await scene.annotate('web', { 'additional-resource-tags': 'team=c' });

    for (const { tags } of [scene.nlb(), scene.listener(), scene.group(), scene.ownGroup()]) {
      expect(tags).toMatchObject({ team: 'c', env: 'prod' });
      expect(tags).not.toHaveProperty('old');
    }
    expect(scene.nlb().tags.audit).toBe('yes');
  });
});

describe('security groups and names', () => {
  test("the user's own groups replace berth's, are never edited, and outlive the Service", async () => {
    const scene = await Scene.open();
    await scene.create('web');
    const id = scene.cloud.addNodeGroup('mine', { Name: 'front' });
    scene.cloud.ec2.AuthorizeSecurityGroupIngress({
      GroupId: id,
      IpPermissions: [{ IpProtocol: 'tcp', FromPort: 80, ToPort: 80, IpRanges: [{ CidrIp: '0.0.0.0/0' }] }],
    });
    const mine = scene.cloud.securityGroups.get(id);

    await scene.annotate('web', {
      'security-groups': 'front',
      'manage-backend-security-group-rules': 'true',
    });
    scene.expectServing();
    expect(scene.ownGroup()).toBeUndefined();
    await scene.annotate('web', { 'manage-backend-security-group-rules': undefined });
    expect(scene.nlb().groupIds).toEqual([id]);
    await scene.remove('web');
    expect(leftovers(scene.cloud)).toEqual([]);
    expect(scene.cloud.securityGroups.get(id)).toEqual(mine);
  });

  test('a prefix list ends the open default', async () => {
    const scene = await Scene.open();
    const list = scene.cloud.addPrefixList(['192.0.2.0/24']);
    await scene.create('web', {}, { 'security-group-prefix-lists': list });
    expect(scene.ownGroup().ingress.map(({ peer }) => peer)).toEqual([list]);
  });

  test('an NLB with a custom name is found by its tags when the annotation has gone', async () => {
    const scene = await Scene.open();
    await scene.create('web', {}, { name: 'Shop-Front' });
    await scene.stop();
    await scene.annotate('web', { name: undefined });
    await scene.start();
    expect(scene.cloud.loadBalancers.all().map(({ name }) => name)).toEqual(['Shop-Front']);
    await scene.remove('web');
    expect(leftovers(scene.cloud)).toEqual([]);
  });

  test("a name that is somebody else's is refused, and theirs is not touched", async () => {
    const scene = await Scene.open();
    await scene.create('first', {}, { name: 'shop' });
    const theirs = scene.nlb('first');
    await scene.create('web', {}, { name: 'shop' });
    scene.expectCondition('Blocked', /name of load balancer shop is taken/);
    await scene.remove('web');
    expect(scene.nlb('first')).toEqual(theirs);
  });
});
