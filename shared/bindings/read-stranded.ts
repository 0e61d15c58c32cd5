// Finds the targets that a Service has left in bound groups, because it was deleted without its finalizer running.
import { unlessGone } from '../aws/call.ts';
import { ClusterSnapshot } from '../cluster/snapshot.ts';
import { isActive, type Tagged, type TargetGroup } from '../model/aws.ts';
import { serviceAccepted } from '../model/binding.ts';
import { fullName } from '../model/kubernetes.ts';

import { refTo, type Step } from '../model/steps.ts';
import { TAG } from '../model/tags.ts';
import { strangersAmong } from '../targets/read-foreign.ts';

export interface Stranded {
  service: string;
  /** Takes this cluster's nodes and pods out of the group. */
  step: Step & { kind: 'deregister' };
}

/**
 * The record went with the Service, and only the consent tag tells of the binding. So berth touches only targets
 * that are this cluster's nodes or pods.
 */
export async function readStranded(
  snapshot: ClusterSnapshot,
  groups: Tagged<TargetGroup>[],
): Promise<Stranded[]> {
  const { inventory, settings } = snapshot;
  const stranded: Stranded[] = [];
  for (const group of groups) {
    const name = serviceAccepted(group.tags, settings.clusterName);
    if (!name || TAG.cluster in group.tags) continue;
    // The tag may name a Service that is yet to come, while the targets are those of the Service that it named before.
    const isInUse = (await snapshot.services()).some(
      (each) => fullName(each) === fullName(name) || each.bound?.groups.some(({ arn }) => arn === group.arn),
    );
    if (isInUse) continue;
    const registered = ((await unlessGone(inventory.targets(group.arn))) ?? []).filter(isActive);
    const strangers = await strangersAmong(snapshot, name.namespace, registered);
    const targets = registered
      .filter(({ id }) => !strangers.has(id))
      .map(({ id, port, zone }) => ({ id, port, zone }));
    const step = { kind: 'deregister', on: refTo('target-group', group), targets } as const;
    if (targets.length > 0) stranded.push({ service: fullName(name), step });
  }
  return stranded;
}
