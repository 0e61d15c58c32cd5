// More berths, and fewer.
import { release } from '../../../shared/commands/release.ts';
import { retryServices } from '../../../shared/commands/retry.ts';
import { MINUTE, SECOND } from '../../../shared/core/clock.ts';
import { startCommand } from '../stage/commands.ts';
import { Installation, installationsOf } from '../stage/installation.ts';
import { buildCluster } from '../stage/machines.ts';
import { terraformOf } from '../stage/owners.ts';
import { applyManifest, type Scene, sceneOf } from '../stage/scene.ts';
import { manifestOf } from '../stage/shape.ts';
import { anyName, cue, letter, oneOf, opening, sometimes } from './letter.ts';

function install({ stage, life }: Scene, id: 'twin' | 'sibling') {
  const installations = installationsOf(stage);
  if (installations.some((each) => each.id === id) || life !== installations[0]!.life) return;
  const installation = new Installation(stage, id, id === 'twin' ? buildCluster(stage, false) : life);
  const name = id === 'twin' ? 'web' : 'api';
  if (!installation.life.cluster.service(name)) {
    applyManifest(sceneOf(stage, installation), manifestOf(name, {}));
  }
  stage.count(id === 'twin' ? 'second cluster of the name' : 'second installation in the cluster');
}

export const installations = {
  install: opening(letter(2, { what: oneOf('twin', 'sibling') }, (scene, { what }) => install(scene, what))),
};

export const upkeep = {
  retry: letter(2, { name: anyName }, (scene, { name }) => {
    const options = { names: [{ namespace: 'default', name }], waitMs: 5 * SECOND };
    startCommand(scene, { verb: 'retry', role: 'other command' }, (runtime, ctx) =>
      retryServices(runtime, ctx, options),
    );
  }),
  /** The manual says to destroy the stacks first, and that a new one takes the Services back. */
  'release, and deploy again': letter(
    2,
    { killedAt: sometimes(3, cue), seconds: oneOf(5, 200) },
    async (scene, { killedAt, seconds }) => {
      const { stage, life } = scene;
      const stacks = installationsOf(stage).filter((each) => each.life === life);
      for (const each of stacks) each.destroy();
      // The Services lose their record of the groups that they have filled.
      for (const group of terraformOf(stage).groups) group.mayKeepTargets = true;
      const command = startCommand(
        scene,
        { verb: 'release', role: 'other command', killedAt },
        (runtime, ctx) => release(runtime, ctx),
      );
      if (!(await stage.waitFor(() => command.outcome, MINUTE))) command.kill(false);
      stage.later(seconds * SECOND, () => stacks.forEach((each) => each.deploy()));
    },
  ),
};
