import { describeCluster, type EksAccess, whyEksCannotTell } from '../aws/eks.ts';
import type { ClusterIdentity } from '../model/names.ts';
import type { Evidence } from '../ownership/decide.ts';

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
