import { describeCluster, whyEksCannotTell, type EksAccess } from './aws/eks.ts';
import { Kube } from './kube/api.ts';
import type { Transport } from './kube/transport.ts';
import type { ClusterIdentity } from './model/names.ts';
import type { Evidence } from './model/retirement.ts';
import type { Budget } from './retry.ts';
import type { Runtime } from './runtime.ts';

export interface Connection {
  transport: Transport;
  /** Set only if the API server is known to be that of this EKS cluster. */
  arn?: string;
}

/** Finds the API server. Resolves to undefined if EKS says that the cluster does not exist. */
export type ClusterLink = (budget: Budget) => Promise<Connection | undefined>;

export interface Cluster extends ClusterIdentity {
  kube: Kube;
}

/** Asks the cluster who it is on every use: a name or an address may have passed to another one. */
export async function connect({ link, settings }: Runtime, budget: Budget): Promise<Cluster | undefined> {
  const connection = await link(budget);
  if (!connection) return undefined;
  const kube = new Kube(connection.transport, budget);
  return { name: settings.clusterName, uid: await kube.clusterUid(), arn: connection.arn, kube };
}

/** Safety rule 2, for resources whose cluster is not the one that answers, if one does. */
export async function evidenceOfClusterGone(
  tagged: ClusterIdentity,
  answering: ClusterIdentity | undefined,
  aws: EksAccess,
): Promise<Evidence> {
  const doubt = (text: string): Evidence => ({ weight: 'none', text });
  const unseen = answering
    ? `made for another cluster named ${tagged.name} (uid ${tagged.uid})`
    : 'the cluster does not answer';
  if (!tagged.arn) return doubt(`${unseen}, and it is not known to be in EKS`);
  if (answering?.arn === tagged.arn) {
    return {
      weight: 'sighting',
      text: `${tagged.arn} now serves the cluster uid ${answering.uid}, not ${tagged.uid}`,
    };
  }
  const obstacle = await whyEksCannotTell(aws, tagged.arn);
  if (obstacle) return doubt(`${unseen}, and ${obstacle}`);
  const found = await describeCluster(aws, tagged.arn);
  return found
    ? doubt(`${unseen}, and EKS reports ${tagged.arn} as ${found.status}`)
    : { weight: 'sighting', text: `EKS reports that ${tagged.arn} does not exist` };
}
