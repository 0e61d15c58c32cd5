import { describe, expect, test } from '@jest/globals';
import { launchPod } from '../fake/fixtures.ts';
import { leftovers, trace } from '../fake/trace.ts';
import { IP_TARGETS, PUBLIC, Scene } from './scene.ts';

const TWO_PORTS = {
  ports: [
    { name: 'http', port: 80, targetPort: 8080 },
    { name: 'https', port: 443, targetPort: 8443 },
  ],
};

async function expectSettled(scene: Scene) {
  const calls = await scene.callsDuring(() => scene.sweep());
  expect(calls.filter(({ write }) => write)).toEqual([]);
}

describe('TLS', () => {
  test('certificates, policy, ALPN and the backend protocol are set, changed and removed in place', async () => {
    const scene = await Scene.open();
    const [a, b, c] = [
      scene.cloud.addCertificate(),
      scene.cloud.addCertificate(),
      scene.cloud.addCertificate(),
    ];
    await scene.create('web', TWO_PORTS, {
      'ssl-cert': `${a},\n ${b},`,
      'ssl-ports': 'https',
      'alpn-policy': 'http2preferred',
      'backend-protocol': 'SSL',
    });
    scene.expectServing();
    expect(scene.listener(443)).toMatchObject({
      protocol: 'TLS',
      certificate: a,
      extraCertificates: [b],
      sslPolicy: 'ELBSecurityPolicy-2016-08',
      alpnPolicy: 'HTTP2Preferred',
    });
    expect([scene.listener(80).protocol, scene.group(80).protocol, scene.group(443).protocol]).toEqual([
      'TCP',
      'TCP',
      'TLS',
    ]);
    await expectSettled(scene);

    const sslPolicy = 'ELBSecurityPolicy-TLS13-1-2-2021-06';
    await scene.annotate('web', {
      'ssl-cert': `${c},${a}`,
      'ssl-ports': '*',
      'ssl-negotiation-policy': sslPolicy,
      'alpn-policy': undefined,
    });
    for (const port of [80, 443])
      expect(scene.listener(port)).toMatchObject({
        protocol: 'TLS',
        certificate: c,
        extraCertificates: [a],
        sslPolicy,
      });
    await expectSettled(scene);

    await scene.annotate('web', {
      'ssl-cert': undefined,
      'ssl-ports': undefined,
      'ssl-negotiation-policy': undefined,
      'backend-protocol': undefined,
    });
    scene.expectServing();
    expect([scene.listener(443).protocol, scene.group(443).protocol]).toEqual(['TCP', 'TCP']);
    await expectSettled(scene);
  });

  test('an unknown certificate is Blocked, the Service serves as it was, and a sweep tries again', async () => {
    const scene = await Scene.open();
    await scene.create('web');
    const arn = 'arn:aws:acm:us-east-1:111122223333:certificate/00000000-0000-0000-0000-000000000000';
    await scene.annotate('web', { 'ssl-cert': arn });
    scene.expectCondition('Blocked', /CertificateNotFound/);
    expect(trace(scene, 'web').ok).toBe(true);

    scene.cloud.addCertificate(arn);
    await scene.sweep();
    expect(scene.listener().protocol).toBe('TLS');
    scene.expectServing();
  });

  test.each([
    [{ 'ssl-ports': '8443' }, /ssl-ports has the value "8443".*Accepted: .*80/],
    [{ 'backend-protocol': 'tls' }, /backend-protocol has the value "tls".*Accepted: tcp, ssl/],
  ])('%j is refused before any AWS call', async (annotations, message) => {
    const scene = await Scene.open();
    expect(await scene.callsDuring(() => scene.create('web', {}, annotations))).toEqual([]);
    expect(scene.warnings('web')).toEqual([expect.stringMatching(message)]);
  });
});

describe('TCP and UDP on one port', () => {
  const tcp = { name: 'tcp', port: 53, protocol: 'TCP' };
  const udp = { name: 'udp', port: 53, protocol: 'UDP' };

  test('share one listener', async () => {
    const scene = await Scene.open();
    await scene.create('web', { ports: [udp, tcp] });
    scene.expectServing();
    expect(scene.cloud.listeners.all().map(({ protocol }) => protocol)).toEqual(['TCP_UDP']);
  });

  test('with different node ports are refused with the remedy, and served once it is applied', async () => {
    const scene = await Scene.open();
    await scene.create('web', { ports: [{ ...tcp, nodePort: 30053 }] });
    await scene.editSpec('web', {
      ports: [
        { ...tcp, nodePort: 30053 },
        { ...udp, nodePort: 30054 },
      ],
    });
    scene.expectCondition('Invalid', /Give both the same nodePort/);
    expect(trace(scene, 'web', { protocol: 'TCP' }).ok).toBe(true);

    await scene.editSpec('web', {
      ports: [
        { ...tcp, nodePort: 30053 },
        { ...udp, nodePort: 30053 },
      ],
    });
    scene.expectServing();
  });
});

