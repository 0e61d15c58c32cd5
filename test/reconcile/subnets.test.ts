import { describe, expect, test } from '@jest/globals';
import { launchPod } from '../../demo/world/fixtures.ts';
import { leftovers, trace } from '../../demo/world/trace.ts';
import { IP_TARGETS, PUBLIC, Fixture } from './fixture.ts';

describe('subnet mappings', () => {
  const subnetsOf = (world: Fixture) =>
    world
      .nlb()
      .mappings.map(({ subnetId }) => subnetId)
      .sort();

  test('when no subnet fits, the Warning lists each candidate and why not', async () => {
    const world = await Fixture.open();
    const [a, b, c] = world.cloud.layout.publicSubnets;
    const role = { 'kubernetes.io/role/elb': '1' };
    world.cloud.subnets.update(a!, { freeAddresses: 3 });
    world.cloud.subnets.update(b!, { tags: { ...role, 'kubernetes.io/cluster/other': 'owned' } });
    world.cloud.subnets.update(c!, { tags: {} });
    const local = world.cloud.addSubnet({ zone: 'us-east-1-bos-1a', cidr: '10.0.98.0/24', tags: role });
    await world.create('web', {}, PUBLIC);

    const [warning] = world.warnings('web');
    expect(warning).toContain(`${a} (us-east-1a) has 3 free addresses`);
    expect(warning).toContain(`${b} (us-east-1b) is tagged only for other clusters`);
    expect(warning).toContain(`${c} (us-east-1c) lacks the tag kubernetes.io/role/elb=1`);
    expect(warning).toContain(`${local.id} (us-east-1-bos-1a) is not in an ordinary zone`);

    world.cloud.subnets.update(c!, { tags: role });
    await world.sweep();
    expect(subnetsOf(world)).toEqual([c]);
  });

  test('with no role tags the routes decide', async () => {
    const world = await Fixture.open();
    for (const { id } of world.cloud.subnets.all()) world.cloud.subnets.update(id, { tags: {} });
    await world.create('web', {}, PUBLIC);
    expect(subnetsOf(world)).toEqual(world.cloud.layout.publicSubnets.toSorted());
  });

  test('subnets by id or name are added, removed and swapped in place', async () => {
    const world = await Fixture.open();
    const [a, b, c] = world.cloud.layout.privateSubnets;
    const other = world.cloud.addSubnet({
      zone: 'us-east-1a',
      cidr: '10.0.97.0/24',
      tags: { Name: 'Edge *' },
    });
    await world.create('web', {}, { subnets: `${a}, ${b}` });
    const { id } = world.nlb();

    await world.annotate('web', { subnets: `Edge *, ${c}` });
    expect(subnetsOf(world)).toEqual([other.id, c].sort());
    expect(world.nlb().id).toBe(id);
    await world.annotate('web', { subnets: 'Edge ?' });
    world.expectCondition('Blocked', /"Edge \?", which is no subnet/);
  });

  test('Elastic IPs are read with spaces, counted before any write, and cannot change', async () => {
    const world = await Fixture.open();
    const ips = [0, 1, 2].map(() => world.cloud.addElasticIp());
    await world.create('web', {}, { ...PUBLIC, 'eip-allocations': ips[0]! });
    world.expectCondition('Invalid', /Accepted: one for each of subnet-/);
    expect(leftovers(world.cloud, { 'berth/service': 'default/web' })).toEqual([]);

    await world.annotate('web', { 'eip-allocations': ips.join(', ') });
    expect(world.nlb().mappings.map(({ allocationId }) => allocationId)).toEqual(ips);
    await world.expectSettled();
    await world.annotate('web', { 'eip-allocations': ips.toReversed().join(',') });
    world.expectCondition('Invalid', /needs a new NLB/);
  });

  test('private addresses find their subnets in any order', async () => {
    const world = await Fixture.open();
    const addresses = world.cloud.layout.privateSubnets.map((id) =>
      world.cloud.subnets.get(id)!.cidr.replace(/0\/\d+$/, '200'),
    );
    await world.create('web', {}, { 'private-ipv4-addresses': addresses.toReversed().join(' ,') });
    expect(world.nlb().mappings.map(({ privateAddress }) => privateAddress)).toEqual(addresses);
    await world.expectSettled();
  });

  test('an NLB becomes dual-stack, and stops being so, in place', async () => {
    const world = await Fixture.open();
    await world.create('web', {}, PUBLIC);
    await world.annotate('web', { 'ip-address-type': 'DualStack' });
    expect(world.nlb().ipAddressType).toBe('dualstack');
    expect(trace(world, 'web', { from: '2001:db8::1' }).ok).toBe(true);
    await world.annotate('web', { 'ip-address-type': undefined });
    expect(world.nlb().ipAddressType).toBe('ipv4');
    world.expectServing();
  });

  test('UDP on a dual-stack NLB gets its source NAT prefixes, and can take up TCP', async () => {
    const world = await Fixture.open();
    launchPod(world, { name: 'a', labels: { app: 'web' }, family: 'IPv6' });
    const annotations = {
      'ip-address-type': 'dualstack',
      'enable-prefix-for-ipv6-source-nat': 'on',
      'healthcheck-port': '8080',
    };
    await world.create(
      'web',
      { ipFamilies: ['IPv6'], ports: [{ port: 53, protocol: 'UDP' }] },
      { ...IP_TARGETS, ...annotations },
    );
    world.expectServing();
    expect(world.nlb().mappings.filter(({ sourceNatPrefix }) => sourceNatPrefix)).toHaveLength(3);
    await world.expectSettled();

    await world.editSpec('web', {
      ports: ['UDP', 'TCP'].map((protocol) => ({ name: protocol.toLowerCase(), port: 53, protocol })),
    });
    world.expectServing();
    expect(world.listener(53).protocol).toBe('TCP_UDP');
  });

  test('an IPv6 Service gets IPv6 targets', async () => {
    const world = await Fixture.open();
    const { address } = launchPod(world, { name: 'a', labels: { app: 'web' }, family: 'IPv6' });
    await world.create('web', { ipFamilies: ['IPv6'] }, { ...IP_TARGETS, 'ip-address-type': 'dualstack' });
    world.expectServing();
    expect(world.targets()).toEqual([address]);
    await world.expectSettled();
  });
});
