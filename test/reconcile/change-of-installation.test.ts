// A Service that goes from one installation's class to another's, while the first is still cleaning up.
import { expect, test } from '@jest/globals';
import { localHandlers } from '../../shared/controller/in-process/handlers.ts';
import { LocalStack } from '../../shared/controller/in-process/stack.ts';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { trace } from '../../demo/world/trace.ts';
import { Fixture } from './fixture.ts';

const EDGE = 'example.com/edge';

test.each(['events', 'finalizers'])(
  'the first leaves the finalizer if it is slow to write %s',
  async (slow) => {
    const world = await Fixture.open();
    const { cloud, cluster, clock, ctx } = world;
    await world.create('web');
    const runtime = {
      ...world.runtime,
      settings: { ...world.runtime.settings, loadBalancerClass: EDGE },
      connector: async () => ({ transport: cluster.transportFor('second') }),
    };
    let isCleaning = false;
    cluster.intercept(async ({ caller, path, body = '' }, proceed) => {
      if (caller === 'berth' && !isCleaning && (path + body).includes(slow)) {
        isCleaning = true;
        await clock.sleep(20 * SECOND);
      }
      return proceed();
    });
    cluster.changeType('web', 'ClusterIP');
    await clock.until(() => isCleaning);
    expect(cloud.loadBalancers.size).toBe(0);

    cluster.changeType('web', 'LoadBalancer', EDGE);
    new LocalStack({ ...ctx, log: runtime.log, handlers: (ports) => localHandlers(runtime, ports) }).start();
    await clock.advance(MINUTE);
    expect([cluster.service('web')!.metadata.finalizers, trace(world, 'web').ok]).toEqual([
      ['berth/load-balancer'],
      true,
    ]);
  },
);