describe('placement', () => {
  const subnetsOf = (scene: Scene) =>
    scene
      .nlb()
      .mappings.map(({ subnetId }) => subnetId)
      .sort();

  test('when no subnet fits, the Warning lists each candidate and why not', async () => {
    const scene = await Scene.open();
    const [a, b, c] = scene.cloud.layout.publicSubnets;
    const role = { 'kubernetes.io/role/elb': '1' };
    scene.cloud.subnets.update(a!, { freeAddresses: 3 });
    scene.cloud.subnets.update(b!, { tags: { ...role, 'kubernetes.io/cluster/other': 'owned' } });
    scene.cloud.subnets.update(c!, { tags: {} });
    const local = scene.cloud.addSubnet({ zone: 'us-east-1-bos-1a', cidr: '10.0.98.0/24', tags: role });
    await scene.create('web', {}, PUBLIC);

    const [warning] = scene.warnings('web');
    expect(warning).toContain(`${a} (us-east-1a) has 3 free addresses`);
    expect(warning).toContain(`${b} (us-east-1b) is tagged only for other clusters`);
    expect(warning).toContain(`${c} (us-east-1c) lacks the tag kubernetes.io/role/elb=1`);
    expect(warning).toContain(`${local.id} (us-east-1-bos-1a) is not in an ordinary zone`);

    scene.cloud.subnets.update(c!, { tags: role });
    await scene.sweep();
    expect(subnetsOf(scene)).toEqual([c]);
  });

  test('with no role tags the routes decide', async () => {
    const scene = await Scene.open();
    for (const { id } of scene.cloud.subnets.all()) scene.cloud.subnets.update(id, { tags: {} });
    await scene.create('web', {}, PUBLIC);
    expect(subnetsOf(scene)).toEqual(scene.cloud.layout.publicSubnets.toSorted());
  });

  test('subnets by id or name are added, removed and swapped in place', async () => {
    const scene = await Scene.open();
    const [a, b, c] = scene.cloud.layout.privateSubnets;
    const other = scene.cloud.addSubnet({
      zone: 'us-east-1a',
      cidr: '10.0.97.0/24',
      tags: { Name: 'Edge *' },
    });
    await scene.create('web', {}, { subnets: `${a}, ${b}` });
    const { id } = scene.nlb();

    await scene.annotate('web', { subnets: `Edge *, ${c}` });
    expect(subnetsOf(scene)).toEqual([other.id, c].sort());
    expect(scene.nlb().id).toBe(id);
    await scene.annotate('web', { subnets: 'Edge ?' });
    scene.expectCondition('Blocked', /"Edge \?", which is no subnet/);
  });

  test('Elastic IPs are read with spaces, counted before any write, and cannot change', async () => {
    const scene = await Scene.open();
    const ips = [0, 1, 2].map(() => scene.cloud.addElasticIp());
    await scene.create('web', {}, { ...PUBLIC, 'eip-allocations': ips[0]! });
    scene.expectCondition('Invalid', /Accepted: one for each of subnet-/);
    expect(leftovers(scene.cloud, { 'berth/service': 'default/web' })).toEqual([]);

    await scene.annotate('web', { 'eip-allocations': ips.join(', ') });
    expect(scene.nlb().mappings.map(({ allocationId }) => allocationId)).toEqual(ips);
    await expectSettled(scene);
    await scene.annotate('web', { 'eip-allocations': ips.toReversed().join(',') });
    scene.expectCondition('Invalid', /needs a new NLB/);
  });

  test('private addresses find their subnets in any order', async () => {
    const scene = await Scene.open();
    const addresses = scene.cloud.layout.privateSubnets.map((id) =>
      scene.cloud.subnets.get(id)!.cidr.replace(/0\/\d+$/, '200'),
    );
    await scene.create('web', {}, { 'private-ipv4-addresses': addresses.toReversed().join(' ,') });
    expect(scene.nlb().mappings.map(({ privateAddress }) => privateAddress)).toEqual(addresses);
    await expectSettled(scene);
  });

  test('an NLB becomes dual-stack, and stops being so, in place', async () => {
    const scene = await Scene.open();
    await scene.create('web', {}, PUBLIC);
    await scene.annotate('web', { 'ip-address-type': 'DualStack' });
    expect(scene.nlb().ipAddressType).toBe('dualstack');
    expect(trace(scene, 'web', { from: '2001:db8::1' }).ok).toBe(true);
    await scene.annotate('web', { 'ip-address-type': undefined });
    expect(scene.nlb().ipAddressType).toBe('ipv4');
    scene.expectServing();
  });

  test('UDP on a dual-stack NLB gets its source NAT prefixes', async () => {
    const scene = await Scene.open();
    launchPod(scene, { name: 'a', labels: { app: 'web' }, family: 'IPv6' });
    const annotations = {
      'ip-address-type': 'dualstack',
      'enable-prefix-for-ipv6-source-nat': 'on',
      'healthcheck-port': '8080',
    };
    await scene.create(
      'web',
      { ipFamilies: ['IPv6'], ports: [{ port: 53, protocol: 'UDP' }] },
      { ...IP_TARGETS, ...annotations },
    );
    scene.expectServing();
    expect(scene.nlb().mappings.filter(({ sourceNatPrefix }) => sourceNatPrefix)).toHaveLength(3);
    await expectSettled(scene);
  });

  test('an IPv6 Service gets IPv6 targets', async () => {
    const scene = await Scene.open();
    const { address } = launchPod(scene, { name: 'a', labels: { app: 'web' }, family: 'IPv6' });
    await scene.create('web', { ipFamilies: ['IPv6'] }, { ...IP_TARGETS, 'ip-address-type': 'dualstack' });
    scene.expectServing();
    expect(scene.targets()).toEqual([address]);
    await expectSettled(scene);
  });
});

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
    await expectSettled(scene);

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
