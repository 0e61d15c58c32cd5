import { DescribeVpcsCommand } from '@aws-sdk/client-ec2';
import { setMaxListeners } from 'node:events';
import { call } from '../shared/aws/call.ts';
import { describeCluster } from '../shared/aws/eks.ts';
import { systemClock } from '../shared/clock.ts';
import type { ClusterLink } from '../shared/cluster.ts';
import type { LocalRuntime } from '../shared/local/handlers.ts';
import type { Log } from '../shared/log.ts';
import { hasCode } from '../shared/model/failure.ts';
import { ConfigurationError } from '../shared/model/settings.ts';
import type { Budget } from '../shared/retry.ts';
import { awsClients } from './aws-clients.ts';
import { kubeTarget, type KubeTarget } from './kubeconfig.ts';
import { settingsFrom, type CommonOptions } from './options.ts';

/** What a verb works with. The budget's signal aborts on SIGINT or SIGTERM. */
export interface Session {
  runtime: LocalRuntime;
  budget: Budget & { signal: AbortSignal };
  kube: KubeTarget;
}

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

/** Checks the flags, the kubeconfig, the credentials and the VPC. It does not yet ask the cluster. */
export async function openSession(options: CommonOptions, log: Log): Promise<Session> {
  const settings = settingsFrom(options);
  const kube = kubeTarget(options);
  const budget = { clock: systemClock, random: Math.random, deadline: Infinity, signal: interruption() };
  const clients = await awsClients(options);
  const link = kubeconfigLink(kube, clients.eks, settings.clusterName);
  const metric: LocalRuntime['metric'] = (name, value) => log.debug(`${name} is ${value}`);
  const runtime = { settings, log, link, clients, clock: systemClock, metric };
  await assertVpcExists(runtime, budget);
  return { runtime, budget, kube };
}
