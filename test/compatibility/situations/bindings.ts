import { ownersBalancer, ownersGroup } from '../../../demo/world/owners.ts';
import type { Recorder, Situation } from '../recorder.ts';

const NODE_PORT = { type: 'NodePort', loadBalancerClass: undefined };
const CLUSTER_IP = { type: 'ClusterIP', loadBalancerClass: undefined };
const bound = (group: string) => ({ 'berth/target-groups': `80=${group}` });

/** Returns a function that adds a target group to somebody else's NLB. */
function edgeOf(world: Recorder, name = 'edge', groupless = false) {
  const behind = ownersBalancer(world, name, { groupless });
  let port = 80;
  return (service: string, { group = `edge-${service}`, targetType = 'instance' } = {}) =>
    ownersGroup(world, group, { behind, port: port++, targetType, accepts: `prod/default/${service}` });
}

export const BINDINGS: Record<string, Situation> = {
  bound: {
    async play(world) {
      const addGroup = edgeOf(world);
      for (const name of ['alone', 'beside']) addGroup(name);
      addGroup('web', { targetType: 'ip' });
      edgeOf(world, 'open', true)('direct');
      const [machine] = world.add('machine', [world.cloud.layout.nodeGroupId]);
      world.cloud.elb.RegisterTargets({
        TargetGroupArn: addGroup('shared'),
        Targets: [{ Id: machine, Port: 8080 }],
      });

      await world.create('beside');
      world.annotate('beside', bound('edge-beside'));
      await world.create('alone', {}, bound('edge-alone'));
      await world.create('web', CLUSTER_IP, bound('edge-web'));
      await world.create('direct', NODE_PORT, bound('edge-direct'));
      await world.create('shared', NODE_PORT, {
        ...bound('edge-shared'),
        'multi-cluster-target-group': 'true',
      });
    },
  },

  /** The record is the only sign that the first group was ever this Service's. */
  'group-dropped': {
    async play(world) {
      const addGroup = edgeOf(world);
      addGroup('web');
      addGroup('web', { group: 'edge-next' });
      await world.create('web', NODE_PORT, bound('edge-web'));
      world.annotate('web', bound('edge-next'));
      world.cloud.intercept((call, proceed) =>
        call.action === 'DeregisterTargets' ? new Promise(() => {}) : proceed(),
      );
      await world.clock.until(() => world.cloud.calls.some(({ action }) => action === 'DeregisterTargets'));
    },
  },

  'queued-stranded': {
    async play(world) {
      edgeOf(world)('web');
      await world.create('web', NODE_PORT, bound('edge-web'));
      await world.stop();
      world.cluster.forceDelete('web');
      world.launch();
      await world.untilQueued('work', '"stranded"');
    },
  },
};
