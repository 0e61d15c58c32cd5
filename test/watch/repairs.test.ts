import { expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import type { KubeObject } from '../../demo/world/cluster.ts';
import { Fixture } from '../reconcile/fixture.ts';

function overwrite({ cluster }: Fixture, change: (service: KubeObject) => unknown) {
  const service = structuredClone(cluster.service('web')!);
  change(service);
  cluster.store.put('services', service);
}

const strip = ({ metadata }: KubeObject) => delete metadata.finalizers;

test.each<[string, (service: KubeObject) => unknown]>([
  ['finalizer', strip],
  ['hostname', ({ status }) => (status.loadBalancer = {})],
  ['condition', ({ status }) => delete status.conditions],
])('a %s that somebody removes is back within seconds', async (_, change) => {
  const world = await Fixture.open();
  await world.create('web');
  overwrite(world, change);
  await world.clock.advance(2 * SECOND);
  world.expectServing();
  expect(world.cluster.service('web')!.metadata.finalizers).toEqual(['berth/load-balancer']);
});

test('an operator that keeps stripping the finalizer is not fought', async () => {
  const world = await Fixture.open();
  await world.create('web');
  let strips = 0;
  for (let second = 0; second < (3 * MINUTE) / SECOND; second++) {
    if (world.cluster.service('web')!.metadata.finalizers) {
      overwrite(world, (service) => (strips++, strip(service)));
    }
    await world.clock.advance(SECOND);
  }
  expect(strips).toBe(4);
});
