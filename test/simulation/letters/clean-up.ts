// The commands that delete: sweep, teardown, and whichever of them a scan prints.
import { loginTo } from '../../../demo/world/scanning.ts';
import type { Command as Printed } from '../../../shared/commands/scan/removal.ts';
import { leaksIn } from '../../../shared/commands/scan/report.ts';
import { scan } from '../../../shared/commands/scan/scan.ts';
import { sweepOnce } from '../../../shared/commands/sweep/sweep.ts';
import { planTeardown } from '../../../shared/commands/teardown/plan.ts';
import { tearDown } from '../../../shared/commands/teardown/teardown.ts';
import { MINUTE, SECOND } from '../../../shared/core/clock.ts';
import { Failure } from '../../../shared/core/failure.ts';
import type { Selection } from '../../../shared/orphans/collect.ts';
import { type Kubeconfig, KUBECONFIGS, startCommand } from '../stage/commands.ts';
import type { Scene } from '../stage/scene.ts';
import { CLUSTER_NAME } from '../stage/stage.ts';
import { sweepingOf } from '../stage/sweeping.ts';
import { cue, letter, oneOf, sometimes } from './letter.ts';

type Options = Partial<Parameters<typeof startCommand>[1]>;

const AT_ONCE = { includeForeign: true, graceSeconds: 0 };

export function sweep(scene: Scene, options: Options, selection: Selection = {}) {
  const verb = selection.includeUnused ? 'sweep of the unused' : 'sweep';
  return startCommand(scene, { verb, role: 'clean-up', flags: AT_ONCE, ...options }, (runtime, ctx) => {
    const wait = { until: ctx.clock.now() + MINUTE };
    return sweepOnce(runtime, ctx, () => wait, undefined, selection);
  });
}

function teardown(scene: Scene, options: Options, clusterUid?: string) {
  const tearsDown = scene.stage.lives.filter(({ uid }) => uid === (clusterUid ?? uid));
  startCommand(
    scene,
    { verb: 'teardown', role: 'clean-up', flags: AT_ONCE, tearsDown, ...options },
    async (runtime, ctx) => {
      const wait = { until: ctx.clock.now() + MINUTE };
      const plan = await planTeardown(runtime, ctx, { clusterUid });
      if (plan.refusal) throw new Failure('blocked', plan.refusal);
      runtime.log.info(plan.note);
      await tearDown(ctx, plan, wait);
    },
  );
}

function runPrinted(scene: Scene, [program, ...parts]: Printed, kubeconfig: Kubeconfig, listed: string[]) {
  const valuesOf = (flag: string) =>
    parts
      .filter((each) => each.startsWith(`--${flag} `))
      .map((each) => each.slice(flag.length + 3).replaceAll("'", ''));
  const flags = {
    graceSeconds: 0,
    includeForeign: parts.includes('--include-foreign'),
    includeIngress: parts.includes('--include-ingress'),
  };
  if (program === 'berth teardown') teardown(scene, { kubeconfig, flags }, valuesOf('cluster-uid')[0]);
  if (program !== 'berth sweep') return;
  scene.stage.count('sweep that a scan printed');
  sweep(
    scene,
    { kubeconfig, flags, listed },
    { only: valuesOf('only'), includeUnused: parts.includes('--include-unused') },
  );
}

/** The operator reads the report for a while, and then pastes its commands. */
function scanAndPaste(scene: Scene, kubeconfig: Kubeconfig, seconds: number) {
  const { stage, cloud } = scene;
  startCommand(
    scene,
    { verb: 'scan', role: 'other command', kubeconfig },
    async ({ log, connector }, ctx, { caller, life }) => {
      const server = (life?.eks && cloud.eksClusters.get(CLUSTER_NAME)?.endpoint) || 'https://prod.invalid';
      const context = { name: CLUSTER_NAME, cluster: CLUSTER_NAME, server, chosen: false };
      const contexts =
        kubeconfig === 'none' ? [] : [{ ...context, transport: (await connector(ctx))!.transport }];
      const login = { ...loginTo(cloud), clients: () => cloud.scanClients(caller) };
      const { clusters } = await scan({ ctx, log, contexts }, { logins: [{ open: async () => login }] });
      for (const { commands, findings } of clusters) {
        const listed = leaksIn(findings).flatMap(({ resources }) => resources.map(({ id }) => id));
        stage.later(seconds * SECOND, () =>
          commands.forEach((each) => runPrinted(scene, each, kubeconfig, listed)),
        );
      }
    },
  );
}

const kubeconfig = oneOf(...KUBECONFIGS);
const fields = { kubeconfig, killedAt: sometimes(4, cue) };

export const cleanUp = {
  sweep: letter(3, fields, sweep),
  'sweep the unused': letter(2, fields, (scene, it) => {
    const only = [...sweepingOf(scene.stage).others.values()].map(({ name }) => `default/${name}`);
    sweep(scene, it, { only, includeUnused: true });
  }),
  teardown: letter(4, fields, (scene, it) =>
    teardown(scene, it, scene.stage.lives.length > 1 ? scene.life.uid : undefined),
  ),
  'scan, and paste its commands': letter(3, { kubeconfig, seconds: oneOf(1, 200, 2000) }, (scene, it) =>
    scanAndPaste(scene, it.kubeconfig, it.seconds),
  ),
};
