// `berth status --all-contexts`.
import { uniqBy } from 'es-toolkit';
import pMap from 'p-map';
import { ConfigurationError, Failure } from '../../shared/core/failure.ts';
import { withFields } from '../../shared/core/log.ts';
import { counted } from '../../shared/core/text.ts';
import { type ClusterSummary, summarize } from '../../shared/commands/status/fleet.ts';
import { inspectServices } from '../../shared/commands/status/status.ts';
import { UnknownContext } from '../connect/cluster-name.ts';
import { failFastIfSilent } from '../../shared/orphans/read-vpc.ts';
import { throwIfInterrupted } from '../connect/interruption.ts';
import { type ContextTarget, kubeContexts } from '../connect/kubeconfig.ts';
import { openSession } from '../connect/session.ts';
import { type OutputOptions, printJson } from '../output/format.ts';
import { stderrLog } from '../output/log.ts';
import { announced } from '../output/progress.ts';
import { clustersTable } from '../output/status.ts';
import type { ScopeOptions } from './flags/services.ts';
import { checkSettings, type CommonOptions } from './flags/settings.ts';

type Options = CommonOptions & ScopeOptions & OutputOptions;

const CLUSTERS_AT_ONCE = 4;

async function summaryOf(target: ContextTarget, options: Options): Promise<ClusterSummary> {
  const { name: context, eks } = target;
  let known: Partial<ClusterSummary> = { cluster: eks.name, region: eks.region };
  try {
    const log = withFields(stderrLog('warn'), { key: context });
    const { runtime, ctx, config, installation } = await openSession(options, log, target);
    known = { cluster: runtime.settings.clusterName, region: config.region, version: installation?.version };
    const answering = await failFastIfSilent(runtime, ctx);
    const reports = await inspectServices(answering, ctx, { namespace: options.namespace });
    return { context, ...known, ...summarize(reports) };
  } catch (error) {
    if (error instanceof UnknownContext) return { context, state: 'skipped', message: error.why };
    if (!(error instanceof Failure || error instanceof ConfigurationError)) throw error;
    return { context, ...known, state: 'unreadable', message: error.message };
  }
}

export async function statusOfAll(given: Options): Promise<void> {
  // The environment may name one cluster, and this is about all of them.
  const options = { ...given, clusterName: undefined, vpcId: undefined };
  checkSettings(options);
  // Tunnels to different clusters can share an address.
  const contexts = uniqBy(kubeContexts(options.kubeconfig), ({ server, eks }) =>
    JSON.stringify([server, eks.name]),
  );
  const reading = pMap(contexts, (each) => summaryOf(each, options), { concurrency: CLUSTERS_AT_ONCE });
  const clusters = await announced(stderrLog(), `Checking ${counted(contexts.length, 'cluster')}`, reading);
  throwIfInterrupted();

  if (options.output === 'json') printJson({ clusters });
  else console.log(clustersTable(clusters));
  const unread = clusters.filter(({ state }) => state === 'unreadable').length;
  if (unread > 0) {
    throw new Failure('blocked', `Could not read ${counted(unread, 'cluster')} of ${clusters.length}.`);
  }
}
