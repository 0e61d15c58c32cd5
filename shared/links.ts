import { describeCluster, eksToken, type EksAccess } from './aws/eks.ts';
import { MINUTE } from './clock.ts';
import type { ClusterLink, Connection } from './cluster.ts';
import { httpsTransport } from './kube/https.ts';
import { Failure } from './model/failure.ts';
import type { Budget } from './retry.ts';

/** The two ways in which a function finds its cluster. */

/** Remembers a connection, but never that there was none. */
function remembered(ms: number, link: ClusterLink): ClusterLink {
  let last: { connection: Connection | undefined; until: number } | undefined;
  return async (budget) => {
    if (!last?.connection || budget.clock.now() >= last.until) {
      last = { connection: await link(budget), until: budget.clock.now() + ms };
    }
    return last.connection;
  };
}

export function eksLink(eks: EksAccess['eks'], arn: string): ClusterLink {
  return remembered(MINUTE, async (budget) => {
    const cluster = await describeCluster({ ...budget, eks }, arn);
    if (!cluster) return undefined;
    const { name, endpoint, ca, status } = cluster;
    if (!endpoint || !ca) {
      throw new Failure('transient', `EKS cluster ${name} is ${status} and has no endpoint`);
    }
    // The token lasts 15 minutes, which outlasts this minute and the longest invocation that starts in it.
    const headers = { authorization: `Bearer ${await eksToken(eks, name, budget.clock.now())}` };
    return { arn, transport: httpsTransport(endpoint, async () => ({ ca, headers })) };
  });
}

export function kubeconfigLink(read: (budget: Budget) => Promise<string>): ClusterLink {
  return remembered(5 * MINUTE, async (budget) => {
    // Loading the YAML parser would add a tenth to every cold start, and an EKS cluster never needs it.
    const { parseKubeconfig } = await import('./kube/kubeconfig.ts');
    const { server, options } = parseKubeconfig(await read(budget));
    return { transport: httpsTransport(server, async () => options) };
  });
}
