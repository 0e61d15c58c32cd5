import type { Clients } from '../aws/clients.ts';
import { askEks, describeCluster, type EksAccess, eksToken, servesAt } from '../aws/eks.ts';
import { MINUTE } from '../core/clock.ts';
import { Failure } from '../core/failure.ts';
import type { CallContext } from '../core/retry.ts';
import { httpsTransport } from '../kube/https.ts';
import type { KubeTarget } from '../kube/transport.ts';
import type { ClusterConnector, Connection } from './connect.ts';
import { isEksAddress } from '../kube/eks-context.ts';

/** The two ways in which a function finds its cluster. */

/** Caches a connection for `ms`. "No such cluster" is not cached. */
function remembered(ms: number, connector: ClusterConnector): ClusterConnector {
  let last: { connection: Connection | undefined; until: number } | undefined;
  return async (ctx) => {
    if (!last?.connection || ctx.clock.now() >= last.until) {
      last = { connection: await connector(ctx), until: ctx.clock.now() + ms };
    }
    return last.connection;
  };
}

export function eksConnector(eks: EksAccess['eks'], arn: string): ClusterConnector {
  return remembered(MINUTE, async (ctx) => {
    const cluster = await describeCluster({ ...ctx, eks }, arn);
    if (!cluster) return undefined;
    const { name, endpoint, ca, status } = cluster;
    if (!endpoint || !ca) {
      throw new Failure('transient', `EKS cluster ${name} is ${status} and has no endpoint`);
    }
    // The token lasts 15 minutes. That covers the minute in the cache, and the longest invocation after it.
    const headers = { authorization: `Bearer ${await eksToken(eks, name, ctx.clock.now())}` };
    return { arn, transport: httpsTransport(endpoint, async () => ({ ca, headers })) };
  });
}

export function secretConnector(read: (ctx: CallContext) => Promise<Uint8Array>): ClusterConnector {
  return remembered(5 * MINUTE, async (ctx) => {
    // Loading the YAML parser would add a tenth to every cold start, and an EKS cluster never needs it.
    const { parseKubeconfig } = await import('../kube/kubeconfig.ts');
    const { server, options } = parseKubeconfig(await read(ctx));
    return { transport: httpsTransport(server, async () => options) };
  });
}

/** A kubeconfig's cluster is known to be the named EKS cluster only if EKS gives the same endpoint. */
export function kubeconfigConnector(
  { server, transport }: KubeTarget,
  eks: Clients['eks'],
  clusterName: string,
): ClusterConnector {
  let known: { arn?: string } | undefined = isEksAddress(server) ? undefined : {};
  return async (ctx) => {
    if (!known) {
      const cluster = await askEks({ ...ctx, eks }, clusterName);
      known = { arn: servesAt(cluster, server) ? cluster?.arn : undefined };
    }
    return { transport, arn: known.arn, server };
  };
}
