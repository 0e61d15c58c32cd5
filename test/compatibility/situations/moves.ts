import { awsError } from '../../../demo/world/cloud.ts';
import { addGroup } from '../../../demo/world/other-controllers.ts';
import { SECOND } from '../../../shared/core/clock.ts';
import type { Recorder, Situation } from '../recorder.ts';

const IP = { 'nlb-target-type': 'ip' };

async function beginMove(world: Recorder, annotations = {}) {
  world.add('pod', { name: 'web-2', labels: { app: 'web' } });
  await world.create('web', {}, annotations);
  world.annotate('web', IP);
  await world.clock.advance(5 * SECOND);
}

export const MOVES: Record<string, Situation> = {
  'warming-on-listener': { play: beginMove },

  /** The user's security group admits somebody else to every other port, so none can take a temporary listener. */
  'warming-on-standby': {
    play(world) {
      const id = addGroup(world, 'front', 'Made by the user', {});
      const ingress = [
        { protocol: 'tcp', from: 80, to: 80, peer: '0.0.0.0/0' },
        { protocol: 'tcp', from: 1, to: 79, peer: '192.0.2.0/24' },
        { protocol: 'tcp', from: 81, to: 65535, peer: '192.0.2.0/24' },
      ];
      world.cloud.securityGroups.update(id, { ingress });
      return beginMove(world, { 'security-groups': 'front', 'manage-backend-security-group-rules': 'true' });
    },
  },

  draining: {
    async play(world) {
      await beginMove(world);
      await world.settle();
      await world.clock.advance(100 * SECOND);
    },
  },

  /** The NLB has left its zone, and AWS is too busy to let it back in. */
  'subnet-swap': {
    async play(world) {
      world.add('subnet', { zone: 'us-east-1a', cidr: '10.0.224.0/22', tags: { Name: 'spare' } });
      const addresses = ['eipalloc-a', 'eipalloc-b'].flatMap((id) => world.add('elasticIp', id));
      const annotations = { scheme: 'internet-facing', 'eip-allocations': addresses.join() };
      await world.create('web', {}, { ...annotations, subnets: 'private-a,private-b' });
      world.cloud.intercept(async (call, proceed) => {
        if (call.action !== 'SetSubnets' || world.cloud.loadBalancers.all()[0]!.mappings.length > 1) {
          return proceed();
        }
        throw awsError('InvalidConfigurationRequestException', 'An update is in progress');
      });
      world.annotate('web', { subnets: 'spare,private-b' });
      await world.clock.advance(10 * SECOND);
    },
  },
};
