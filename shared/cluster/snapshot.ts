import { compact, groupBy, differenceBy, keyBy, memoize, once } from 'es-toolkit';
import pMap from 'p-map';
import type { Inventory } from '../aws/inventory.ts';
import { paced } from '../aws/limiter.ts';
import { Failure, ignoring } from '../core/failure.ts';
import type { CallContext } from '../core/retry.ts';
import type { Settings } from '../core/settings.ts';
import { NODES, PODS, SERVICES, SLICES } from '../kube/api.ts';
import { listDefined, readRouting } from '../kube/gateway-api.ts';
import { GATEWAY_CLASSES, GATEWAYS } from '../kube/gateway-kinds.ts';
import { listIngresses } from '../kube/ingresses.ts';
import type { Instance } from '../model/aws.ts';
import type { Workload } from '../model/backend.ts';
import type { IngressKind } from '../model/ingress.ts';
import type { Intent } from '../model/intent.ts';
import {
  type EndpointSlice,
  endpointsOf,
  fullName,
  isSelected,
  type Pod,
  selectorText,
  type ServiceName,
} from '../model/kubernetes.ts';
import { isTargetNode } from '../model/nodes.ts';
import { holdsFinalizer } from '../model/service.ts';
import { podStateOf } from '../model/vitals.ts';
import { type AwsRuntime, type Cluster, connect, openInventory } from './connect.ts';

/** With more unready pods, one list of the Service's pods is cheaper. */
const MAX_POD_READS = 3;

/** One invocation's reading of a live cluster and its VPC. Each list is read once, when first needed. */
export class ClusterSnapshot {
  readonly settings: Settings;
  readonly cluster: Cluster;
  readonly inventory: Inventory;
  /** When the reading began. */
  readonly readAt: number;
  readonly #bulk: boolean;

  /** `bulk` suits a caller that looks at every Service: it lists all EndpointSlices once. */
  constructor(settings: Settings, cluster: Cluster, inventory: Inventory, { bulk = false } = {}) {
    this.settings = settings;
    this.cluster = cluster;
    this.inventory = inventory;
    this.readAt = inventory.aws.clock.now();
    this.#bulk = bulk;
  }

  readonly services = once(() => this.cluster.kube.list(SERVICES));
  readonly nodes = once(() => this.cluster.kube.list(NODES));
  readonly ingresses = memoize((kind: IngressKind) => listIngresses(this.cluster.kube, kind));

  /** Empty if the cluster lacks the CRD or the role lacks the right. So this is no evidence that a Gateway is gone. */
  readonly gateways = once(
    async () => (await ignoring(['403', '404'], this.cluster.kube.list(GATEWAYS))) ?? [],
  );
  readonly gatewayClasses = once(() => listDefined(this.cluster.kube, GATEWAY_CLASSES));
  readonly routing = once(async () => readRouting(this.cluster.kube, await this.gatewayClasses()));

  /** Asks the cluster whether a Service has changed hands, or bound another target group, since `services` was read. */
  async hasNewFronts(): Promise<boolean> {
    const read = keyBy(await this.services(), ({ uid }) => uid);
    return (await this.cluster.kube.list(SERVICES)).some((now) => {
      const before = read[now.uid];
      const hasLeft = before && holdsFinalizer(before) && !holdsFinalizer(now);
      const bound = differenceBy(now.bound?.groups ?? [], before?.bound?.groups ?? [], ({ arn }) => arn);
      return hasLeft || bound.length > 0 || before?.handover?.verb !== now.handover?.verb;
    });
  }

  /** The instances of the nodes that can be targets. */
  readonly targetInstances = once(async (): Promise<ReadonlyMap<string, Instance>> => {
    const nodes = await this.nodes();
    return this.inventory.instances(nodes.filter(isTargetNode).map(({ instanceId }) => instanceId));
  });

  readonly #allSlices = once(async () => {
    const all = await this.cluster.kube.list(SLICES);
    return groupBy(all, ({ namespace, service }) => fullName({ namespace, name: service }));
  });

  readonly #slicesOf = memoize((service: ServiceName) => this.cluster.kube.slicesOf(service), {
    getCacheKey: fullName,
  });

  async slices(service: ServiceName): Promise<EndpointSlice[]> {
    if (!this.#bulk) return this.#slicesOf(service);
    return (await this.#allSlices())[fullName(service)] ?? [];
  }

  readonly #pending = memoize(async (namespace: string | undefined) => {
    const options = { ...(namespace && { namespace }), fieldSelector: 'status.phase=Pending' };
    // An operator may lack the right to list pods.
    return (await ignoring(['403'], this.cluster.kube.list(PODS, options))) ?? [];
  });

  /** The names of the Service's pods that have not started, if it has no others. Until it has an address, a pod has no endpoint. */
  async pendingPods(
    { namespace, selector }: Pick<Workload, 'namespace' | 'selector'>,
    slices: EndpointSlice[],
  ): Promise<string[]> {
    if (podStateOf(slices) !== 'none' || Object.keys(selector).length === 0) return [];
    const pods = await this.#pending(this.#bulk ? undefined : namespace);
    return pods
      .filter((pod) => pod.namespace === namespace && isSelected(pod, selector))
      .map(({ name }) => name);
  }

  /** Reads the pods, because a slice does not say whether containers or a gate keep a pod unready. */
  async unreadyPods({ namespace, selector }: Workload, slices: EndpointSlice[]): Promise<Pod[]> {
    const { kube } = this.cluster;
    const unready = endpointsOf(slices).filter(({ serving, terminating }) => !serving && !terminating);
    const names = new Set(unready.flatMap(({ pod }) => pod ?? []));
    const labelSelector = selectorText(selector);
    if (names.size > MAX_POD_READS && labelSelector) {
      return (await kube.list(PODS, { namespace, labelSelector })).filter(({ name }) => names.has(name));
    }
    return compact(await pMap(names, (name) => kube.get(PODS, { namespace, name }), { concurrency: 10 }));
  }
}

/** One owner, and the cluster in which to look for what it has. */
export interface OwnerInCluster {
  snapshot: ClusterSnapshot;
  intent: Intent;
}

/** For a command that only reads. Its calls are paced, because the controller shares the account's rate limit. */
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
