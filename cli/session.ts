import { describeCluster } from '../shared/aws/eks.ts';
import { systemClock } from '../shared/clock.ts';
import type { ClusterLink } from '../shared/cluster.ts';
import type { LocalRuntime } from '../shared/local/handlers.ts';
import type { Log } from '../shared/log.ts';
import { Failure, hasCode } from '../shared/model/failure.ts';
import { ConfigurationError } from '../shared/model/settings.ts';
import type { Budget } from '../shared/retry.ts';
import { awsClients, awsConfig } from './aws-clients.ts';
import { interruption } from './interruption.ts';
import { kubeTarget, type KubeTarget } from './kubeconfig.ts';
import { checkSettings, settingsFrom, type CommonOptions } from './options.ts';
import { findVpc } from './vpc.ts';

/** What a verb works with. The budget's signal aborts on SIGINT or SIGTERM. */
export interface Session {
  runtime: LocalRuntime;
  budget: Budget & { signal: AbortSignal };
  kube: KubeTarget;
}

export type AccountSession = Omit<Session, 'kube'> & { kube?: KubeTarget };

export function commandBudget(): Session['budget'] {
  return { clock: systemClock, random: Math.random, deadline: Infinity, signal: interruption() };
}

/** A kubeconfig's cluster is known to be the named EKS cluster only if EKS gives the same endpoint. */
function kubeconfigLink(
  { server, transport }: KubeTarget,
  eks: LocalRuntime['clients']['eks'],
  clusterName: string,
): ClusterLink {
  const looksLikeEks = /\.(eks\.amazonaws\.com(\.cn)?|api\.aws)(:443)?\/?$/i.test(server);
  const host = (url: string): string => new URL(url).host;
  let known: { arn?: string } | undefined = looksLikeEks ? undefined : {};
  return async (budget) => {
    if (!known) {
      const cluster = await describeCluster({ ...budget, eks }, clusterName).catch((error: unknown) => {
        if (!hasCode(error, 'AccessDenied')) throw error;
      });
      known = { arn: cluster?.endpoint && host(cluster.endpoint) === host(server) ? cluster.arn : undefined };
    }
    return { transport, arn: known.arn };
  };
}

async function open(
  options: CommonOptions,
  log: Log,
  kube: KubeTarget | Failure,
): Promise<Omit<Session, 'kube'>> {
  const budget = commandBudget();
  const clients = awsClients(await awsConfig(options));
  const settings = settingsFrom({ ...options, vpcId: await findVpc(clients, budget, options) });
  const { clusterName } = settings;
  const link: ClusterLink =
    kube instanceof Failure ? () => Promise.reject(kube) : kubeconfigLink(kube, clients.eks, clusterName);
  const metric: LocalRuntime['metric'] = (name, value) => log.debug(`${name} is ${value}`);
  return { runtime: { settings, log, link, clients, clock: systemClock, metric }, budget };
}

/** Checks the flags, the kubeconfig, the credentials and the VPC. It does not yet ask the cluster. */
export async function openSession(options: CommonOptions, log: Log): Promise<Session> {
  checkSettings(options);
  const kube = kubeTarget(options);
  return { ...(await open(options, log, kube)), kube };
}

/**
 * For a verb that has work to do when the cluster is gone. With no usable kubeconfig, `kube` is absent and
 * the link fails with the reason. A wrong --kubeconfig or --context is still a mistake: a typing error must
 * not make a live cluster look dead.
 */
export async function openAccountSession(options: CommonOptions, log: Log): Promise<AccountSession> {
  checkSettings(options);
  let kube: KubeTarget;
  try {
    kube = kubeTarget(options);
  } catch (error) {
    if (!(error instanceof ConfigurationError) || options.kubeconfig || options.context) throw error;
    return open(options, log, new Failure('blocked', error.message));
  }
  return { ...(await open(options, log, kube)), kube };
}
