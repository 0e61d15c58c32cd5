import { Command } from 'commander';
import { reportOn, type Report } from '../shared/inspect/reports.ts';
import { Failure } from '../shared/model/failure.ts';
import { fullName } from '../shared/model/service.ts';
import { printable, stderrLog } from './log.ts';
import { withControllerSettings, withTarget, type CommonOptions } from './options.ts';
import { outputOption, printJson, type OutputOptions } from './output.ts';
import { noServices, scopeFrom, withScope, type ScopeOptions } from './scope.ts';
import { openSession } from './session.ts';
import { paint, table, wrap, type Cell, type Screen } from './table.ts';
import { tree } from './tree.ts';

function pathCell({ obstacle, broken, checks }: Report): Cell {
  if (obstacle) return obstacle === 'unreadable' ? { text: '? unreadable', style: 'yellow' } : '-';

  if (broken) return { text: `✗ ${broken.check}`, style: 'red' };
  const doubt =
    checks.find(({ verdict }) => verdict === 'warn') ?? checks.find(({ verdict }) => verdict === 'unknown');
  return doubt
    ? { text: `${doubt.verdict === 'warn' ? '!' : '?'} ${doubt.name}`, style: 'yellow' }
    : { text: '✓', style: 'green' };
}

export function statusTable(reports: Report[], screen?: Screen): string {
  const rows = reports.map((report): Cell[] => {
    const {
      namespace,
      name,
      hostname = '<none>',
      scheme = '-',
      targets,
      condition = '<none>',
      obstacle,
    } = report;
    const healthy = targets ? `${targets.healthy}/${targets.total}` : '-';
    const reason = obstacle === 'leaving' ? 'Terminating' : condition;
    const style =
      reason === 'Serving' ? undefined : reason === 'Blocked' || reason === 'Invalid' ? 'red' : 'yellow';
    return [namespace, name, scheme, healthy, { text: reason, style }, pathCell(report), hostname];
  });
  return table(['NAMESPACE', 'NAME', 'SCHEME', 'HEALTHY', 'CONDITION', 'PATH', 'HOSTNAME'], rows, screen);
}

export function statusTree({ path, advice, broken }: Report, screen: Screen = process.stdout): string {
  const columns = (screen.isTTY && screen.columns) || Infinity;

  const notes = [
    ...advice.flatMap((text) => wrap(printable(`Advice: ${text}`), columns)),
    ...(broken ? [paint('bold', printable(`Broken at: ${broken.name}`), screen)] : []),
  ];
  return [tree(path, screen), ...(notes.length > 0 ? ['', ...notes] : [])].join('\n');
}

async function status(
  name: string | undefined,
  options: CommonOptions & ScopeOptions & OutputOptions,
): Promise<void> {
  const { runtime, budget, kube } = await openSession(options, stderrLog());
  const scope = scopeFrom(name === undefined ? [] : [name], options, kube.namespace);
  const reports = await reportOn(runtime, budget, { ...scope, leaving: true });
  const one = name === undefined ? undefined : reports[0];
  const unreadable = (report: Report): Failure =>
    new Failure('blocked', `${fullName(report)}: ${report.path.message}`);
  if (one?.obstacle && one.obstacle !== 'leaving') throw unreadable(one);

  if (options.output === 'json') printJson(one ?? { services: reports });
  else if (one) console.log(statusTree(one));
  else if (reports.length > 0) console.log(statusTable(reports));
  else console.error(noServices(runtime.settings.loadBalancerClass, scope.namespace));

  const failed = reports.find(({ obstacle }) => obstacle === 'unreadable');
  if (failed) throw unreadable(failed);
}

export const command: Command = withControllerSettings(withTarget(withScope(new Command('status'))))
  .summary('list the Services, or draw the path of one')
  .description(
    'Lists the Services that berth serves. Given one, it draws the path from its listeners to its targets and marks what is broken. It changes nothing.',
  )
  .argument('[service]', 'NAME or NAMESPACE/NAME')
  .addOption(outputOption())
  .addHelpText(
    'after',
    `
Examples:
  berth status --cluster-name prod
  berth status --cluster-name prod shop/web
  berth status --cluster-name prod -n shop -o json`,
  )
  .action(status);
