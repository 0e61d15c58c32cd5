import { Command } from 'commander';
import { Failure } from '../shared/model/failure.ts';
import { clustersIn } from '../shared/model/makers.ts';
import { some } from '../shared/model/steps.ts';
import { TAG } from '../shared/model/tags.ts';
import { clean } from '../shared/sweep/clean.ts';
import { reportOf } from '../shared/sweep/report.ts';
import { survey, type Survey } from '../shared/sweep/survey.ts';
import { stderrLog } from './log.ts';
import { graceOption, withTarget, type CommonOptions } from './options.ts';
import { counted, outputOption, printJson, type OutputOptions } from './output.ts';
import { openAccountSession } from './session.ts';
import { announced, patience, timeoutOption } from './sweep-progress.ts';
import { paragraph, sweepText, type SweepFlags } from './sweep-report.ts';

interface SweepOptions extends CommonOptions, OutputOptions, SweepFlags {
  timeout: number;
}

/** A misspelt name finds nothing, which would pass for a clean VPC. */
function otherClusters({ estate }: Survey): string[] {
  return [...new Set(estate.balancers.flatMap(({ tags }) => tags[TAG.cluster] ?? clustersIn(tags)))].sort();
}

async function sweep(options: SweepOptions): Promise<void> {
  const log = stderrLog();
  const { runtime, budget } = await openAccountSession(options, log);
  const { settings, clock } = runtime;
  const reading = `Reading ${settings.vpcId} and the cluster ${settings.clusterName}`;
  const first = await announced(log, reading, survey(runtime, budget));
  const result = options.delete
    ? await clean(runtime, budget, first, patience(log, clock, options.timeout))
    : first;

  const report = reportOf(settings, result);
  if (options.output === 'json') {
    printJson(report);
  } else {
    console.log(sweepText(report, options, clock.now()));
    const others = report.findings.length === 0 ? otherClusters(first) : [];
    if (others.length > 0) console.log(paragraph(`Its load balancers are tagged for: ${some(others)}.`));
  }
  if (budget.signal.aborted) throw new Failure('transient', 'Interrupted.');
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
  .addOption(graceOption())
  .addOption(timeoutOption('10m'))
  .option('--all', 'also list the target groups, groups and rules in use')
  .addOption(outputOption())
  .addHelpText(
    'after',
    `
Examples:
  berth sweep --cluster-name prod
  berth sweep --cluster-name prod -o json | jq .totals.orphaned
  berth sweep --cluster-name prod --delete --include-foreign --grace 0s`,
  )
  .action(sweep);
