import { awsError } from '../../../demo/world/cloud.ts';
import { CONTROLLER_CLASS } from '../../../demo/world/peers/load-balancer-controller.ts';
import { MINUTE } from '../../../shared/core/clock.ts';
import { EVENT } from '../../../shared/core/deployment.ts';
import type { Situation } from '../recorder.ts';

export const ORPHANS: Record<string, Situation> = {
  /** Two orphans have had a braked mark for longer than the grace period. The mark of the third is only queued. */
  braked: {
    options: { settings: { maxDeletions: 1 } },
    async play(world) {
      for (const name of ['first', 'second', 'third']) await world.create(name);
      await world.stop();
      for (const name of ['first', 'second']) world.cluster.forceDelete(name);
      await world.sweep();
      await world.clock.advance(30 * MINUTE);
      world.cluster.forceDelete('third');
      world.launch();
      await world.untilQueued('work', '"braked"');
    },
  },

  'cluster-deleted': {
    options: { eks: true },
    async play(world) {
      await world.create('web');
      await world.stop();
      world.add('deleteEksCluster', 'prod');
      await world.sweep();
      await world.clock.advance(30 * MINUTE);
      const sweep = { 'detail-type': EVENT.sweep, detail: { cluster: 'prod' } };
      world.launch({ schedules: false }).deliver(sweep);
      await world.untilQueued('work', '"clusterUid"');
    },
  },

  /** AWS Load Balancer Controller's NLB is gone, so only `berth/made-for` says what its shared security group was for. */
  'foreign-groups': {
    options: { eks: true, settings: { includeForeign: true } },
    async play(world) {
      world.controller.start();
      await world.create('web', { loadBalancerClass: CONTROLLER_CLASS });
      await world.clock.advance(MINUTE);
      world.controller.stop();
      world.cluster.forceDelete('web');
      world.cloud.fail('DeleteSecurityGroup', awsError('DependencyViolation', 'It has a dependent object'), {
        times: Infinity,
      });
      await world.clock.until(() => world.cloud.loadBalancers.size === 0, 90 * MINUTE);
      await world.clock.advance(MINUTE);
    },
  },
};
