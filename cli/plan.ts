import { Command } from 'commander';
import { ConfigurationError } from '../shared/model/settings.ts';
import { printable, stderrLog } from './log.ts';
import { readManifests, type Manifest } from './manifests.ts';
import { settingsFrom, withControllerSettings, withTarget, type CommonOptions } from './options.ts';
import { outputOption, printJson, type OutputOptions } from './output.ts';
import { planOffline } from './plan/offline.ts';
import type { Report } from './plan/report.ts';
import { renderReport } from './plan/text.ts';
import { scopeFrom, withScope, type ScopeOptions } from './scope.ts';

interface PlanOptions extends CommonOptions, ScopeOptions, OutputOptions {
  filename?: string[];
  offline?: boolean;
}

function checkUsage(names: string[], { filename, offline }: PlanOptions): void {
  const file = names.find((name) => name === '-' || /\.(ya?ml|json)$/i.test(name));
  if (file) throw new ConfigurationError(printable(`To plan a manifest, pass it as -f ${file}.`));
  if (offline && !filename) {
    throw new ConfigurationError('--offline checks manifests. Pass -f FILE, DIR or -.');
  }
  if (filename && names.length > 0) throw new ConfigurationError('Give names of Services or -f, not both.');
}

async function manifestsIn(paths: string[], namespace: string | undefined): Promise<Manifest[]> {
  const manifests = await readManifests(paths);
  const stray = manifests.find((each) => namespace && (each.namespace ?? namespace) !== namespace);
  if (!stray) return manifests;
  const where = `${stray.file}:${stray.line}: ${stray.name} is in the namespace ${stray.namespace}`;
  throw new ConfigurationError(printable(`${where}, not ${namespace}. Leave out --namespace.`));
}

async function makePlan(typed: string[], options: PlanOptions): Promise<Report> {
  const manifests = options.filename && (await manifestsIn(options.filename, options.namespace));
  if (manifests && options.offline) {
    // Offline, nothing depends on which cluster or VPC it is.
    const settings = settingsFrom({ ...options, clusterName: 'offline', vpcId: 'vpc-00000000' });
    return planOffline(manifests, options.namespace ?? 'default', settings);
  }
  // The AWS and Kubernetes clients take longer to load than an offline check takes to run.
  const [{ openSession }, { planLive }] = await Promise.all([
    import('./session.ts'),
    import('./plan/live.ts'),
  ]);
  const { runtime, budget, kube } = await openSession(options, stderrLog());
  const { names = [], namespace } = scopeFrom(typed, options, kube.namespace);
  if (manifests) {
    return planLive(runtime, budget, {
      kind: 'manifests',
      manifests,
      namespace: namespace ?? kube.namespace ?? 'default',
    });
  }
  return planLive(runtime, budget, names.length > 0 ? { kind: 'named', names } : { kind: 'all', namespace });
}

async function plan(names: string[], options: PlanOptions): Promise<void> {
  checkUsage(names, options);
  const report = await makePlan(names, options);
  if (options.output === 'json') printJson(report);
  else process.stdout.write(renderReport(report));
  if (report.summary.refused > 0) process.exitCode = 1;
}

export const command: Command = withControllerSettings(withTarget(withScope(new Command('plan'))))
  .summary('preview what berth would create, change, delete or refuse')
  .description(
    'Shows what berth would do for the live Services, or for manifests that are not applied yet. ' +
      'It changes nothing, and exits 1 if a Service would be refused.',
  )
  .argument('[services...]', 'NAME or NAMESPACE/NAME (default: all)')
  .option('-f, --filename <path...>', 'manifests: a file, a directory, or - for standard input')
  .option('--offline', "check manifests with no cluster and no AWS, as if each had berth's class")
  .addOption(outputOption())
  .addHelpText(
    'after',
    `
Examples:
  berth plan --cluster-name prod
  berth plan --cluster-name prod -f service.yaml
  helm template ./chart | berth plan --offline -f -`,
  )
  .action(plan);
