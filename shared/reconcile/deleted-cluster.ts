import type { EksAccess } from '../aws/eks.ts';
import type { ServiceResources } from '../model/aws.ts';
import type { ClusterIdentity } from '../model/names.ts';
import { clusterOf, findBackendGroup, tagsOf } from '../model/owner-tags.ts';
import { parseFullName } from '../model/service.ts';
import { usersOf } from '../observe/assess-cluster.ts';
import { evidenceOfClusterGone } from '../observe/evidence.ts';
import { assessUnclaimed } from '../observe/unclaimed.ts';
import { planBackendGroupRemoval } from '../plan/backend-group.ts';
import { requestAt } from '../queue/messages.ts';
import { now, type ReconcileContext, requestClusterReconcile } from './context.ts';
import { deleteResources } from './delete-resources.ts';
import { DONE, type Outcome } from './outcome.ts';

async function ownedBy(
  { request, inventory, settings }: ReconcileContext,
  uid: string,
): Promise<ServiceResources> {
  const name = parseFullName(request.service ?? '');
  if (name) return inventory.owned({ clusterUid: uid, ...name });
  const group = findBackendGroup(await inventory.securityGroups(), { name: settings.clusterName, uid });
  return { loadBalancers: [], targetGroups: [], securityGroups: group ? [group] : [] };
}

/** For a key of a cluster that does not answer. It needs no Kubernetes API: only EKS can give evidence. */
export async function reconcileDeletedCluster(
  context: ReconcileContext,
  uid: string,
  answering: ClusterIdentity | undefined,
  eks: EksAccess,
): Promise<Outcome> {
  const { request, inventory, settings } = context;
  const owned = await ownedBy(context, uid);
  const clusters = tagsOf(owned).flatMap((tags) => clusterOf(tags) ?? []);
  const tagged = clusters.find(({ arn }) => arn) ?? clusters[0];
  if (!tagged) return DONE;

  const evidence = await evidenceOfClusterGone(tagged, answering, eks);
  const { decision, steps } = await assessUnclaimed(inventory, owned, evidence, settings);
  // With the watch gone, the next sweep may be a quarter of an hour away, and a VPC's deletion is waiting.
  if (decision.due) {
    context.followUps.push(requestAt({ ...request, retry: undefined }, decision.due, now(context)));
  }

  const [backendGroup] = request.service ? [] : owned.securityGroups;
  if (backendGroup && decision.action === 'delete') {
    if ((await usersOf(inventory, backendGroup)).length > 0) return DONE;
    return deleteResources(
      context,
      decision,
      planBackendGroupRemoval(backendGroup, await inventory.securityGroups()),
    );
  }
  const outcome = await deleteResources(context, decision, steps);
  if (decision.action === 'delete' && outcome.kind === 'done') requestClusterReconcile(context);
  return outcome;
}
