import { Command, Option } from 'commander';
import { runController } from '../../shared/controller/in-process/run.ts';
import { refuseIfClusterMisplaced } from '../../shared/commands/misplaced.ts';
import { openSession } from '../connect/session.ts';
import { type Level, LEVELS, stderrLog } from '../output/log.ts';
import { type CommonOptions, settingOptions, withControllerSettings, withTarget } from './flags/settings.ts';

interface RunOptions extends CommonOptions {
  logLevel: Level;
  logFormat: 'text' | 'json';
}

async function run(options: RunOptions): Promise<void> {
  const log = stderrLog(options.logLevel, options.logFormat);
  const { runtime, ctx, kube } = await openSession({ ...options, stack: false }, log);
  // With a wrong name or VPC, it would give every Service a second NLB.
  await refuseIfClusterMisplaced(runtime, ctx);
  await runController(runtime, ctx, kube.server);
}

export const command: Command = withControllerSettings(withTarget(new Command('run'), { hasStack: false }))
  .summary('run the controller in this process')
  .description(
    'Runs the four functions in one process, until SIGINT or SIGTERM. Run one controller for a cluster at a time.',
  )
  .addOption(new Option('--log-level <level>', 'the least level to log').choices(LEVELS).default('info'))
  .addOption(new Option('--log-format <format>', 'how to log').choices(['text', 'json']).default('text'))
  .action(run);

for (const option of settingOptions('run')) command.addOption(option);

export const examples = ['berth run --cluster-name prod --vpc-id vpc-0123456789abcdef0'];
