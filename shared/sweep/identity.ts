import { describeCluster, whyEksCannotTell, type EksAccess, type EksCluster } from '../aws/eks.ts';
import type { ClusterSnapshot } from '../observe/snapshot.ts';
import { hasCode } from '../core/failure.ts';
import { clustersIn } from '../ownership/controllers.ts';

/** Other controllers tag a cluster's name, which is free text. This finds out which cluster bears it. */

/** A cluster outside EKS needs no right to ask EKS, so a denial means only that EKS says nothing. */
export async function askEks(eks: EksAccess, clusterName: string): Promise<EksCluster | undefined> {
  try {
    return await describeCluster(eks, clusterName);
  } catch (error) {
    if (hasCode(error, 'AccessDenied')) return undefined;
    throw error;
  }
}

/** Why the cluster that answers cannot be taken for the named one in this VPC, if it cannot. */
export async function doubtAboutIdentity(
  snapshot: ClusterSnapshot,
  described: EksCluster | undefined,
): Promise<string | undefined> {
  const { clusterName, vpcId } = snapshot.settings;
  if (described && described.arn === snapshot.cluster.arn) {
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
    : `${lead}: none of its nodes has the tag kubernetes.io/cluster/${clusterName}`;
}

/**
 * The cluster's ARN, if an event is EKS's own word that it deletes or has deleted it. Only AWS can send from
 * this source. Its fields are not documented, so any of them may hold the ARN; a bare name is not enough.
 */
export async function arnInDeletionEvent(
  event: unknown,
  eks: EksAccess,
  clusterName: string,
): Promise<string | undefined> {
  const { source, 'detail-type': type, resources, detail } = (event ?? {}) as Record<string, unknown>;
  if (source !== 'aws.eks' || !/^EKS Cluster Deletion (Started|Succeeded)$/.test(String(type))) {
    return undefined;
  }
  const arn = JSON.stringify([resources, detail])
    .split('"')
    .find((text) => text.startsWith('arn:') && text.endsWith(`:cluster/${clusterName}`));
  return arn && !(await whyEksCannotTell(eks, arn)) ? arn : undefined;
}
