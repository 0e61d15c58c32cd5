import { Command } from 'commander';
import { Failure } from '../../shared/core/failure.ts';
import { inspectServices, noServices, type ServiceReport } from '../../shared/diagnose/status.ts';
import { fullName } from '../../shared/model/service.ts';
import { openSession } from '../connect/session.ts';
import { outputOption, type OutputOptions, printJson } from '../output/format.ts';
import { stderrLog } from '../output/log.ts';
import { statusTable, statusTree } from '../output/status.ts';
import { scopeFrom, type ScopeOptions, withScope } from './flags/services.ts';
import { type CommonOptions, withControllerSettings, withTarget } from './flags/settings.ts';

type StatusOptions = CommonOptions & ScopeOptions & OutputOptions;

async function status(name: string | undefined, options: StatusOptions): Promise<void> {
  const { runtime, ctx, kube } = await openSession(options, stderrLog());
  const scope = scopeFrom(name === undefined ? [] : [name], options, kube.namespace);
  const reports = await inspectServices(runtime, ctx, { ...scope, leaving: true });
  const one = name === undefined ? undefined : reports[0];
  const unreadable = (report: ServiceReport): Failure =>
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
