// Finds the targets that a Service has left in bound groups, because it was deleted without its finalizer running.
import { uniqBy } from 'es-toolkit';
import { ANNOTATIONS } from '../annotations/annotations.ts';
import { unlessGone } from '../aws/call.ts';
import { ClusterSnapshot } from '../cluster/snapshot.ts';
import { isActive, type RegisteredTarget, type Tagged, type TargetGroup } from '../model/aws.ts';
import { serviceAccepted } from '../model/binding.ts';
import { fullName } from '../model/kubernetes.ts';
import { directRulesIn } from '../model/owner-tags.ts';
import { refTo, type Step } from '../model/steps.ts';
import { TAG } from '../model/tags.ts';
import { placed, readRelyingTargets, reliesOnBerthAlone } from '../node-rules/read-reliance.ts';
import { strangersAmong } from '../targets/read-foreign.ts';

export interface Stranded {
  service: string;
  /** Set if a Service of that name exists, and does not ask for the group. */
  resourceVersion?: string;
  /** Takes this cluster's nodes and pods out of the group. */
  step: Step & { kind: 'deregister' };
}

/**
 * Another controller may fill a group for a Service that has yet to ask berth for it. So a target counts as left behind
 * only if it is on a node port that no Service has, or if nothing but a rule of berth's lets traffic reach it.
 */
async function leftByPredecessor(
  snapshot: ClusterSnapshot,
  group: TargetGroup,
  targets: RegisteredTarget[],
): Promise<RegisteredTarget[]> {
  const { inventory, cluster, settings } = snapshot;
  const [low, high] = settings.nodePortRange;
  const open = (await snapshot.services()).flatMap(({ spec }) => spec.ports.map(({ nodePort }) => nodePort));
  const left = new Set(
    targets.filter(
      ({ port }) => group.targetType === 'instance' && port >= low && port <= high && !open.includes(port),
    ),
  );
  const rules = placed(directRulesIn(await inventory.securityGroups(), cluster));
  for (const each of await readRelyingTargets(inventory, rules, () => [group])) {
    if (await reliesOnBerthAlone(snapshot, each)) left.add(each.target);
  }
  return targets.filter((each) => left.has(each));
}

/** The target groups in other VPCs whose load balancer one of the cluster's rules admits. */
async function readRemoteGroups({ inventory, cluster }: ClusterSnapshot): Promise<Tagged<TargetGroup>[]> {
  const cited = placed(directRulesIn(await inventory.securityGroups(), cluster)).map(
    ({ rule }) => rule.source,
  );
  if (cited.length === 0) return [];
  const fronts = (await inventory.loadBalancers()).filter(
    ({ vpcId, securityGroups }) =>
      vpcId !== inventory.aws.vpcId && securityGroups.some((id) => cited.includes(id)),
  );
  const all = await inventory.targetGroups();
  return inventory.tagged(
    all.filter(({ loadBalancerArns }) => fronts.some(({ arn }) => loadBalancerArns.includes(arn))),
  );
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
  for (const group of uniqBy([...groups, ...(await readRemoteGroups(snapshot))], ({ arn }) => arn)) {
    const name = serviceAccepted(group.tags, settings.clusterName);
    if (!name || TAG.cluster in group.tags) continue;
    const services = await snapshot.services();
    const successor = services.find((each) => fullName(each) === fullName(name));
    const asked = successor?.annotations[ANNOTATIONS.targetGroups.name]?.toLowerCase().split(/[^a-z0-9-]+/);
    // The tag may name a Service that is yet to come, while the targets are those of the Service that it named before.
    const isRecorded = services.some(({ bound }) => bound?.groups.some(({ arn }) => arn === group.arn));
    if (isRecorded || asked?.includes(group.name.toLowerCase())) continue;
    const registered = ((await unlessGone(inventory.targets(group.arn))) ?? []).filter(isActive);
    const suspects = successor ? await leftByPredecessor(snapshot, group, registered) : registered;
    const strangers = await strangersAmong(snapshot, name.namespace, suspects);
    const targets = suspects
      .filter(({ id }) => !strangers.has(id))
      .map(({ id, port, zone }) => ({ id, port, zone }));
    const step = { kind: 'deregister', on: refTo('target-group', group), targets } as const;
    if (targets.length > 0) {
      stranded.push({ service: fullName(name), resourceVersion: successor?.resourceVersion, step });
    }
  }
  return stranded;
}
