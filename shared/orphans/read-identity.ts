// Other controllers tag a cluster's name, which is free text. These functions find out which cluster has the name.
import { describeCluster, type EksAccess, type EksCluster, servesAt, whyEksCannotTell } from '../aws/eks.ts';
import type { ClusterIdentity } from '../model/names.ts';
import { CLUSTER_PREFIX, clustersIn } from '../model/cluster-tags.ts';
import type { OwnerEvidence } from './evidence.ts';
import type { Owner, ResourceSet } from '../model/resources.ts';
import type { ClusterSnapshot } from '../cluster/snapshot.ts';

/** berth's own tags hold the cluster's uid, so any set of berth's proves that the cluster has the name. */
export function isProvenByTags(sets: ResourceSet[], { cluster }: ClusterSnapshot): boolean {
  return sets.some(({ owner }) => owner.cluster.uid === cluster.uid);
}

/** Why the cluster that answers may not be the named one in this VPC. Undefined if there is no doubt. */
export async function doubtAboutIdentity(
  snapshot: ClusterSnapshot,
  described: EksCluster | undefined,
): Promise<string | undefined> {
  const { clusterName, vpcId } = snapshot.settings;
  if (described && (described.arn === snapshot.cluster.arn || servesAt(described, snapshot.cluster.server))) {
    return described.vpcId === vpcId
      ? undefined
      : `EKS has ${clusterName} in ${described.vpcId}, not in ${vpcId}`;
  }
  const lead = `nothing shows that the cluster which answers is ${clusterName}`;
  const ids = (await snapshot.nodes()).flatMap(({ instanceId }) => instanceId ?? []);
  if (ids.length === 0) return `${lead}: it has no node that is an EC2 instance`;
  const names = [...(await snapshot.inventory.instances(ids)).values()].map(({ tags }) => clustersIn(tags));
  if (names.length === 0) return `${lead}: none of its nodes is an instance in ${vpcId}`;
  const [other] = names.find((each) => each.length > 0 && !each.includes(clusterName)) ?? [];
  if (other !== undefined) return `${lead}: it has nodes that are tagged for ${other}`;
  return names.some((each) => each.includes(clusterName))
    ? undefined
    : `${lead}: none of its nodes has the tag ${CLUSTER_PREFIX}${clusterName}`;
}

/** What EKS says of a cluster that berth cannot ask (safety rule 2). `answering` is another cluster, if any. */
export async function evidenceFromEks(
  { name, uid, arn }: Owner['cluster'],
  answering: ClusterIdentity | undefined,
  aws: EksAccess,
): Promise<OwnerEvidence> {
  const says = (state: 'absent' | 'unknown', text: string): OwnerEvidence => ({
    state,
    source: 'eks',
    text,
    arn,
  });
  const unseen = answering
    ? `made for another cluster named ${name} (uid ${uid})`
    : 'the cluster does not answer';
  if (!arn) return says('unknown', `${unseen}, and it is not known to be in EKS`);
  if (answering?.arn === arn) {
    return says('absent', `${arn} now serves the cluster uid ${answering.uid}, not ${uid}`);
  }
  const obstacle = await whyEksCannotTell(aws, arn);
  if (obstacle) return says('unknown', `${unseen}, and ${obstacle}`);
  const found = await describeCluster(aws, arn);
  return found
    ? says('unknown', `${unseen}, and EKS reports ${arn} as ${found.status}`)
    : says('absent', `EKS reports that ${arn} does not exist`);
}

/**
 * The cluster's ARN, if the event announces the cluster's deletion. Only AWS can send from the source `aws.eks`.
 * The event's fields are not documented, so any field may hold the ARN. A bare name is not enough.
 */
export async function arnInDeletionEvent(
  event: unknown,
  aws: EksAccess,
  clusterName: string,
): Promise<string | undefined> {
  const { source, 'detail-type': type, resources, detail } = (event ?? {}) as Record<string, unknown>;
  if (source !== 'aws.eks' || !/^EKS Cluster Deletion (Started|Succeeded)$/.test(String(type))) {
    return undefined;
  }
  const arn = JSON.stringify([resources, detail])
    .split('"')
    .find((text) => text.startsWith('arn:') && text.endsWith(`:cluster/${clusterName}`));
  return arn && !(await whyEksCannotTell(aws, arn)) ? arn : undefined;
}
