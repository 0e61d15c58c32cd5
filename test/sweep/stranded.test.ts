import { expect, test } from '@jest/globals';
import { planLive } from '../../shared/commands/plan/live.ts';
import { besideEdge, bound } from '../binding/fixture.ts';
import { remove } from './fixture.ts';

test('plan lists, and berth sweep removes, the targets of a Service that is back without its binding', async () => {
  const { world, arn, targets } = await besideEdge();
  await world.create('web', {}, bound('80=edge-web'));
  await world.stop();
  world.cluster.forceDelete('web');
  world.cluster.apply({ metadata: { name: 'web', namespace: 'default' }, spec: { ports: [{ port: 80 }] } });

  const { services } = await world.clock.run(planLive(world.runtime, world.ctx, { kind: 'all' }));
  expect(services).toMatchObject([
    { action: 'change', changes: [{ id: arn, fields: { length: targets().length } }] },
  ]);
  await remove(world);
  expect(targets()).toEqual([]);
});
