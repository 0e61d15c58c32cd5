import { partition } from 'es-toolkit';
import { ignoring } from '../core/failure.ts';
import { PODS } from '../kube/api.ts';
import type { ObservedTargetGroup, Subnet } from '../model/aws.ts';
import type { Binding } from '../model/binding.ts';
import { isHealthy } from '../model/health.ts';
import type { Service } from '../model/kubernetes.ts';
import { subnetOf } from '../load-balancer/subnets.ts';
import { type BackendState, endpointsOf, isDraining, isMultiCluster, podAddresses } from './wanted.ts';
import { othersAmong } from './own-targets.ts';
import type { ClusterSnapshot } from '../cluster/snapshot.ts';

export interface BackendNeeds {
  /** The target types of the target groups in question. */
  types: string[];
  /** Whether to read the pods even for instance targets, for warnings and readiness gates. */
  pods?: boolean;
  /** Whether some remembered subnets will do to place the NLB. Absent if it needs none. */
  subnetsSuffice?: (subnets: Subnet[]) => boolean;
}

/**
 * Adds the namespace's pods if a port may depend on healthy targets that no endpoint names, as after a change
 * of selector. A pod keeps only an address that is such a target, since addresses are reused.
 */
async function withNeighbours(
  { cluster }: ClusterSnapshot,
  { namespace }: Service,
  backends: BackendState,
  targetGroups: ObservedTargetGroup[],
): Promise<BackendState> {
  const named = new Set(endpointsOf(backends.slices).map(({ address }) => address));
  const wanted = new Set(podAddresses(backends.slices, backends.pods));
  const unnamed = targetGroups
    .filter((each) => each.targetType === 'ip' && !isDraining(each))
    .flatMap(({ targets = [] }) => {
      const [staying, leaving] = partition(targets.filter(isHealthy), ({ id }) => wanted.has(id));
      return staying.length < leaving.length
        ? leaving.map(({ id }) => id).filter((id) => !named.has(id))
        : [];
    });
  if (unnamed.length === 0) return backends;
  // Without the right to list pods, which format 1 did not ask for, the targets must still follow the endpoints.
  const pods = await ignoring(['403'], cluster.kube.list(PODS, { namespace }));
  const neighbours = pods?.map((pod) => ({
    ...pod,
    addresses: pod.addresses.filter((each) => unnamed.includes(each)),
  }));
  return { ...backends, neighbours };
}

/** Adds the targets that are somebody else's, where the cluster's own are to go and those are to stay. */
async function withOthers(
  snapshot: ClusterSnapshot,
  service: Service,
  backends: BackendState,
  targetGroups: (ObservedTargetGroup & { binding?: Binding })[],
): Promise<BackendState> {
  const isShared = isMultiCluster(service);
  const mixed = targetGroups.filter(
    ({ binding }) => isShared || (binding?.state === 'dropped' && binding.mixed),
  );
  if (mixed.length === 0) return backends;
  const named = new Set(endpointsOf(backends.slices).flatMap(({ pod, address }) => (pod ? address : [])));
  const targets = mixed.flatMap((each) => each.targets ?? []).filter(({ id }) => !named.has(id));
  return { ...backends, others: await othersAmong(snapshot, service.namespace, targets) };
}

/** Adds what berth has to know only because of the targets that are registered. */
export async function withRegistered(
  snapshot: ClusterSnapshot,
  service: Service,
  backends: BackendState,
  targetGroups: ObservedTargetGroup[],
): Promise<BackendState> {
  return withOthers(
    snapshot,
    service,
    await withNeighbours(snapshot, service, backends, targetGroups),
    targetGroups,
  );
}

export async function readBackends(
  snapshot: ClusterSnapshot,
  service: Service,
  needs: BackendNeeds,
): Promise<BackendState> {
  const [byInstance, byIp] = [needs.types.includes('instance'), needs.types.includes('ip')];
  const [nodes, slices] = await Promise.all([
    byInstance ? snapshot.nodes() : [],
    byIp || needs.pods ? snapshot.slices(service) : [],
  ]);
  const pods = await snapshot.unreadyPods(service, slices);

  const addresses = byIp ? podAddresses(slices, pods) : [];
  const suffices = (subnets: Subnet[]): boolean =>
    (needs.subnetsSuffice?.(subnets) ?? true) && addresses.every((address) => subnetOf(subnets, address));
  const [instances, subnets] = await Promise.all([
    byInstance ? snapshot.targetInstances() : new Map(),
    addresses.length > 0 || needs.subnetsSuffice ? snapshot.inventory.subnets(suffices) : [],
  ]);
  return { nodes, instances, slices, pods, subnets };
}
