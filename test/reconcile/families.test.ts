// A dual-stack Service's target groups get the family that its targets have.
import { expect, test } from '@jest/globals';
import { launchPod } from '../../demo/world/fixtures.ts';
import { Fixture, IP_TARGETS, TWO_PORTS } from './fixture.ts';

const [BOTH, DUAL] = [{ ipFamilies: ['IPv4', 'IPv6'] }, { 'ip-address-type': 'dualstack' }];
const labels = { app: 'web' };

test.each([
  ['IPv4', 'ipv4'],
  ['both', 'ipv6'],
] as const)(
  'first pods with %s addresses get an %s group, which stays without them',
  async (family, expected) => {
    const world = await Fixture.open();
    await world.create('web', BOTH, { ...IP_TARGETS, ...DUAL });
    launchPod(world, { name: 'a', labels, family });
    await world.settle();
    world.expectServing();
    const { id, ipAddressType } = world.group();
    world.cluster.removePod('a');
    await world.sweep();
    expect([ipAddressType, world.group().id]).toEqual([expected, id]);
  },
);

test('nodes without a primary IPv6 address are IPv4 targets', async () => {
  const world = await Fixture.open();
  for (const id of world.runningInstances()) world.cloud.instances.update(id, { lacksIpv6: true });
  await world.create('web', BOTH, DUAL);
  world.expectServing();
});

test('a group that works is not replaced when the Service takes up IPv6', async () => {
  const world = await Fixture.open();
  launchPod(world, { name: 'a', labels, family: 'both' });
  await world.create('web', {}, IP_TARGETS);
  const { id } = world.group();
  await world.annotate('web', DUAL, BOTH);
  expect([world.nlb().ipAddressType, world.cloud.targetGroups.all().map((each) => each.id)]).toEqual([
    'dualstack',
    [id],
  ]);
  await world.editSpec('web', TWO_PORTS);
  expect(world.group(443).ipAddressType).toBe('ipv4');
});
