import { Command } from 'commander';
import { Failure } from '../../shared/core/failure.ts';
import { counted, listSome } from '../../shared/core/text.ts';
import { balancersIn } from '../../shared/model/resources.ts';
import { release, type Released } from '../../shared/commands/release.ts';
import { throwIfInterrupted } from '../connect/interruption.ts';
import { openSession } from '../connect/session.ts';
import { stderrLog } from '../output/log.ts';
import { announced } from '../output/progress.ts';
import { type Cell, paragraph, table } from '../output/table.ts';
import { type CommonOptions, withTarget } from './flags/settings.ts';

const RESULTS: Record<Released['result'], Cell> = {
  released: { text: 'released', style: 'green' },
  unchanged: 'released already',
  planned: 'would be released',
  failed: { text: 'failed', style: 'red' },
};

const AFTERWARDS = [
  'The load balancers go on serving, but their targets no longer follow the nodes or pods, and they stay when their Service is deleted.',
  'If berth is still running, or is deployed again, its next sweep takes the Services back, with no break in service. If its stack is still there, destroy it and run this again.',
];

async function run(options: CommonOptions & { dryRun?: boolean; force?: boolean }): Promise<void> {
  const session = await openSession(options, stderrLog('warn'));
  await session.announce();
  const { runtime, ctx } = session;
  const { clusterName } = runtime.settings;
  const doing = `Going through the Services of ${clusterName}`;
  const { services, orphans } = await announced(stderrLog(), doing, release(runtime, ctx, options));

  const rows = services.map(({ service, resources, result, error }): Cell[] => {
    const names = balancersIn(resources).map(({ name }) => name);
    return [
      service,
      names.join(', ') || '-',
      error ? { text: `failed: ${error}`, style: 'red' } : RESULTS[result],
    ];
  });
  if (rows.length > 0) console.log(table(['SERVICE', 'LOAD BALANCER', 'RESULT'], rows));
  else console.log(`berth holds no Service in ${clusterName}.`);
  const notes = rows.length > 0 ? (options.dryRun ? ['Nothing was changed.'] : [...AFTERWARDS]) : [];
  if (orphans.length > 0) {
    notes.push(`Services that are gone have left resources: ${listSome(orphans)}. See "berth sweep".`);
  }
  if (notes.length > 0) console.log(`\n${notes.map((note) => paragraph(note)).join('\n')}`);

  const failed = services.filter(({ result }) => result === 'failed').length;
  throwIfInterrupted();
  if (failed > 0) {
    const message = `Could not release ${counted(failed, 'Service')}. It is safe to run this again.`;
    throw new Failure('blocked', message);
  }
}

export const command: Command = withTarget(new Command('release'))
  .summary('stop managing every Service, and keep its load balancer')
  .description(
    "Tags berth's load balancers as retained, and takes its finalizer and condition off every Service. " +
      'Traffic goes on flowing. Remove the stack first: a berth that is running takes the Services back.',
  )
  .option('--dry-run', 'only list what would be released')
  .option('--force', 'go on although no load balancer of the cluster is found')
  .action(run);

export const examples = ['berth release --dry-run', 'berth release --context prod'];
