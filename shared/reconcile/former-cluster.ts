import type { EksAccess } from '../aws/eks.ts';
import { evidenceOfClusterGone } from '../cluster.ts';
import { planBackendGroupRemoval, usersOf } from '../inspect/assess-cluster.ts';
import { assessRemains } from '../inspect/remains.ts';
import { hintAt } from '../messages.ts';
import type { Owned } from '../model/cloud.ts';
import type { ClusterIdentity } from '../model/names.ts';
import { findBackendGroup } from '../model/node-rules.ts';
import { clusterOf, tagsOf } from '../model/ownership.ts';
import { parseFullName } from '../model/service.ts';
import { hintCluster, now, type Pass } from './pass.ts';
import { carryOut } from './remove.ts';

async function ownedBy({ hint, inventory, settings }: Pass, uid: string): Promise<Owned> {
  const name = parseFullName(hint.service ?? '');
  if (name) return inventory.owned({ clusterUid: uid, ...name });
  const group = findBackendGroup(await inventory.securityGroups(), { name: settings.clusterName, uid });
  return { loadBalancers: [], targetGroups: [], securityGroups: group ? [group] : [] };
}

/** For a key of a cluster that does not answer. It needs no Kubernetes API: only EKS can give evidence. */
export async function reconcileFormerCluster(
  pass: Pass,
  uid: string,
  answering: ClusterIdentity | undefined,
  eks: EksAccess,
): Promise<void> {
  const { hint, inventory, settings } = pass;
  const owned = await ownedBy(pass, uid);
  const clusters = tagsOf(owned).flatMap((tags) => clusterOf(tags) ?? []);
  const tagged = clusters.find(({ arn }) => arn) ?? clusters[0];
  if (!tagged) return;

  const evidence = await evidenceOfClusterGone(tagged, answering, eks);
  const { fate, steps } = await assessRemains(inventory, owned, evidence, settings);
  // With the watch gone, the next sweep may be a quarter of an hour away, and a VPC's deletion is waiting.
  if (fate.due) pass.followUps.push(hintAt({ ...hint, retry: undefined }, fate.due, now(pass)));

  const [backendGroup] = hint.service ? [] : owned.securityGroups;
  if (backendGroup && fate.action === 'delete') {
    if ((await usersOf(inventory, backendGroup)).length > 0) return;
    return carryOut(pass, fate, planBackendGroupRemoval(backendGroup, await inventory.securityGroups()));
  }
  await carryOut(pass, fate, steps);
  if (fate.action === 'delete') hintCluster(pass);
}
