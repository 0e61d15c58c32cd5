import { compact } from 'es-toolkit';
import type { Published } from '../../shared/aws/installations.ts';
import type { ClusterConnector } from '../../shared/cluster/connect.ts';
import { kubeconfigConnector } from '../../shared/cluster/connectors.ts';
import type { LocalRuntime } from '../../shared/controller/in-process/handlers.ts';
import { systemClock } from '../../shared/core/clock.ts';
import { ConfigurationError, Failure } from '../../shared/core/failure.ts';
import type { Log } from '../../shared/core/log.ts';
import type { CallContext } from '../../shared/core/retry.ts';
import { DEFAULT_CLASS, type Settings } from '../../shared/core/settings.ts';
import { printable } from '../../shared/core/text.ts';
import { Kube, SERVICES } from '../../shared/kube/api.ts';
import { isWanted } from '../../shared/model/service.ts';
import { checkSettings, type CommonOptions, settingsFrom } from '../commands/flags/settings.ts';
import { stderrLog } from '../output/log.ts';
import { awsConfigFor, regionOf } from './account.ts';
import { awsClients, type AwsConfig } from './aws-clients.ts';
import { confirmContext, findClusterName, PASS_NAME } from './cluster-name.ts';
import { interruption } from './interruption.ts';
import { type ContextTarget, kubeTarget } from './kubeconfig.ts';
import { forDeleting, withFlags } from './stack-settings.ts';
import { locate } from './vpc.ts';

/** What a verb works with. The context's signal aborts on SIGINT or SIGTERM. */
export interface Session {
  runtime: LocalRuntime;
  ctx: CallContext & { signal: AbortSignal };
  /** For further clients, in the account and region that were resolved. */
  config: AwsConfig;
  /** The stack that serves the cluster, if it has published its settings. */
  installation?: Published;
  /** Says on stderr which cluster was resolved. A verb that deletes calls it first. */
  announce(): Promise<void>;
}

export function commandContext(): Session['ctx'] {
  return { clock: systemClock, random: Math.random, deadline: Infinity, signal: interruption() };
}

/** A deleted cluster's address often swallows requests. */
const RETRY_FOR_MS = 10_000;

interface Purpose {
  /** For `sweep` and `teardown`, which delete. A sweep that only reports shows what they would do. */
  mayBeGone?: boolean;
  /** Whether the stack's `includeIngress` counts. */
  judgesIngresses?: boolean;
}

/** Uses the stack's class only if no Service has the default class, because such a Service would be unprotected. */
async function settingsForDeleting(
  settings: Settings,
  kube: ContextTarget | undefined,
  ctx: CallContext,
  { judgesIngresses }: Purpose,
): Promise<Settings> {
  const safe = { ...forDeleting(settings), includeIngress: settings.includeIngress && !!judgesIngresses };
  const usual = { ...safe, loadBalancerClass: DEFAULT_CLASS };
  if (settings.loadBalancerClass === DEFAULT_CLASS || !kube) return usual;
  const services = await new Kube(kube.transport, { ...ctx, deadline: ctx.clock.now() + RETRY_FOR_MS })
    .list(SERVICES)
    .catch(() => undefined);
  return services?.every((each) => !isWanted(each, usual)) ? safe : usual;
}

