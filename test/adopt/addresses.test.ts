import { expect, test } from '@jest/globals';
import { AWS_PREFIX } from '../../demo/world/fixtures.ts';
import { Handovers } from './fixture.ts';

test('Elastic IPs stay in the zones where the other controller put them, whatever their order', async () => {
  const world = await Handovers.open({ peer: 'controller' });
  const { id, mappings: bare } = world.nlb;
  const mappings = bare.map((each) => ({ ...each, allocationId: world.cloud.addElasticIp() }));
  world.cloud.loadBalancers.update(id, { mappings });
  const reversed = mappings.map(({ allocationId }) => allocationId).toReversed();
  world.cluster.edit(
    'web',
    ({ metadata }) => (metadata.annotations![`${AWS_PREFIX}eip-allocations`] = reversed.join()),
  );

  expect((await world.run('adopt')).failure).toBeUndefined();
  await world.sweep();
  expect(world.nlb.mappings).toEqual(mappings);
  expect(world.cluster.condition('web')).toMatchObject({ reason: 'Serving' });
});
