import { awsError } from '../../../demo/world/cloud.ts';
import { MINUTE } from '../../../shared/core/clock.ts';
import type { Situation } from '../recorder.ts';

export const REPORTS: Record<string, Situation> = {
  warned: {
    async play(world) {
      await world.create('advised', { sessionAffinity: 'ClientIP' }, { shceme: 'internal' });
      await world.create('uncovered', {}, { subnets: 'private-a' });
      await world.create('nodeless', {}, { 'target-node-labels': 'pool=none' });
      await world.create('invalid', {}, { scheme: 'sideways' });
      await world.create('blocked', {}, { subnets: 'no-such-subnet' });
      await world.clock.advance(20 * MINUTE);
    },
  },

  /** AWS has rejected a load balancer, a setting and a subnet. The subnet was tried once more after `berth retry`. */
  rejected: {
    async play(world) {
      const [spare] = world.add('subnet', {
        zone: 'us-east-1a',
        cidr: '10.0.224.0/22',
        tags: { Name: 'spare' },
      });
      world.cloud.unsupportedSubnets.add(spare!);
      await world.create('subnet', {}, { subnets: 'private-a,private-b' });
      await world.create('setting');
      for (const action of ['CreateLoadBalancer', 'ModifyLoadBalancerAttributes']) {
        world.cloud.fail(action, awsError('ValidationError', 'Not in this account'), { times: Infinity });
      }
      world.annotate('subnet', { subnets: 'spare,private-b' });
      world.annotate('setting', { attributes: 'load_balancing.cross_zone.enabled=true' });
      await world.create('unbuilt');
      world.annotate('subnet', { 'berth/retry': '1' });
      await world.settle();
    },
  },
};
