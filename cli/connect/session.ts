import { systemClock } from '../../shared/core/clock.ts';
import { ConfigurationError, Failure } from '../../shared/core/failure.ts';
import type { Log } from '../../shared/core/log.ts';
import type { CallContext } from '../../shared/core/retry.ts';
import type { KubeTarget } from '../../shared/kube/transport.ts';
import type { LocalRuntime } from '../../shared/local/handlers.ts';
import type { ClusterConnector } from '../../shared/observe/cluster.ts';
import { kubeconfigConnector } from '../../shared/observe/connectors.ts';
import { findVpc } from '../../shared/observe/vpc.ts';
import { checkSettings, type CommonOptions, settingsFrom } from '../commands/flags/settings.ts';
import { awsClients, awsConfig } from './aws-clients.ts';
import { interruption } from './interruption.ts';
import { kubeTarget } from './kubeconfig.ts';

/** What a verb works with. The context's signal aborts on SIGINT or SIGTERM. */
interface Session {
  runtime: LocalRuntime;
  ctx: CallContext & { signal: AbortSignal };
}

type ClusterSession = Session & { kube: KubeTarget };

export function commandContext(): Session['ctx'] {
  return { clock: systemClock, random: Math.random, deadline: Infinity, signal: interruption() };
}

async function open(options: CommonOptions, log: Log, kube: KubeTarget | Failure): Promise<Session> {
  const ctx = commandContext();
  const clients = awsClients(await awsConfig(options));
  const settings = settingsFrom({ ...options, vpcId: await findVpc(clients, ctx, options) });
  const connector: ClusterConnector =
    kube instanceof Failure
      ? () => Promise.reject(kube)
      : kubeconfigConnector(kube, clients.eks, settings.clusterName);
  const metric: LocalRuntime['metric'] = (name, value) => log.debug(`${name} is ${value}`);
  return { runtime: { settings, log, connector, clients, clock: systemClock, metric }, ctx };
}

/** Checks the flags, the kubeconfig, the credentials and the VPC. It does not yet ask the cluster. */
export async function openSession(options: CommonOptions, log: Log): Promise<ClusterSession> {
  checkSettings(options);
  const kube = kubeTarget(options);
  return { ...(await open(options, log, kube)), kube };
}

/**
 * For a verb that has work to do when the cluster is gone. With no usable kubeconfig, the connector
 * fails with the reason. A wrong --kubeconfig or --context is still a mistake: a typing error must
 * not make a live cluster look dead.
 */
export async function openAccountSession(options: CommonOptions, log: Log): Promise<Session> {
  checkSettings(options);
  let kube: KubeTarget | Failure;
  try {
    kube = kubeTarget(options);
  } catch (error) {
    if (!(error instanceof ConfigurationError) || options.kubeconfig || options.context) throw error;
    kube = new Failure('blocked', error.message);
  }
  return open(options, log, kube);
}
