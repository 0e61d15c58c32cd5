import { DescribeVpcsCommand } from '@aws-sdk/client-ec2';
import { setMaxListeners } from 'node:events';
import { call } from '../shared/aws/call.ts';
import { describeCluster } from '../shared/aws/eks.ts';
import { systemClock } from '../shared/clock.ts';
import type { ClusterLink } from '../shared/cluster.ts';
import type { LocalRuntime } from '../shared/local/handlers.ts';
import type { Log } from '../shared/log.ts';
import { Failure, hasCode, messageOf } from '../shared/model/failure.ts';
import { ConfigurationError } from '../shared/model/settings.ts';
import type { Budget } from '../shared/retry.ts';
import { awsClients } from './aws-clients.ts';
import { kubeTarget, type KubeTarget } from './kubeconfig.ts';
import { checkSettings, settingsFrom, type CommonOptions } from './options.ts';

/** What a verb works with. The budget's signal aborts on SIGINT or SIGTERM. */
export interface Session {
  runtime: LocalRuntime;
  budget: Budget & { signal: AbortSignal };
  kube: KubeTarget;
}

export type AccountSession = Omit<Session, 'kube'> & { kube?: KubeTarget };

type Eks = LocalRuntime['clients']['eks'];

/** The first signal asks for a clean stop. A second one finds no handler, and ends the process. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  const stop = (): void => {
    process.off('SIGINT', stop).off('SIGTERM', stop);
    controller.abort();
  };
  process.on('SIGINT', stop).on('SIGTERM', stop);
  setMaxListeners(0, controller.signal);
  return controller.signal;
}

/** A kubeconfig's cluster is known to be the named EKS cluster only if EKS gives the same endpoint. */
function kubeconfigLink({ server, transport }: KubeTarget, eks: Eks, clusterName: string): ClusterLink {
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

/** In a wrong VPC or region every listing is empty, which would pass for a clean account. */
async function assertVpcExists(
  { clients: { ec2 }, settings: { vpcId } }: LocalRuntime,
  budget: Budget,
): Promise<void> {
  const { Vpcs = [] } = await call(
    budget,
    ec2,
    new DescribeVpcsCommand({ Filters: [{ Name: 'vpc-id', Values: [vpcId] }] }),
    { transient: 4, throttled: 8 },
  );
  if (Vpcs.length === 0) {
    throw new ConfigurationError(
      `There is no VPC ${vpcId} in ${await ec2.config.region()}. Check --vpc-id, --region and --profile.`,
    );
  }
}

async function vpcOfEksCluster(eks: Eks, budget: Budget, clusterName: string): Promise<string> {
  const needed = (why: string): ConfigurationError =>
    new ConfigurationError(`Pass --vpc-id, or set BERTH_VPC_ID: ${why}.`);
  const cluster = await describeCluster({ ...budget, eks }, clusterName).catch((error: unknown) => {
    throw needed(`EKS could not be asked for the VPC of ${clusterName} (${messageOf(error)})`);
  });
  if (!cluster?.vpcId) throw needed(`EKS has no cluster ${clusterName} in ${await eks.config.region()}`);
  return cluster.vpcId;
}

async function open(
  options: CommonOptions,
  log: Log,
  kube: KubeTarget | Failure,
): Promise<Omit<Session, 'kube'>> {
  const budget = { clock: systemClock, random: Math.random, deadline: Infinity, signal: interruption() };
  const clients = await awsClients(options);
  const { clusterName = '' } = options;
  const vpcId = options.vpcId || (await vpcOfEksCluster(clients.eks, budget, clusterName));
  const settings = settingsFrom({ ...options, vpcId });
  const link: ClusterLink =
    kube instanceof Failure ? () => Promise.reject(kube) : kubeconfigLink(kube, clients.eks, clusterName);
  const metric: LocalRuntime['metric'] = (name, value) => log.debug(`${name} is ${value}`);
  const runtime = { settings, log, link, clients, clock: systemClock, metric };
  await assertVpcExists(runtime, budget);
  return { runtime, budget };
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
