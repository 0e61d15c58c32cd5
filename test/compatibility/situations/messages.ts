import { awsError } from '../../../demo/world/cloud.ts';
import { serviceManifest } from '../../../demo/world/fixtures.ts';
import { MINUTE } from '../../../shared/core/clock.ts';
import type { Recorder, Situation } from '../recorder.ts';

const IP = { 'nlb-target-type': 'ip' };
const labels = { app: 'web' };

/** Returns a function that makes room again. */
function fillNodeGroup({ cloud }: Recorder) {
  return cloud.intercept((call, proceed) =>
    call.action === 'AuthorizeSecurityGroupIngress' && call.input.GroupId === cloud.layout.nodeGroupId
      ? Promise.reject(awsError('RulesPerSecurityGroupLimitExceeded', 'Full'))
      : proceed(),
  );
}

/** More target groups than ELB takes calls for at once, and more than one sweep reads in full. */
async function createLargeServices(world: Recorder) {
  const ports = Array.from({ length: 13 }, (_, index) => ({ name: `p${index}`, port: 80 + index }));
  const annotations = { attributes: 'load_balancing.cross_zone.enabled=true' };
  for (const name of ['web', 'api']) await world.create(name, { ports }, annotations);
}

export const MESSAGES: Record<string, Situation> = {
  'queued-provisioning': {
    async play(world) {
      world.cloud.timing.provisioningMs = 3 * MINUTE;
      world.cluster.apply(serviceManifest('web'));
      await world.clock.advance(MINUTE);
    },
  },

  'queued-health': {
    async play(world) {
      world.cluster.apply(serviceManifest('web'));
      await world.untilQueued('work', '"health"');
    },
  },

  /** The only healthy pod is stopping, and stays a target until its successor is healthy. */
  'queued-urgent-health': {
    async play(world) {
      await world.create('web', {}, IP);
      world.add('pod', { name: 'web-2', labels });
      world.cluster.terminatePod('web-1');
      await world.untilQueued('delay', '"urgent"');
    },
  },

  'queued-gates': {
    async play(world) {
      await world.create('web');
      world.add('pod', { name: 'web-2', labels, gates: ['berth/target-healthy'] });
      await world.untilQueued('work', '"gates"');
    },
  },

  'queued-joined': {
    async play(world) {
      await world.create('web');
      world.add('node', 'c');
      await world.untilQueued('work', '"joined"');
    },
  },

  'queued-turns': {
    async play(world) {
      await createLargeServices(world);
      world.add('node', 'c');
      await world.untilQueued('delay', '"turn"');
    },
  },

  'queued-missed-nodes': {
    async play(world) {
      await createLargeServices(world);
      await world.stop();
      world.add('node', 'c');
      world.launch();
      await world.untilQueued('work', '"nodes":true');
    },
  },

  'queued-obstacle': {
    async play(world) {
      fillNodeGroup(world);
      world.cluster.apply(serviceManifest('web'));
      await world.untilQueued('work', '"obstacle"');
    },
  },

  'queued-fresh': {
    async play(world) {
      const makeRoom = fillNodeGroup(world);
      await world.create('web');
      makeRoom();
      world.annotate('web', { 'berth/retry': '1' });
      await world.untilQueued('work', '"freshSince"');
    },
  },
};