async function open(
  options: CommonOptions,
  log: Log,
  kube: ContextTarget | Failure,
  purpose: Purpose,
): Promise<Session> {
  const ctx = commandContext();
  const context = kube instanceof Failure ? undefined : kube;
  const config = await awsConfigFor(options, context, purpose);
  const clients = awsClients(config);
  const aws = { ...ctx, ...clients };

  const clusterName =
    options.clusterName || (context ? await findClusterName(aws, context, options.stack !== false) : '');
  const live = purpose.mayBeGone ? undefined : context;
  if (live && options.clusterName && !options.vpcId) await confirmContext(aws, live, clusterName);
  const isContext =
    context && (!purpose.mayBeGone || !options.clusterName || context.eks.name === clusterName);
  const locator = await locate(aws, {
    clusterName,
    vpcId: options.vpcId,
    stack: options.stack,
    contextCluster: live?.eks.name,
    clusterRegion: isContext ? () => regionOf(context, ctx) : undefined,
  });
  for (const warning of locator.stacks.warnings ?? []) log.warn(warning);
  const { vpcId } = await locator.findVpc();
  const { installation, doubt } = locator.stackIn(vpcId);
  if (options.stack && locator.stacks.found.length === 0) {
    const why = doubt ?? `No stack ${options.stack} has published settings for ${clusterName} in this region`;
    throw new ConfigurationError(`${why}. Check --stack, or leave it out.`);
  }
  if (doubt) log.warn(`${doubt}. Going by the flags and the defaults`);
  if (live?.eks.name && live.eks.name !== clusterName) {
    log.warn(
      `The context ${live.name} is the cluster ${live.eks.name}, but the name given is ${clusterName}`,
    );
  }

  const given = { ...options, clusterName, vpcId };
  const published =
    installation && purpose.mayBeGone
      ? { ...installation, settings: await settingsForDeleting(installation.settings, context, ctx, purpose) }
      : installation;
  const settings = published ? withFlags(published, given, log) : settingsFrom(given);

  const connector: ClusterConnector = context
    ? kubeconfigConnector(context, clients.eks, clusterName)
    : () => Promise.reject(kube);
  const metric: LocalRuntime['metric'] = (name, value) => log.debug(`${name} is ${value}`);
  const announce = async (): Promise<void> => {
    const account = await clients.accountId(ctx).catch(() => undefined);
    const place = compact([vpcId, config.region, account && `account ${account}`]).join(', ');
    const origin = options.clusterName ? '' : `, from the context ${context?.name}`;
    console.error(printable(`Cluster ${clusterName} (${place})${origin}.`));
  };
  const runtime = { settings, log, connector, clients, clock: systemClock, metric };
  return { runtime, ctx, config, installation, announce };
}

/** Without --cluster-name, only the context can tell which cluster is meant. */
export function contextFor(options: CommonOptions): ContextTarget {
  try {
    return kubeTarget(options);
  } catch (error) {
    if (options.clusterName || options.context || !(error instanceof ConfigurationError)) throw error;
    throw new ConfigurationError(
      `${error.message} With no context, berth cannot tell the cluster's name either. ${PASS_NAME}`,
    );
  }
}

/** Unless the context is needed, a missing or broken kubeconfig is returned as a failure. */
export function contextOrFailure(options: CommonOptions, isNeeded: boolean): ContextTarget | Failure {
  try {
    return contextFor(options);
  } catch (error) {
    if (isNeeded || !(error instanceof ConfigurationError)) throw error;
    return new Failure('blocked', error.message);
  }
}

/** Checks the flags, the kubeconfig, the credentials and the VPC, and reads the stack's settings. */
export async function openSession(
  options: CommonOptions,
  log: Log = stderrLog(),
  kube?: ContextTarget,
): Promise<Session & { kube: ContextTarget }> {
  checkSettings(options);
  const context = kube ?? contextFor(options);
  return { ...(await open(options, log, context, {})), kube: context };
}

/**
 * For a verb that has work to do when the cluster is gone. With no usable kubeconfig, the connector
 * fails with the reason. A wrong --kubeconfig or --context is still a mistake: a typing error must
 * not make a live cluster look dead.
 */
export async function openAccountSession(
  options: CommonOptions,
  log: Log,
  { judgesIngresses = false } = {},
): Promise<Session> {
  checkSettings(options);
  const isNeeded = !!(options.kubeconfig || options.context || !options.clusterName);
  return open(options, log, contextOrFailure(options, isNeeded), { mayBeGone: true, judgesIngresses });
}
