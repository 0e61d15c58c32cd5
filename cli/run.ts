import { Command, Option } from 'commander';
import { once } from 'node:events';
import { connect } from '../shared/cluster.ts';
import { NODES, pathOf, SERVICES, SLICES } from '../shared/kube/api.ts';
import { localHandlers } from '../shared/local/handlers.ts';
import { LocalStack } from '../shared/local/stack.ts';
import { Failure, messageOf } from '../shared/model/failure.ts';
import { version } from '../shared/version.ts';
import { LEVELS, stderrLog, type Level } from './log.ts';
import { graceOption, withControllerSettings, withTarget, type CommonOptions } from './options.ts';
import { openSession, type Session } from './session.ts';

interface RunOptions extends CommonOptions {
  logLevel: Level;
  logFormat: 'text' | 'json';
}

/** A controller that cannot read the cluster must not look as if it were running. */
async function assertReadable({ runtime, budget, kube }: Session): Promise<void> {
  try {
    const cluster = await connect(runtime, budget);
    await Promise.all(
      [SERVICES, NODES, SLICES].map(async (kind) => cluster?.kube.request('GET', `${pathOf(kind)}?limit=1`)),
    );
  } catch (error) {
    throw new Failure('blocked', `Cannot read the cluster at ${kube.server}. ${messageOf(error)}`);
  }
}

async function run(options: RunOptions): Promise<void> {
  const log = stderrLog(options.logLevel, options.logFormat);
  const session = await openSession(options, log);
  const { runtime, budget } = session;
  await assertReadable(session);

  const { clusterName, vpcId, loadBalancerClass } = runtime.settings;
  log.info(`berth ${version()} serves the class ${loadBalancerClass} of ${clusterName} in ${vpcId}`);
  const stack = new LocalStack({ ...budget, log, handlers: (ports) => localHandlers(runtime, ports) });
  stack.start();
  if (!budget.signal.aborted) await once(budget.signal, 'abort');
  await stack.stop();
  log.info('Stopped');
}

export const command: Command = withControllerSettings(withTarget(new Command('run')))
  .summary('run the controller in this process')
  .description(
    'Runs the four functions in one process, until SIGINT or SIGTERM. Run one controller for a cluster at a time.',
  )
  .addOption(graceOption())
  .option('--include-foreign', "also delete other controllers' orphans")
  .option(
    '--max-deletions <count>',
    'a sweep that would delete more load balancers deletes none (default: 10)',
    Number,
  )
  .addOption(new Option('--log-level <level>', 'the least level to log').choices(LEVELS).default('info'))
  .addOption(new Option('--log-format <format>', 'how to log').choices(['text', 'json']).default('text'))
  .addHelpText('after', '\nExample:\n  berth run --cluster-name prod --vpc-id vpc-0123456789abcdef0')
  .action(run);
