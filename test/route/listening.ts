import { localHandlers } from '../../shared/controller/in-process/handlers.ts';
import type { BerthEvent } from '../../shared/queue/events.ts';
import type { WorldOptions } from '../../demo/world/world.ts';
import { Fixture } from '../reconcile/fixture.ts';

/** A berth whose `watch` publishes to a list instead of the bus, or to both. */
export async function listening({ deaf = false, ...options }: WorldOptions & { deaf?: boolean } = {}) {
  const published: BerthEvent[] = [];
  const world = await Fixture.open({
    ...options,
    handlers: (runtime, ports) =>
      localHandlers(runtime, {
        ...ports,
        bus: {
          async publish(events, ctx) {
            published.push(...events);
            if (!deaf) await ports.bus.publish(events, ctx);
          },
        },
      }),
  });
  return { world, types: () => published.splice(0).map((event) => event['detail-type']) };
}
