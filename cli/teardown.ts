import { Command } from 'commander';
import { createInterface } from 'node:readline';
import { Failure } from '../shared/model/failure.ts';
import { ConfigurationError } from '../shared/model/settings.ts';
import { some } from '../shared/model/steps.ts';
import { reportOf } from '../shared/sweep/report.ts';
import { planTeardown, type TeardownOptions } from '../shared/teardown/plan.ts';
import { tearDown } from '../shared/teardown/teardown.ts';
import { stderrLog } from './log.ts';
import { withTarget, type CommonOptions } from './options.ts';
import { counted } from './output.ts';
import { openAccountSession } from './session.ts';
import { announced, patience, timeoutOption } from './sweep-progress.ts';
import { blockersText, describeTotal, findingsTable, paragraph } from './sweep-report.ts';

interface Options extends CommonOptions, TeardownOptions {
  yes?: boolean;
  timeout: number;
}

const WORDS = { orphaned: 'remove', kept: 'keep', unknown: 'keep', 'in-use': 'keep' };

async function confirm(signal: AbortSignal): Promise<void> {
  process.stderr.write('Remove them? This cannot be undone. Type yes to go on: ');
  // The terminal edits the line itself, and so turns Ctrl-C into the usual signal.
  const input = createInterface({ input: process.stdin, terminal: false, signal });
  const { value } = (await input[Symbol.asyncIterator]().next()) as { value?: string };
  input.close();
  if (value === undefined || !process.stdin.isTTY) process.stderr.write('\n');
  if (signal.aborted) throw new Failure('transient', 'Interrupted.');
  if (value === undefined) {
    throw new ConfigurationError(
      'Nobody answered, so nothing was removed. Pass --yes to go on without asking.',
    );
  }
  if (!/^y(es)?$/i.test(value.trim())) throw new Failure('blocked', 'Nothing was removed.');
}

async function teardown(options: Options): Promise<void> {
  const log = stderrLog();
  const { runtime, budget } = await openAccountSession(options, log);
  const { settings, clock } = runtime;
  const { clusterName, vpcId } = settings;
  const reading = `Reading ${vpcId} and the cluster ${clusterName}`;
  const plan = await announced(log, reading, planTeardown(runtime, budget, options));

  const { findings, totals } = reportOf(settings, plan);
  const listed = findings.map((each) => (each.verdict === 'orphaned' ? { ...each, evidence: '' } : each));
  if (listed.length > 0) {
    console.log(`${findingsTable(listed, { now: clock.now(), all: true, words: WORDS })}\n`);
  }
  if (plan.refusal) throw new Failure('blocked', plan.refusal);
  if (totals.orphaned.resources > 0) {
    console.log(paragraph(plan.note));
    console.log(paragraph(`To remove: ${describeTotal(totals.orphaned)}.`));
    if (!options.yes) await confirm(budget.signal);
  }

  const { removed, blockers, others, failure } = await tearDown(
    runtime,
    budget,
    plan,
    patience(log, clock, options.timeout),
  );
  console.log(removed.length > 0 ? `Removed ${counted(removed.length, 'resource')}.` : 'Removed nothing.');
  if (budget.signal.aborted) throw new Failure('transient', 'Interrupted.');
  if (others.length > 0) {
    console.log(
      paragraph(`${vpcId} also holds load balancers that are not this cluster's: ${some(others)}.`),
    );
  }
  if (blockers.length > 0) {
    console.log(`\n${blockersText(reportOf(settings, { findings: [], blockers }).blockers)}\n`);
  }
  if (failure) throw failure;
  if (blockers.length > 0) {
    const lead = blockers.some(({ passing }) => passing) ? 'The time is up. ' : '';
    throw new Failure(
      'blocked',
      `${lead}${vpcId} is still blocked by ${counted(blockers.length, 'resource')}. It is safe to run this again.`,
    );
  }
  console.log(paragraph(`Nothing that was made for a Service of ${clusterName} is left in ${vpcId}.`));
}

export const command: Command = withTarget(new Command('teardown'))
  .summary("remove a cluster's load balancers before its VPC is deleted")
  .description(
    'Lists what was made for the Services of a cluster, asks, removes it, and waits until AWS has let go of it. ' +
      'It needs no API server, and can be interrupted and run again.',
  )
  .option('--include-foreign', 'also remove what other controllers made')
  .option('-y, --yes', 'do not ask')
  .option('--force', 'go on although the cluster has live Services')
  .option('--cluster-uid <uid>', 'which cluster, if two share the name')
  .addOption(timeoutOption('15m'))
  .addHelpText(
    'after',
    `
Examples:
  berth teardown --cluster-name prod --vpc-id vpc-0123456789abcdef0
  berth teardown --cluster-name prod --vpc-id vpc-0123456789abcdef0 \\
    --include-foreign --yes`,
  )
  .action(teardown);
