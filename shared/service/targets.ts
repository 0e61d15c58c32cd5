import type { Instance, ObservedTargetGroup, Subnet, Target } from '../model/aws.ts';
import { contains } from '../model/cidr.ts';
import { type Backend, backendOf, NO_TARGETS, type WantedTargets } from '../model/desired.ts';
import type { Endpoint, EndpointSlice, Node, Pod, Service } from '../model/kubernetes.ts';
import { isReady } from '../model/service.ts';
import { TAG, type Tags } from '../model/tags.ts';
import { selects } from './node-selector.ts';
import { annotationOf, targetTypeOf } from './read-annotations.ts';

/** What can stand behind one Service. Each part is read only if a target group of that type needs it. */
export interface BackendState {
  nodes: Node[];
  /** By id. An instance that EC2 does not list is absent. */
  instances: ReadonlyMap<string, Instance>;
  slices: EndpointSlice[];
  /** The pods of the endpoints that are not ready. */
  pods: Pod[];
  subnets: Subnet[];
}

const REMOVAL_TAINTS = [
  'ToBeDeletedByClusterAutoscaler',
  'karpenter.sh/disrupted',
  'karpenter.sh/disruption',
];

/** Readiness is left to the health check, so that a fault in the control plane empties nothing. */
export function isTargetNode(node: Node): node is Node & { instanceId: string } {
  return (
    node.instanceId !== undefined &&
    !node.terminating &&
    !('node.kubernetes.io/exclude-from-external-load-balancers' in node.labels) &&
    node.labels['eks.amazonaws.com/compute-type'] !== 'fargate' &&
    !node.taints.some((taint) => REMOVAL_TAINTS.includes(taint))
  );
}

export function selectedInstances({ nodeLabels }: Backend, nodes: Node[]): string[] {
  const selected = nodes.filter(isTargetNode).filter(({ labels }) => selects(nodeLabels, labels));
  return [...new Set(selected.map(({ instanceId }) => instanceId))];
}

function instanceTargets(backend: Backend, { nodes, instances }: BackendState): WantedTargets {
  const ids = selectedInstances(backend, nodes);
  const state = (id: string): string => instances.get(id)?.state ?? 'pending';
  return {
    targets: ids.filter((id) => state(id) === 'running').map((id) => ({ id, port: backend.port })),
    undecided: ids.filter((id) => state(id) === 'pending'),
  };
}

/** A gated pod cannot become ready until it is registered, so its containers decide. */
export function takesTraffic({ pod, ready, terminating }: Endpoint, pods: Pod[]): boolean {
  if (!pod || terminating) return false;
  return (
    ready ||
    pods.some(({ name, gate, containersReady }) => name === pod && gate !== 'none' && containersReady)
  );
}

export function portIn(slice: EndpointSlice, name: string): number | undefined {
  return slice.ports.find((each) => each.name === name)?.port;
}

function podTargets(
  backend: Backend,
  service: Service,
  { slices, pods, subnets }: BackendState,
): WantedTargets {
  const protocol = backend.protocol === 'UDP' ? 'UDP' : 'TCP';
  const servicePort = service.spec.ports.find(
    (each) => each.port === backend.servicePort && each.protocol === protocol,
  );
  const targets = new Map<string, Target>();
  const undecided: string[] = [];
  for (const slice of slices.filter(
    ({ addressType }) => addressType.toLowerCase() === backend.ipAddressType,
  )) {
    const addresses = slice.endpoints
      .filter((each) => takesTraffic(each, pods))
      .map(({ address }) => address);
    // An invalid edit may also have dropped the port from the Service, and so from its slices.
    const port = servicePort ? portIn(slice, servicePort.name) : backend.port;
    if (!servicePort && backend.port === 1) undecided.push(...addresses);
    else if (port !== undefined) {
      for (const id of addresses) {
        const inVpc = subnets.some(({ cidrs }) => cidrs.some((cidr) => contains(cidr, id)));
        targets.set(`${id} ${port}`, { id, port, ...(!inVpc && { zone: 'all' }) });
      }
    }
  }
  return { targets: [...targets.values()], undecided };
}

export function wantedTargets(backend: Backend, service: Service, backends: BackendState): WantedTargets {
  return backend.targetType === 'ip'
    ? podTargets(backend, service, backends)
    : instanceTargets(backend, backends);
}

/** A Service that is not ready may still have target groups of the type that it asked for before. */
export function followsNodes(service: Service): boolean {
  return !isReady(service) || asksFor(service) === 'instance';
}

export function followsPods(service: Service): boolean {
  return !isReady(service) || asksFor(service) === 'ip';
}

export function asksFor(service: Service): 'instance' | 'ip' {
  return targetTypeOf({
    type: annotationOf(service, 'type'),
    targetType: annotationOf(service, 'targetType'),
  });
}

/** A predecessor's group is not this Service's until it has been taken over, and a retained one stays as it is. */
export function isFollowed({ tags }: { tags: Tags }, service: Service): boolean {
  return tags[TAG.serviceUid] === service.uid && !(TAG.retained in tags);
}

/** A predecessor's node port may be somebody else's by now. */
function isStray({ tags, targetType, port }: ObservedTargetGroup, { uid, spec }: Service): boolean {
  return (
    tags[TAG.serviceUid] !== uid &&
    targetType === 'instance' &&
    !spec.ports.some(({ nodePort }) => nodePort === port)
  );
}

/** By ARN, what the existing groups should hold, whatever the Service asks for now (safety rule 6). */
export function followedTargets(
  groups: ObservedTargetGroup[],
  service: Service,
  backends: BackendState,
): Map<string, WantedTargets> {
  const targets = new Map<string, WantedTargets>();
  for (const group of groups) {
    if (isStray(group, service)) targets.set(group.arn, NO_TARGETS);
    else if (isFollowed(group, service)) {
      targets.set(group.arn, wantedTargets(backendOf(group), service, backends));
    }
  }
  return targets;
}
