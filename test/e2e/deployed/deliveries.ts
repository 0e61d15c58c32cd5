import { expect } from '@jest/globals';
import { awsError, refuse } from '../harness/faults.ts';
import { service } from '../harness/manifests.ts';
import { untilGone, untilServes } from '../harness/traffic.ts';
import type { Session } from './session.ts';

/** How messages reach `route` and `reconcile`, apart from the usual way. `watch` must be running. */
export const DELIVERIES: Record<string, (session: Session) => Promise<void>> = {
  async 'a message that fails comes back in seconds, not after the visibility time-out'({ stack, world }) {
    // The first try at deleting the group fails, so that reconcile has a retry to queue.
    const busy = refuse('DeleteSecurityGroup', 'DependencyViolation', { times: 1 });
    await world.cluster.createService(service('brief'));
    await untilServes(world, 'brief');
    await stack.drain();
    const spared = new Set<string>();
    stack.fault = (call, forward) => {
      if (call.action !== 'SendMessageBatch' || spared.has(call.caller)) return busy(call, forward);
      spared.add(call.caller);
      return awsError(call, 'KmsAccessDenied');
    };
    await world.cluster.deleteService('brief');
    await untilGone(world, 'brief');
    await stack.drain();
    stack.fault = undefined;
    expect([...spared]).toEqual(['route', 'reconcile']);
    expect(stack.takeErrors().filter((error) => !error.startsWith('a message failed'))).toEqual([]);
  },

  async 'the empty batch that keeps a function active succeeds, and writes nothing'({ stack, world }) {
    const before = Date.now();
    for (const name of ['route', 'reconcile']) {
      expect(await stack.fn(name).invoke({ Records: [] })).toEqual({ result: { batchItemFailures: [] } });
    }
    expect(world.proxy.writes(before)).toEqual([]);
  },
};
