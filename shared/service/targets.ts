import { uniq, uniqBy } from 'es-toolkit';
import {
  type Instance,
  isAttached,
  type ObservedTargetGroup,
  type Subnet,
  type Target,
  targetLabel,
  type TargetType,
} from '../model/aws.ts';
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
import { selects } from './node-selector.ts';
import { annotationOf, targetTypeOf } from './read-annotations.ts';
import { subnetOf } from './subnets.ts';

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
  subnets: Subnet[];
}

const REMOVAL_TAINTS = [
  'ToBeDeletedByClusterAutoscaler',
  'karpenter.sh/disrupted',
  'karpenter.sh/disruption',
];

const EXCLUDE_LABEL = 'node.kubernetes.io/exclude-from-external-load-balancers';

/**
 * Why a node is no instance target, if it is not. Readiness is left to the health check, so that a fault
 * in the control plane empties nothing.
 */
export function exclusionOf({
  instanceId,
  labels,
  terminating,
  taints,
}: Node): 'fargate' | 'no-instance' | 'excluded' | 'leaving' | undefined {
  if (labels['eks.amazonaws.com/compute-type'] === 'fargate') return 'fargate';
  if (instanceId === undefined) return 'no-instance';
  if (EXCLUDE_LABEL in labels) return 'excluded';
  return terminating || taints.some((taint) => REMOVAL_TAINTS.includes(taint)) ? 'leaving' : undefined;
}

export function isTargetNode(node: Node): node is Node & { instanceId: string } {
  return exclusionOf(node) === undefined;
}

export function endpointsOf(slices: EndpointSlice[]): Endpoint[] {
  return slices.flatMap(({ endpoints }) => endpoints);
}

export const isLocal = ({ spec }: Service): boolean => spec.externalTrafficPolicy === 'Local';

export function selectedInstances({ nodeLabels }: Backend, nodes: Node[]): string[] {
  const selected = nodes.filter(isTargetNode).filter(({ labels }) => selects(nodeLabels, labels));
  return uniq(selected.map(({ instanceId }) => instanceId));
}

/** A node answers on a node port that the Service still has. With the Local policy it also needs a pod. */
function answeringNodes(
  backend: Backend,
  service: Service,
  backends: BackendState,
  selected: Set<string>,
): WantedTargets['answering'] {
  const isOpen = service.spec.ports.some(
    ({ port, nodePort }) => port === backend.servicePort && nodePort === backend.port,
  );
  const hostsOf = (counts: (endpoint: Endpoint) => boolean): Set<unknown> =>
    new Set(
      endpointsOf(backends.slices)
        .filter(counts)
        .map(({ node }) => node),
    );
  const [readyHosts, servingHosts] = [
    hostsOf(({ ready }) => ready),
    hostsOf(({ ready, serving }) => ready || serving),
  ];
  const answering = new Map<string, string | undefined>();
  for (const { instanceId: id, name, labels } of isOpen ? backends.nodes : []) {
    if (!id || (isLocal(service) && !(selected.has(id) ? readyHosts : servingHosts).has(name))) continue;
    answering.set(id, backends.instances.get(id)?.zone ?? labels['topology.kubernetes.io/zone']);
  }
  return answering;
}

function instanceTargets(backend: Backend, service: Service, backends: BackendState): WantedTargets {
  const ids = selectedInstances(backend, backends.nodes);
  const state = (id: string): string => backends.instances.get(id)?.state ?? 'pending';
  return {
    targets: ids.filter((id) => state(id) === 'running').map((id) => ({ id, port: backend.port })),
    undecided: ids.filter((id) => state(id) === 'pending'),
    answering: answeringNodes(backend, service, backends, new Set(ids)),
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
  if (backend.targetType === 'ip') return podTargets(backend, service, backends);
  return instanceTargets(backend, service, backends);
}

/** A Service that is not ready, or in a move, may still have target groups of the type that it asked for before. */
export function isUnsettled(service: Service): boolean {
  return !isReady(service) || hasTargetNews(service);
}

export function followsNodes(service: Service): boolean {
  return isUnsettled(service) || asksFor(service) === 'instance';
}

export function followsPods(service: Service): boolean {
  return isUnsettled(service) || asksFor(service) === 'ip';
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
