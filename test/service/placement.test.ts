import { describe, expect, test } from '@jest/globals';
import { launchPod } from '../fake/fixtures.ts';
import { leftovers, trace } from '../fake/trace.ts';
import { IP_TARGETS, PUBLIC, Scene } from './scene.ts';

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
    await scene.expectSettled();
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
    await scene.expectSettled();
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

  test('UDP on a dual-stack NLB gets its source NAT prefixes, and can take up TCP', async () => {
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
    await scene.expectSettled();

    await scene.editSpec('web', {
      ports: ['UDP', 'TCP'].map((protocol) => ({ name: protocol.toLowerCase(), port: 53, protocol })),
    });
    scene.expectServing();
    expect(scene.listener(53).protocol).toBe('TCP_UDP');
  });

  test('an IPv6 Service gets IPv6 targets', async () => {
    const scene = await Scene.open();
    const { address } = launchPod(scene, { name: 'a', labels: { app: 'web' }, family: 'IPv6' });
    await scene.create('web', { ipFamilies: ['IPv6'] }, { ...IP_TARGETS, 'ip-address-type': 'dualstack' });
    scene.expectServing();
    expect(scene.targets()).toEqual([address]);
    await scene.expectSettled();
  });
});
