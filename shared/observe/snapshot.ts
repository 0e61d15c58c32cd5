import { compact, groupBy, memoize, once, uniqBy } from 'es-toolkit';
import pMap from 'p-map';
import type { Inventory } from '../aws/inventory.ts';
import { Failure } from '../core/failure.ts';
import { type CallContext, paced } from '../core/retry.ts';
import type { Settings } from '../core/settings.ts';
import { NODES, PODS, SERVICES, SLICES } from '../kube/api.ts';
import { listIngresses } from '../kube/ingresses.ts';
import type { IngressKind } from '../model/ingress.ts';
import type { EndpointSlice, Node, Pod, Service, ServiceName } from '../model/kubernetes.ts';
import { fullName } from '../model/service.ts';
import { type AwsRuntime, type Cluster, connect, openInventory } from './cluster.ts';

/** One invocation's reading of a live cluster and its VPC. Nothing in `observe/` writes. */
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
  readonly ingresses = memoize((kind: IngressKind) => listIngresses(this.cluster.kube, kind));

  readonly #allSlices = once(async () => {
    const all = await this.cluster.kube.list(SLICES);
    return groupBy(all, ({ namespace, service }) => fullName({ namespace, name: service }));
  });

  async slices(service: ServiceName): Promise<EndpointSlice[]> {
    if (!this.#bulk) return this.cluster.kube.slicesOf(service);
    return (await this.#allSlices())[fullName(service)] ?? [];
  }

  /** A slice does not say whether a pod is unready for its containers or for a gate. */
  async unreadyPods(slices: EndpointSlice[]): Promise<Pod[]> {
    const names = slices.flatMap(({ namespace, endpoints }) =>
      endpoints.flatMap(({ pod, serving, terminating }) =>
        pod && !serving && !terminating ? { namespace, name: pod } : [],
      ),
    );
    const read = (name: ServiceName): Promise<Pod | undefined> => this.cluster.kube.get(PODS, name);
    return compact(await pMap(uniqBy(names, fullName), read, { concurrency: 10 }));
  }
}

/** For a command that only reads. It is paced, because the controller draws on the same rate limit. */
export async function openSnapshot(
  runtime: AwsRuntime,
  ctx: CallContext,
  bulk: boolean,
): Promise<ClusterSnapshot> {
  const { settings } = runtime;
  const cluster = await connect(runtime, ctx);
  if (!cluster) throw new Failure('blocked', `EKS has no cluster ${settings.clusterName}. Try berth sweep.`);
  return new ClusterSnapshot(settings, cluster, openInventory(runtime, paced(ctx)), { bulk });
}
