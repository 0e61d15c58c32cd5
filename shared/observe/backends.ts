import type { Subnet } from '../model/aws.ts';
import type { Service } from '../model/kubernetes.ts';
import { subnetOf } from '../service/subnets.ts';
import { type BackendState, isTargetNode, podAddresses } from '../service/targets.ts';
import type { ClusterSnapshot } from './snapshot.ts';

export interface BackendNeeds {
  /** The target types of the target groups in question. */
  types: string[];
  /** Whether to read the pods even for instance targets, for warnings and readiness gates. */
  pods?: boolean;
  /** Whether some remembered subnets will do to place the NLB. Absent if it needs none. */
  subnetsSuffice?: (subnets: Subnet[]) => boolean;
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
  const pods = await snapshot.unreadyPods(slices);

  const addresses = byIp ? podAddresses(slices, pods) : [];
  const suffices = (subnets: Subnet[]): boolean =>
    (needs.subnetsSuffice?.(subnets) ?? true) && addresses.every((address) => subnetOf(subnets, address));
  const [instances, subnets] = await Promise.all([
    snapshot.inventory.instances(nodes.flatMap((node) => (isTargetNode(node) ? node.instanceId : []))),
    addresses.length > 0 || needs.subnetsSuffice ? snapshot.inventory.subnets(suffices) : [],
  ]);
  return { nodes, instances, slices, pods, subnets };
}
