import { expect, test } from '@jest/globals';
import { range } from 'es-toolkit';
import { serviceManifest } from '../../demo/world/fixtures.ts';
import { MINUTE } from '../../shared/core/clock.ts';
import { Fixture } from '../reconcile/fixture.ts';

/** More resources than one sweep reads the tags of again. */
async function manyServices() {
  const world = await Fixture.open({ nodes: 1, settings: { rateLimitPercent: 1e6 } });
  const ports = range(45).map((index) => ({ name: `p${index}`, port: 1000 + index }));
  for (const name of ['a', 'b', 'c', 'd', 'web']) world.cluster.apply(serviceManifest(name, { ports }));
  await world.settle();
  await world.sweep();
  return world;
}

const tagged = (calls: Fixture['cloud']['calls']) =>
  calls
    .flatMap(({ action, input }) => (action === 'DescribeTags' ? input.ResourceArns : []))
    .filter((arn) => !arn.includes(':listener/'));

test('warm sweeps take turns at reading tags, and never judge an orphan by old ones', async () => {
  const world = await manyServices();
  const [first, second] = [
    tagged(await world.callsDuring(() => world.sweep())),
    tagged(await world.callsDuring(() => world.sweep())),
  ];
  expect([first.length, second.length, new Set([...first, ...second]).size]).toEqual([120, 120, 230]);

  // Somebody has the NLB retained, and then removes its Service while berth is not told.
  const { id, tags } = world.nlb('web');
  const its = [
    id,
    ...world.cloud.targetGroups
      .all()
      .flatMap((each) => (each.tags['berth/service'] === 'default/web' ? each.id : [])),
  ];
  world.cloud.loadBalancers.update(id, { tags: { ...tags, 'berth/deletion-policy': 'retain' } });
  world.cluster.store.listeners.clear();
  world.cluster.forceDelete('web');
  expect(tagged(await world.callsDuring(() => world.sweep()))).toEqual(expect.arrayContaining(its));
  await world.clock.advance(MINUTE);
  expect(world.metrics.findLast(({ name }) => name === 'OrphanedLoadBalancers')?.value).toBe(0);
});
