import { CONTROLLER_CLASS } from '../../../demo/world/peers/load-balancer-controller.ts';
import { MINUTE } from '../../../shared/core/clock.ts';
import { RESTRICTED } from '../../adopt/fixture.ts';
import type { Recorder, Situation } from '../recorder.ts';

/** Has another controller serve `web`. Only `controller` gives its NLB security groups. */
const PEERS = {
  async provider(world: Recorder) {
    world.provider.start();
    const spec = { ...RESTRICTED, loadBalancerClass: undefined, externalTrafficPolicy: 'Local' };
    await world.create('web', spec, { type: 'nlb' });
    await world.clock.advance(MINUTE);
  },
  async controller(world: Recorder) {
    world.controller.start();
    const annotations = { scheme: 'internet-facing', 'nlb-target-type': 'ip' };
    await world.create('web', { ...RESTRICTED, loadBalancerClass: CONTROLLER_CLASS }, annotations);
    await world.clock.advance(MINUTE);
  },
};

const stageOf = (world: Recorder) => world.cluster.condition('web', 'berth/Handover')?.reason;

/** Kills the command at its first request to Kubernetes that makes `when` true. Ctrl-C would let it tidy up. */
async function kill(world: Recorder, verb: 'adopt' | 'hand-back', when: () => boolean) {
  world.cluster.intercept(async ({ caller }, proceed) => {
    const reply = await proceed();
    return caller === 'operator' && when() ? new Promise(() => {}) : reply;
  });
  void world.command(verb);
  await world.clock.until(when);
}

async function adopt(world: Recorder) {
  await world.run('adopt');
  await world.clock.advance(10 * MINUTE);
}

const STAGES: Record<string, Situation['play']> = {
  async requested(world) {
    await world.stop();
    await kill(world, 'adopt', () => stageOf(world) === 'Requested');
  },
  /** The Service is between two classes, and only the condition knows the fields that Kubernetes has dropped. */
  holding: (world) => kill(world, 'adopt', () => world.cluster.service('web')!.spec.type === 'NodePort'),
  async serving(world) {
    await kill(world, 'adopt', () => stageOf(world) === 'Serving');
    await world.untilQueued('delay', '"health"');
  },
  adopted: adopt,
  async returning(world) {
    await adopt(world);
    world.controller.stop();
    await kill(world, 'hand-back', () => world.cluster.service('web')!.spec.type === 'NodePort');
  },
};

export const HANDOVERS: Record<string, Situation> = {
  ...Object.fromEntries(
    Object.entries(PEERS).flatMap(([peer, serve]) =>
      Object.entries(STAGES).map(([stage, reach]) => [
        `${peer}-${stage}`,
        { play: (world: Recorder) => serve(world).then(() => reach(world)) },
      ]),
    ),
  ),
  'controller-returned': {
    async play(world) {
      await PEERS.controller(world);
      await adopt(world);
      world.controller.stop();
      await world.run('hand-back');
    },
  },
};
