import { once, uniq, uniqBy } from 'es-toolkit';
import {
  type Instance,
  isAttached,
  type ObservedTargetGroup,
  type Subnet,
  type Target,
  targetLabel,
  type TargetType,
} from '../model/aws.ts';
import { isBoundAlone } from '../model/binding.ts';
import {
  type Backend,
  backendOf,
  NAMED_PORT,
  NO_TARGETS,
  type TargetsByArn,
  type WantedTargets,
} from '../model/desired.ts';
import type { Endpoint, EndpointSlice, Node, Pod, Service } from '../model/kubernetes.ts';
import { moveTime } from '../model/moves.ts';
import { isReady } from '../model/service.ts';
import { hasTargetNews } from '../model/status.ts';
import { TAG, type Tags } from '../model/tags.ts';
import { nodeNamed, type NodePool, poolOf } from './node-pool.ts';
import { annotationOf, targetTypeOf } from '../annotations/read.ts';
import { subnetOf } from '../load-balancer/subnets.ts';

/** What can stand behind one Service. Each part is read only if a target group of that type needs it. */
export interface BackendState {
  nodes: Node[];
  /** By id. An instance that EC2 does not list is absent. */
  instances: ReadonlyMap<string, Instance>;
  slices: EndpointSlice[];
  /** The pods of the endpoints that are not Ready. */
  pods: Pod[];
  /** All the pods of the namespace. Read only if a port may depend on targets that no endpoint names any more. */
  neighbours?: Pod[];
  /** The registered targets that are somebody else's. Read only where they must be told from the cluster's own. */
  others?: ReadonlySet<string>;
  subnets: Subnet[];
}

export const NO_BACKENDS: BackendState = {
  nodes: [],
  instances: new Map(),
  slices: [],
  pods: [],
  subnets: [],
};

export const isMultiCluster = (service: Service): boolean => annotationOf(service, 'multiCluster') === true;

export function endpointsOf(slices: EndpointSlice[]): Endpoint[] {
  return slices.flatMap(({ endpoints }) => endpoints);
}

export const isLocal = ({ spec }: Service): boolean => spec.externalTrafficPolicy === 'Local';

/** With the Local policy a node answers only if it has a pod. A successor's must be ready; another's may be terminating. */
function localHosts(
  { selected, zones }: NodePool,
  { nodes, slices }: BackendState,
): WantedTargets['answering'] {
  const answering = new Map<string, string | undefined>();
  for (const { node = '', ready, serving } of endpointsOf(slices)) {
    const id = nodeNamed(nodes, node)?.instanceId;
    if (id && (ready || (serving && !selected.has(id)))) answering.set(id, zones.get(id));
  }
  return answering;
}

function instanceTargets(backend: Backend, service: Service, backends: BackendState): WantedTargets {
  const pool = poolOf(backends, backend.nodeLabels);
  const isOpen = service.spec.ports.some(
    ({ port, nodePort }) => port === backend.servicePort && nodePort === backend.port,
  );
  const targets = once(() => pool.running.map((id) => ({ id, port: backend.port })));
  return {
    // A sweep asks for the targets of few of the target groups that it plans.
    get targets() {
      return targets();
    },
    undecided: pool.undecided,
    answering: !isOpen ? new Map() : isLocal(service) ? localHosts(pool, backends) : pool.zones,
  };
}

/** A gated pod cannot become ready until it is registered, so its containers decide. */
function takesTraffic({ pod, ready, terminating }: Endpoint, pods: Pod[]): boolean {
  if (!pod || terminating) return false;
  return ready || pods.some((each) => each.name === pod && each.gate !== 'none' && each.containersReady);
}

export function podAddresses(slices: EndpointSlice[], pods: Pod[]): string[] {
  return endpointsOf(slices)
    .filter((each) => takesTraffic(each, pods))
    .map(({ address }) => address);
}

/** The pods that take traffic, and those that still could: terminating, on a silent node, or no longer selected. */
function answeringPods(
  slices: EndpointSlice[],
  { pods, neighbours = [], subnets }: BackendState,
): WantedTargets['answering'] {
  const running = new Set(pods.filter(({ readyByKubelet }) => readyByKubelet).map(({ name }) => name));
  const endpoints = endpointsOf(slices).filter((each) => each.pod && (each.serving || running.has(each.pod)));
  const addresses = [
    ...podAddresses(slices, pods),
    ...endpoints.map(({ address }) => address),
    ...neighbours.flatMap((pod) => (pod.readyByKubelet ? pod.addresses : [])),
  ];
  return new Map(uniq(addresses).map((address) => [address, subnetOf(subnets, address)?.zone ?? 'all']));
}

