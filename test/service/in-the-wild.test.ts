import { expect, test } from '@jest/globals';
import { Fixture } from '../reconcile/fixture.ts';

test.each(['udp', 'TLS', 'http2', 'gRPC'])(
  'backend-protocol %s is served as tcp, with a warning',
  async (value) => {
    const world = await Fixture.open();
    await world.create('web', {}, { 'backend-protocol': value });
    world.expectServing();
    expect(world.warnings('web')).toEqual([expect.stringContaining(`"${value.toLowerCase()}", read as tcp`)]);
  },
);

test('security-policy is answered with ssl-negotiation-policy', async () => {
  const world = await Fixture.open();
  await world.create('web', {}, { 'security-policy': 'ELBSecurityPolicy-2016-08' });
  expect(world.warnings('web')).toEqual([expect.stringContaining('use ssl-negotiation-policy')]);
});

test.each([
  ['auto_assigned, auto_assigned', 'auto_assigned'],
  ['AUTO_ASSIGNED, 2001:db8:1:4:1::/80', '2001:db8:1:4:1::/80'],
])('source-nat-ipv6-prefixes may be %s', async (prefixes, first) => {
  const world = await Fixture.open();
  const nat = { 'ip-address-type': 'dualstack', 'enable-prefix-for-ipv6-source-nat': 'on' };
  await world.create(
    'web',
    {},
    { ...nat, subnets: 'private-a,private-b', 'source-nat-ipv6-prefixes': prefixes },
  );
  world.expectServing();
  expect(world.nlb().mappings.map(({ sourceNatPrefix }) => sourceNatPrefix)).toEqual([
    first,
    'auto_assigned',
  ]);
  await world.expectSettled();
});
