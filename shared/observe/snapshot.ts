import { once } from 'es-toolkit';
import pMap from 'p-map';
import type { Inventory } from '../aws/inventory.ts';
import { Failure } from '../core/failure.ts';
import { type CallContext, paced } from '../core/retry.ts';
import type { Settings } from '../core/settings.ts';
import { NODES, PODS, SERVICES, SLICES } from '../kube/api.ts';
import type { EndpointSlice, Node, Pod, Service, ServiceName } from '../model/kubernetes.ts';
import { fullName } from '../model/service.ts';
import { type AwsRuntime, type Cluster, connect, openInventory } from './cluster.ts';

/** One invocation's reading of a live cluster and its VPC. Nothing in `inspect/` writes. */
export class ClusterSnapshot {
  readonly settings: Settings;
  readonly cluster: Cluster;
  readonly inventory: Inventory;
  readonly #bulk: boolean;

  /** `bulk` suits a caller that looks at every Service: it lists all EndpointSlices once. */
  constructor(settings: Settings, cluster: Cluster, inventory: Inventory, { bulk = false } = {}) {
    this.settings = settings;
    this.cluster = cluster;
    this.inventory = inventory;
    this.#bulk = bulk;
  }

  readonly services: () => Promise<Service[]> = once(() => this.cluster.kube.list(SERVICES));
  readonly nodes: () => Promise<Node[]> = once(() => this.cluster.kube.list(NODES));

  readonly #allSlices = once(async () => {
    const byService = new Map<string, EndpointSlice[]>();
    await this.cluster.kube.each(SLICES, {}, (slice) => {
      const name = fullName({ namespace: slice.namespace, name: slice.service });
      byService.set(name, [...(byService.get(name) ?? []), slice]);
    });
    return byService;
  });

  async slices(service: ServiceName): Promise<EndpointSlice[]> {
    return this.#bulk
      ? ((await this.#allSlices()).get(fullName(service)) ?? [])
      : this.cluster.kube.slicesOf(service);
  }

  /** A slice does not say whether a pod is unready for its containers or for a gate. */
  async unreadyPods(slices: EndpointSlice[]): Promise<Pod[]> {
    const names = slices.flatMap(({ namespace, endpoints }) =>
      endpoints.flatMap(({ pod, ready, terminating }) =>
        pod && !ready && !terminating ? [[pod, { namespace, name: pod }] as const] : [],
      ),
    );
    const pods = await pMap(new Map(names).values(), (name) => this.cluster.kube.get(PODS, name), {
      concurrency: 10,
    });
    return pods.filter((pod) => pod !== undefined);
  }
}

/** For a command that only reads. It is paced, because the controller draws on the same rate limit. */
export async function openSnapshot(
  runtime: AwsRuntime,
  ctx: CallContext,
  bulk: boolean,
): Promise<ClusterSnapshot> {
  const cluster = await connect(runtime, ctx);
  if (!cluster) {
    throw new Failure('blocked', `EKS has no cluster ${runtime.settings.clusterName}. Try berth sweep.`);
  }
  return new ClusterSnapshot(runtime.settings, cluster, openInventory(runtime, paced(ctx)), { bulk });
}
