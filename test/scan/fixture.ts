import { parseArgs } from 'node:util';
import { MINUTE } from '../../shared/core/clock.ts';
import { Failure } from '../../shared/core/failure.ts';
import { parseSettings } from '../../shared/core/settings.ts';
import { sweepOnce } from '../../shared/commands/sweep/sweep.ts';
import type { KubeContext } from '../../shared/commands/scan/context.ts';
import { scanReport } from '../../shared/commands/scan/report.ts';
import { planTeardown } from '../../shared/commands/teardown/plan.ts';
import { tearDown } from '../../shared/commands/teardown/teardown.ts';
import { FakeCloud } from '../../demo/world/cloud.ts';
import { scanOf } from '../../demo/world/scanning.ts';
import type { World } from '../../demo/world/world.ts';

export function addCloud({ clock }: World, accountId: string, region: string) {
  return Object.assign(new FakeCloud(clock, { seed: `${accountId} ${region}`, bare: true }), {
    accountId,
    region,
  });
}

export const reportOf = async (world: World, contexts?: KubeContext[]) =>
  scanReport(await scanOf(world, contexts));

export async function findingFor(world: World, name = 'default/web', contexts?: KubeContext[]) {
  return (await reportOf(world, contexts)).findings.find((each) => each.name === name)!;
}

const [TEXT, SWITCH] = [{ type: 'string' }, { type: 'boolean' }] as const;
// prettier-ignore
const options = {
  'cluster-name': TEXT, 'vpc-id': TEXT, region: TEXT, context: TEXT, grace: TEXT, 'cluster-uid': TEXT, 'load-balancer-class': TEXT,
  delete: SWITCH, 'include-foreign': SWITCH, 'include-ingress': SWITCH, 'include-unused': SWITCH,
  only: { ...TEXT, multiple: true },
} as const;

/** Carries out printed berth commands with the world's cluster as the current context, and throws where one would fail. */
export async function runPrinted(world: World, commands: string) {
  const { ctx, clock } = world;
  for (const command of commands.split(' && ')) {
    const [, verb, ...args] = command.split(' ');
    const { values: flags } = parseArgs({ args, options });
    const settings = parseSettings({
      clusterName: flags['cluster-name'],
      vpcId: flags['vpc-id'],
      loadBalancerClass: flags['load-balancer-class'],
      graceSeconds: flags.grace && parseInt(flags.grace),
      includeForeign: flags['include-foreign'],
      includeIngress: flags['include-ingress'],
    });
    const server = world.cloud.eksClusters.get('prod')?.endpoint;
    const arn = settings.clusterName === 'prod' ? world.cloud.eksClusters.get('prod')?.arn : undefined;
    const runtime = {
      ...world.runtime,
      settings,
      connector: async () => ({ transport: world.cluster.transport, server, arn }),
    };
    const wait = { until: clock.now() + 10 * MINUTE };
    const work = async () => {
      if (verb === 'sweep') {
        const selection = { only: flags.only, includeUnused: flags['include-unused'] };
        return sweepOnce(runtime, ctx, flags.delete ? () => wait : undefined, undefined, selection);
      }
      const plan = await planTeardown(runtime, ctx, { clusterUid: flags['cluster-uid'] });
      if (plan.refusal) throw new Failure('blocked', plan.refusal);
      return tearDown(ctx, plan, wait);
    };
    const { failure } = await clock.run(work());
    if (failure) throw failure;
  }
}
