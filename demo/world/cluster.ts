import type { VirtualClock } from './clock.ts';
import { ApiServer } from './kube/api-server.ts';
import { selects, SERVICE_NAME, SLICE_CONTROLLER, slicesOf, withReadiness } from './kube/endpoints.ts';
import { defaultSpec } from './kube/service-defaults.ts';
import { invalid, notFound } from './kube/status.ts';
import { keyOf, type KubeObject, type Resource } from './kube/store.ts';

export { connectionError, refusal, respond } from './kube/api-server.ts';
export type { KubeObject } from './kube/store.ts';

export interface NodeOptions {
  name: string;
  instanceId?: string;
  zone?: string;
  address?: string;
  providerID?: string;
  labels?: Record<string, string>;
  taints?: { key: string; effect: string; value?: string }[];
  kubeletVersion?: string;
}

export interface PodOptions {
  /** `name` or `namespace/name`. */
  name: string;
  labels: Record<string, string>;
  addresses: string[];
  nodeName?: string;
  ports?: { name?: string; containerPort: number; protocol?: string }[];
  /** Condition types, such as `berth/target-healthy`. */
  gates?: string[];
  containersReady?: boolean;
}

const SOURCE_RANGES = 'service.beta.kubernetes.io/load-balancer-source-ranges';
const ZONE = 'topology.kubernetes.io/zone';

const qualified = (key: string) => (key.includes('/') ? key : `default/${key}`);

/** A cluster as its users act on it. A key is `namespace/name`, or a bare name in `default`. */
export class FakeCluster extends ApiServer {
  endpointsPerSlice = 100;

  /** Clusters with different seeds have different uids. */
  constructor(clock: VirtualClock, { seed = 0 }: { seed?: number | string } = {}) {
    super(clock, seed);
    for (const name of ['kube-system', 'default']) this.put('namespaces', { metadata: { name } });
  }

  get uid() {
    return this.store.get('namespaces', 'kube-system')!.metadata.uid!;
  }

  service(key: string) {
    return this.store.get('services', qualified(key));
  }

  pod(key: string) {
    return this.store.get('pods', qualified(key));
  }

  services() {
    return this.store.all('services');
  }

  nodes() {
    return this.store.all('nodes');
  }

  pods() {
    return this.store.all('pods');
  }

  hostname(key: string): string | undefined {
    return this.service(key)?.status.loadBalancer?.ingress?.[0]?.hostname;
  }

  condition(key: string, type = 'berth/Ready') {
    return this.service(key)?.status.conditions?.find((condition: any) => condition.type === type);
  }

  /** Events, oldest first: all, or those about the Service or pod of this name. */
  events(key?: string) {
    return this.store.all('events').filter((event) => !key || keyOf(event.involvedObject) === qualified(key));
  }

  /** Creates a Service or replaces its spec, labels and annotations. Throws what the API server would refuse. */
  apply(manifest: { metadata: KubeObject['metadata']; spec?: any }) {
    const { name, namespace = 'default', labels, annotations, finalizers } = manifest.metadata;
    const before = this.service(`${namespace}/${name}`);
    const others = this.services().filter((each) => each !== before);
    const spec = defaultSpec(manifest.spec, before?.spec, others, this.random);
    const metadata = {
      ...before?.metadata,
      name,
      namespace,
      labels,
      annotations,
      ...(finalizers && { finalizers }),
    };
    const loadBalancer = (spec.type === 'LoadBalancer' && before?.status.loadBalancer) || {};
    const service = this.put('services', { metadata, spec, status: { ...before?.status, loadBalancer } });
    this.#syncSlices(service);
    return service;
  }

  /** `change` gets a copy of the Service to modify. */
  edit(key: string, change: (service: KubeObject) => unknown) {
    const service = this.#copy('services', qualified(key));
    service.metadata.annotations ??= {};
    change(service);
    if (Object.keys(service.metadata.annotations ?? {}).length === 0) delete service.metadata.annotations;
    return this.apply(service);
  }

  /** Leaving `LoadBalancer` wipes class and address, and leaves finalizers and conditions. */
  changeType(key: string, type: string, loadBalancerClass?: string) {
    return this.edit(key, ({ spec }) => Object.assign(spec, { type, loadBalancerClass }));
  }

  /** `kubectl delete`: the Service stays, terminating, while it has a finalizer. */
  delete(key: string) {
    const service = this.#copy('services', qualified(key));
    service.metadata.deletionTimestamp ??= this.timestamp();
    this.#syncSlices(this.put('services', service));
  }

  /** Strips the finalizers and deletes, so that no controller gets to clean up. */
  forceDelete(key: string) {
    const service = this.#copy('services', qualified(key));
    delete service.metadata.finalizers;
    this.store.delete('services', qualified(key), service);
    this.#syncSlices(service);
  }

  /** Deletes the namespace's Services. Nothing, not even an Event, can be created in it afterwards. */
  deleteNamespace(name: string) {
    this.put('namespaces', { metadata: { name, deletionTimestamp: this.timestamp() } });
    for (const { metadata } of this.services()) if (metadata.namespace === name) this.delete(keyOf(metadata));
  }

