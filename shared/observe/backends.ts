import type { Subnet } from '../model/aws.ts';
import { contains } from '../model/cidr.ts';
import type { Service } from '../model/kubernetes.ts';
import { type BackendState, isTargetNode, takesTraffic } from '../service/targets.ts';
import type { ClusterSnapshot } from './snapshot.ts';

export interface BackendNeeds {
  /** The target types of the groups in question. */
  types: string[];
  /** Whether to read the pods even for instance targets, for advice and readiness gates. */
  pods?: boolean;
  /** Whether some remembered subnets will do to place the NLB. Absent if it needs none. */
  placeable?: (subnets: Subnet[]) => boolean;
}

export function podAddresses({ slices, pods }: Pick<BackendState, 'slices' | 'pods'>): string[] {
  return slices.flatMap(({ endpoints }) =>
    endpoints.filter((each) => takesTraffic(each, pods)).map(({ address }) => address),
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
  const pods = await snapshot.unreadyPods(slices);

  const addresses = byIp ? podAddresses({ slices, pods }) : [];
  const suffices = (subnets: Subnet[]): boolean =>
    (needs.placeable?.(subnets) ?? true) &&
    addresses.every((address) => subnets.some(({ cidrs }) => cidrs.some((cidr) => contains(cidr, address))));
  const [instances, subnets] = await Promise.all([
    snapshot.inventory.instances(nodes.flatMap((node) => (isTargetNode(node) ? node.instanceId : []))),
    addresses.length > 0 || needs.placeable ? snapshot.inventory.subnets(suffices) : [],
  ]);
  return { nodes, instances, slices, pods, subnets };
}
