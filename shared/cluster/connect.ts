import { emptyCache } from '../aws/cache.ts';
import type { VpcClients } from '../aws/clients.ts';
import { Inventory } from '../aws/inventory.ts';
import type { Log } from '../core/log.ts';
import type { CallContext } from '../core/retry.ts';
import type { Settings } from '../core/settings.ts';
import { Kube } from '../kube/api.ts';
import type { Transport } from '../kube/transport.ts';
import type { ClusterIdentity } from '../model/names.ts';

export interface Connection {
  transport: Transport;
  /** Set only if the API server is known to be that of this EKS cluster. */
  arn?: string;
  /** The API server's address, if a kubeconfig gave it. */
  server?: string;
}

/** Finds the API server. Resolves to undefined if EKS says that the cluster does not exist. */
export type ClusterConnector = (ctx: CallContext) => Promise<Connection | undefined>;

export interface Cluster extends ClusterIdentity {
  kube: Kube;
  server?: string;
}

/** Reads the cluster's uid on every call, because a name or an address may have passed to another cluster. */
export async function connect(runtime: Runtime, ctx: CallContext): Promise<Cluster | undefined> {
  const connection = await runtime.connector(ctx);
  if (!connection) return undefined;
  const { transport, arn, server } = connection;
  const kube = new Kube(transport, ctx);
  return { name: runtime.settings.clusterName, uid: await kube.clusterUid(), arn, server, kube };
}

/** What every handler is given. Each handler adds the queues that it needs. */
export interface Runtime {
  settings: Settings;
  log: Log;
  connector: ClusterConnector;
}

export interface AwsRuntime extends Runtime {
  clients: VpcClients;
}

export function openInventory(
  { clients, settings }: Pick<AwsRuntime, 'clients' | 'settings'>,
  ctx: CallContext,
  cache = emptyCache(ctx.clock),
): Inventory {
  return new Inventory({ ...ctx, ...clients, vpcId: settings.vpcId }, settings.clusterName, cache);
}
