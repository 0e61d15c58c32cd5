import { Command } from 'commander';
import { paced } from '../../shared/aws/limiter.ts';
import { sweepReport } from '../../shared/commands/sweep/report.ts';
import { planTeardown, type TeardownOptions } from '../../shared/commands/teardown/plan.ts';
import { tearDown } from '../../shared/commands/teardown/teardown.ts';
import { ConfigurationError, Failure } from '../../shared/core/failure.ts';
import { counted, listSome } from '../../shared/core/text.ts';
import { throwIfInterrupted } from '../connect/interruption.ts';
import { openAccountSession } from '../connect/session.ts';
import { confirm } from '../output/confirm.ts';
import { stderrLog } from '../output/log.ts';
import { announced, waitOptions } from '../output/progress.ts';
import { blockersText, describeTotal, findingsTable } from '../output/sweep.ts';
import { paragraph } from '../output/table.ts';
import { type CommonOptions, settingOption, timeoutOption, withTarget } from './flags/settings.ts';

interface Options extends CommonOptions, TeardownOptions {
  yes?: boolean;
  dryRun?: boolean;
  timeout: number;
}

const WORDS = { orphaned: 'remove', kept: 'keep', unknown: 'keep', 'in-use': 'keep' };

const say = (text: string): void => console.log(paragraph(text));

async function teardown(options: Options): Promise<void> {
  if (!options.clusterName) {
    throw new ConfigurationError(
      '--cluster-name must be set to the name of the cluster. Or set BERTH_CLUSTER_NAME. A teardown never takes it from the context.',
    );
  }
  const log = stderrLog();
  const session = await openAccountSession(options, log);
  await session.announce();
  const { runtime } = session;
  const ctx = paced(session.ctx, runtime.settings.rateLimitPercent);
  const { settings, clock } = runtime;
  const { clusterName, vpcId } = settings;
  const reading = `Reading ${vpcId} and the cluster ${clusterName}`;
  const plan = await announced(log, reading, planTeardown(runtime, ctx, options));

  const { findings, totals } = sweepReport(settings, plan);
  const listed = findings.map((each) => (each.verdict === 'orphaned' ? { ...each, evidence: '' } : each));
  if (listed.length > 0) {
    console.log(`${findingsTable(listed, { now: clock.now(), all: true, words: WORDS })}\n`);
  }
  if (plan.refusal) throw new Failure('blocked', plan.refusal);
  if (totals.orphaned.resources > 0) {
    say(plan.note);
    say(`To remove: ${describeTotal(totals.orphaned)}.`);
    if (!options.yes && !options.dryRun) await confirm(session.ctx.signal);
  }
  if (options.dryRun) return console.log('Nothing was changed.');

  const wait = waitOptions(log, clock, options.timeout);
  const { removed, blockers, others, failure } = await tearDown(ctx, plan, wait);
  console.log(removed.length > 0 ? `Removed ${counted(removed.length, 'resource')}.` : 'Removed nothing.');
  throwIfInterrupted();
  if (others.length > 0) {
    say(`${vpcId} also holds load balancers that are not this cluster's: ${listSome(others)}.`);
  }
  if (blockers.length > 0) console.log(`\n${blockersText(sweepReport(settings, { blockers }).blockers)}\n`);
  if (failure) throw failure;
  if (blockers.length > 0) {
    const lead = blockers.some(({ passing }) => passing) ? 'The time is up. ' : '';
    throw new Failure(
      'blocked',
      `${lead}${vpcId} is still blocked by ${counted(blockers.length, 'resource')}. It is safe to run this again.`,
    );
  }
  const objects = settings.includeIngress ? 'a Service, Ingress or Gateway' : 'a Service';
  say(`Nothing that was made for ${objects} of ${clusterName} is left in ${vpcId}.`);
}

export const command: Command = withTarget(new Command('teardown'))
  .summary("remove a cluster's load balancers before its VPC is deleted")
  .description(
    'Lists what was made for the Services of a cluster, asks, removes it, and waits until AWS has released it. ' +
      'It keeps what may still be serving, and can be interrupted and run again.',
  )
  .option('--include-foreign', 'also remove what other controllers made')
  .addOption(settingOption('includeIngress'))
  .option('-y, --yes', 'do not ask')
  .option('--dry-run', 'only list what would be removed')
  .option('--force', 'also remove what may be serving')
  .option('--cluster-uid <uid>', 'which cluster, if two share the name')
  .addOption(timeoutOption('15m'))
  .action(teardown);

export const examples = [
  'berth teardown --cluster-name prod',
  'berth teardown --cluster-name prod --vpc-id vpc-01234567 --include-foreign -y',
];