  addNode({ name, instanceId, zone = 'us-east-1a', address, taints, ...options }: NodeOptions) {
    return this.put('nodes', {
      metadata: { name, labels: { 'kubernetes.io/hostname': name, [ZONE]: zone, ...options.labels } },
      spec: { providerID: options.providerID ?? (instanceId && `aws:///${zone}/${instanceId}`), taints },
      status: {
        addresses: address ? [{ type: 'InternalIP', address }] : [],
        conditions: [{ type: 'Ready', status: 'True', lastHeartbeatTime: this.timestamp() }],
        nodeInfo: { kubeletVersion: options.kubeletVersion ?? 'v1.34.1' },
      },
    });
  }

  editNode(name: string, change: (node: KubeObject) => unknown) {
    const node = this.#copy('nodes', name);
    change(node);
    return this.put('nodes', node);
  }

  /** Its pods go with it. */
  removeNode(name: string) {
    this.store.delete('nodes', name);
    for (const pod of this.pods()) if (pod.spec.nodeName === name) this.removePod(keyOf(pod.metadata));
  }

  addPod({ name: key, labels, addresses, nodeName, ports, gates, containersReady = true }: PodOptions) {
    const [namespace, name = ''] = qualified(key).split('/');
    const readinessGates = gates?.map((conditionType) => ({ conditionType }));
    const pod = {
      metadata: { name, namespace, labels },
      spec: { nodeName, containers: [{ name: 'app', ports }], readinessGates },
      status: { phase: 'Running', podIP: addresses[0], podIPs: addresses.map((ip) => ({ ip })) },
    };
    return this.#putPod(withReadiness(pod, containersReady));
  }

  setContainersReady(key: string, ready: boolean) {
    return this.#putPod(withReadiness(this.#copy('pods', qualified(key)), ready));
  }

  /** What the node controller does to the pods of a node whose kubelet is silent. Their containers may well run on. */
  silencePod(key: string) {
    const pod = this.#copy('pods', qualified(key));
    pod.status.conditions.find(({ type }: any) => type === 'Ready').status = 'False';
    return this.#putPod(pod);
  }

  /** Starts the pod's grace period: its endpoint is terminating, and still serving. */
  terminatePod(key: string) {
    const pod = this.#copy('pods', qualified(key));
    pod.metadata.deletionTimestamp ??= this.timestamp();
    return this.#putPod(pod);
  }

  removePod(key: string) {
    const pod = this.store.delete('pods', qualified(key));
    if (pod) this.#syncServicesOf(pod);
  }

  protected override update(resource: Resource, object: KubeObject) {
    if (resource !== 'services') return super.update(resource, object);
    const { metadata, spec } = object;
    const ranges = spec.loadBalancerSourceRanges ?? metadata.annotations?.[SOURCE_RANGES];
    if (spec.type !== 'LoadBalancer' && ranges) {
      throw invalid(
        "spec.LoadBalancerSourceRanges: Forbidden: may only be used when `type` is 'LoadBalancer'",
      );
    }
    return this.apply({ metadata: { finalizers: [], ...metadata }, spec });
  }

  protected override patched(resource: Resource, object: KubeObject) {
    if (resource === 'pods') this.#putPod(withReadiness(object));
    if (resource === 'services' && !this.service(keyOf(object.metadata))) this.#syncSlices(object);
  }

  #copy(resource: Resource, key: string): KubeObject {
    const object = this.store.get(resource, key);
    if (!object) throw notFound(resource, key);
    return JSON.parse(JSON.stringify(object));
  }

  #putPod(pod: KubeObject) {
    const stored = this.put('pods', pod);
    this.#syncServicesOf(stored);
    return stored;
  }

  #syncServicesOf(pod: KubeObject) {
    for (const service of this.services()) if (selects(service, pod)) this.#syncSlices(service);
  }

  #syncSlices({ metadata }: KubeObject) {
    const service = this.service(keyOf(metadata));
    const zoneOf = (node: string) => this.store.get('nodes', node)?.metadata.labels?.[ZONE];
    const wanted = service?.spec.selector
      ? slicesOf(service, this.pods(), zoneOf, this.endpointsPerSlice)
      : [];
    for (const slice of wanted) {
      const before = this.store.get('endpointslices', keyOf(slice.metadata));
      const content = (each?: KubeObject) => JSON.stringify([each?.ports, each?.endpoints]);
      if (content(before) === content(slice)) continue;
      const managedFields = [{ manager: 'kube-controller-manager', time: this.timestamp() }];
      this.put('endpointslices', { ...slice, metadata: { ...slice.metadata, managedFields } });
    }
    for (const { metadata: slice } of this.store.all('endpointslices')) {
      const managed =
        slice.labels?.[SERVICE_NAME] === metadata.name &&
        slice.namespace === metadata.namespace &&
        slice.labels['endpointslice.kubernetes.io/managed-by'] === SLICE_CONTROLLER;
      if (managed && !wanted.some((each) => each.metadata.name === slice.name)) {
        this.store.delete('endpointslices', keyOf(slice));
      }
    }
  }
}