export function portIn(slice: EndpointSlice, name: string): number | undefined {
  return slice.ports.find((each) => each.name === name)?.port;
}

function podTargets(backend: Backend, service: Service, backends: BackendState): WantedTargets {
  const { pods, subnets } = backends;
  const protocol = backend.protocol === 'UDP' ? 'UDP' : 'TCP';
  const numbered = service.spec.ports.filter(({ port }) => port === backend.servicePort);
  const servicePort = numbered.find((each) => each.protocol === protocol);
  const slices = backends.slices.filter((each) => each.addressType.toLowerCase() === backend.ipAddressType);
  const answering = answeringPods(slices, backends);
  // An invalid edit may also have dropped the port from the Service, and so from its slices.
  if (!servicePort && backend.port === NAMED_PORT) {
    return { targets: [], undecided: podAddresses(slices, pods), answering };
  }
  // The slices name the new target port already. A target group that is being replaced keeps to its own.
  const { targetPort } = servicePort ?? {};
  const isReplaced =
    backend.port !== NAMED_PORT && typeof targetPort === 'number' && targetPort !== backend.port;
  const targets = slices.flatMap((slice): Target[] => {
    const port = servicePort && !isReplaced ? portIn(slice, servicePort.name) : backend.port;
    if (port === undefined) return [];
    const addresses = podAddresses([slice], pods);
    return addresses.map((id) => (subnetOf(subnets, id) ? { id, port } : { id, port, zone: 'all' }));
  });
  return { targets: uniqBy(targets, targetLabel), undecided: [], answering };
}

export function wantedTargets(backend: Backend, service: Service, backends: BackendState): WantedTargets {
  const wanted = (backend.targetType === 'ip' ? podTargets : instanceTargets)(backend, service, backends);
  if (backends.others && isMultiCluster(service)) wanted.spared = backends.others;
  return wanted;
}

/** A Service that is not ready, or in a move, may still have target groups of the type that it asked for before. */
export function isUnsettled(service: Service): boolean {
  return !isReady(service) || hasTargetNews(service);
}

/** Whether a target group of the Service's, its own or a bound one, has targets of this type. */
export function hasTargetsOf(service: Service, type: TargetType): boolean {
  const isBound = service.bound?.groups.some(({ targetType }) => targetType === type) ?? false;
  return isBound || (!isBoundAlone(service) && asksFor(service) === type);
}

/** About how many of the Service's target groups a change of nodes touches. */
export function groupsOnNodes(service: Service): number {
  const bound = service.bound?.groups.filter(({ targetType }) => targetType === 'instance').length ?? 0;
  return isBoundAlone(service) ? Math.max(bound, 1) : bound + service.spec.ports.length;
}

export function followsNodes(service: Service): boolean {
  return isUnsettled(service) || hasTargetsOf(service, 'instance');
}

export function followsPods(service: Service): boolean {
  return isUnsettled(service) || hasTargetsOf(service, 'ip');
}

export function asksFor(service: Service): TargetType {
  const [type, targetType] = [annotationOf(service, 'type'), annotationOf(service, 'targetType')];
  return targetTypeOf({ type, targetType });
}

/** A predecessor's resource is not this Service's until it is taken over, and a retained one stays as it is. */
export function isSynced({ tags }: { tags: Tags }, service: Service): boolean {
  return tags[TAG.serviceUid] === service.uid && !(TAG.retained in tags);
}

/** A predecessor's node port may be somebody else's by now. */
function isStray({ tags, targetType, port }: ObservedTargetGroup, { uid, spec }: Service): boolean {
  const inherited = tags[TAG.serviceUid] !== uid;
  return inherited && targetType === 'instance' && !spec.ports.some(({ nodePort }) => nodePort === port);
}

/** A target group that a listener has left keeps its targets, and so its open connections, until it is deleted. */
export function isDraining(targetGroup: ObservedTargetGroup): boolean {
  return !isAttached(targetGroup) && moveTime(targetGroup.tags, 'draining-until') !== undefined;
}

/** What existing target groups should hold, whatever the Service asks for now (safety rule 6). */
export function targetsToSync(
  have: ObservedTargetGroup[],
  service: Service,
  backends: BackendState,
): TargetsByArn {
  const targets = new Map<string, WantedTargets>();
  for (const each of have) {
    if (isStray(each, service)) targets.set(each.arn, NO_TARGETS);
    else if (isSynced(each, service) && !isDraining(each)) {
      targets.set(each.arn, wantedTargets(backendOf(each), service, backends));
    }
  }
  return targets;
}
