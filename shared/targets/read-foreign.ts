import { once, uniq } from 'es-toolkit';
import { ignoring } from '../core/failure.ts';
import { PODS } from '../kube/api.ts';
import { isActive, type NetworkInterface, type RegisteredTarget } from '../model/aws.ts';
import { contains, parseAddress } from '../model/cidr.ts';
import type { ClusterSnapshot } from '../cluster/snapshot.ts';

// Which of a target group's targets are this cluster's, where others may register theirs too.

/** Whether a node has the address, for itself or for its pods. */
export async function isHeldByNode(snapshot: ClusterSnapshot, address: string): Promise<boolean> {
  const nodes = await snapshot.nodes();
  if (nodes.some(({ addresses }) => addresses.includes(address))) return true;
  const instances = await snapshot.inventory.instances(nodes.flatMap(({ instanceId }) => instanceId ?? []));
  const holds = ({ addresses, prefixes }: NetworkInterface): boolean =>
    addresses.includes(address) || prefixes.some((prefix) => contains(prefix, address));
  return [...instances.values()].some(({ interfaces }) => interfaces.some(holds));
}

/** The ids of the targets that are not this cluster's nodes or pods. `namespace` is where its pods would be. */
export async function strangersAmong(
  snapshot: ClusterSnapshot,
  namespace: string,
  targets: RegisteredTarget[],
): Promise<Set<string>> {
  const podAddresses = once(async () => {
    // The sweeper's role may not list pods.
    const pods = await ignoring(['403'], snapshot.cluster.kube.list(PODS, { namespace }));
    return new Set(pods?.flatMap(({ finished, addresses }) => (finished ? [] : addresses)));
  });
  const isOwn = async (id: string): Promise<boolean> => {
    const address = parseAddress(id);
    if (!address) return (await snapshot.nodes()).some(({ instanceId }) => instanceId === id);
    return (await podAddresses()).has(address) || isHeldByNode(snapshot, address);
  };
  const strangers = new Set<string>();
  for (const id of uniq(targets.filter(isActive).map((each) => each.id))) {
    if (!(await isOwn(id))) strangers.add(id);
  }
  return strangers;
}

/**
 * Like `strangersAmong`, but without the targets that no longer exist: a terminated instance, or a failing address
 * in the VPC that no interface has. Nothing else shows that a target used to be this cluster's node or pod.
 */
export async function othersAmong(
  snapshot: ClusterSnapshot,
  namespace: string,
  targets: RegisteredTarget[],
): Promise<Set<string>> {
  const { inventory } = snapshot;
  const others = await strangersAmong(snapshot, namespace, targets);
  const failing = targets.filter(
    ({ id, state, zone }) => others.has(id) && state === 'unhealthy' && !zone && parseAddress(id),
  );
  const [instances, held] = await Promise.all([
    inventory.instances([...others].filter((id) => !parseAddress(id))),
    inventory.addressGroups(failing.map(({ id }) => id)),
  ]);
  for (const { id, state } of instances.values()) {
    if (state === 'shutting-down' || state === 'terminated') others.delete(id);
  }
  for (const { id } of failing) if (!held.has(id)) others.delete(id);
  return others;
}
