import { Command } from 'commander';
import { paced } from '../../shared/aws/limiter.ts';
import { sweepReport } from '../../shared/commands/sweep/report.ts';
import { sweepOnce } from '../../shared/commands/sweep/sweep.ts';
import { ConfigurationError, Failure } from '../../shared/core/failure.ts';
import { counted } from '../../shared/core/text.ts';
import type { Selection } from '../../shared/orphans/collect.ts';
import { throwIfInterrupted } from '../connect/interruption.ts';
import { openAccountSession } from '../connect/session.ts';
import { outputOption, type OutputOptions, printJson } from '../output/format.ts';
import { stderrLog } from '../output/log.ts';
import { announced, waitOptions } from '../output/progress.ts';
import { type SweepFlags, sweepText } from '../output/sweep.ts';
import { listOption } from './flags/list.ts';
import { type CommonOptions, settingOption, timeoutOption, withTarget } from './flags/settings.ts';

interface SweepOptions extends CommonOptions, OutputOptions, SweepFlags, Selection {
  timeout: number;
}

async function sweep(options: SweepOptions): Promise<void> {
  const { only, includeUnused } = options;
  if (includeUnused && !only) {
    throw new ConfigurationError(
      '--include-unused needs --only, with the objects whose load balancers may go. berth scan lists them.',
    );
  }
  const log = stderrLog();
  // With --include-foreign, the stack's includeIngress would delete more than the flags say.
  const session = await openAccountSession(options, log, { judgesIngresses: !options.includeForeign });
  const { runtime } = session;
  const ctx = paced(session.ctx, runtime.settings.rateLimitPercent);
  const { settings, clock } = runtime;
  if (options.delete) await session.announce();
  const reading = `Reading ${settings.vpcId} and the cluster ${settings.clusterName}`;
  const wait = options.delete ? () => waitOptions(log, clock, options.timeout) : undefined;
  const result = await sweepOnce(runtime, ctx, wait, (work) => announced(log, reading, work), {
    only,
    includeUnused,
  });
  const report = sweepReport(settings, result);
  if (options.output === 'json') printJson(report);
  else console.log(sweepText(report, options, clock.now()));
  throwIfInterrupted();
  if (result.failure) throw result.failure;
  if (report.blockers.length > 0) {
    throw new Failure(
      'blocked',
      `Could not finish with ${counted(report.blockers.length, 'resource')}. It is safe to run this again.`,
    );
  }
}

export const command: Command = withTarget(new Command('sweep'))
  .summary('report, or remove, load balancers whose Service is gone')
  .description(
    'Lists what berth and other controllers made for the Services of a cluster, with a verdict on each. ' +
      'Without --delete it only reads.',
  )
  .option('--delete', "remove berth's orphans")
  .option('--include-foreign', "with --delete, remove other controllers' orphans too")
  .addOption(settingOption('includeIngress'))
  .addOption(
    listOption(
      '--only <names>',
      'only these: namespace/name, an IngressGroup, a shared security group, Kind:name, or type:id as scan prints it',
    ),
  )
  .option('--include-unused', 'with --only, also what those objects no longer use')
  .addOption(settingOption('graceSeconds'))
  .addOption(timeoutOption('10m'))
  .option('--all', 'also list the target groups, groups and rules in use')
  .addOption(outputOption())
  .action(sweep);

export const examples = [
  'berth sweep',
  'berth sweep --context prod -o json | jq .totals.orphaned',
  'berth sweep --delete --include-foreign --grace 0s',
];
