import { uniq, uniqBy } from 'es-toolkit';
import {
  type Instance,
  type ObservedTargetGroup,
  type Subnet,
  type Target,
  targetLabel,
  type TargetType,
} from '../model/aws.ts';
import { type Backend, backendOf, type TargetsByArn, type WantedTargets } from '../model/desired.ts';
import type { Endpoint, EndpointSlice, Node, Pod, Service } from '../model/kubernetes.ts';
import { isReady } from '../model/service.ts';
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
  return uniq(selected.map(({ instanceId }) => instanceId));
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
function takesTraffic({ pod, ready, terminating }: Endpoint, pods: Pod[]): boolean {
  if (!pod || terminating) return false;
  return ready || pods.some((each) => each.name === pod && each.gate !== 'none' && each.containersReady);
}

export function podAddresses(slices: EndpointSlice[], pods: Pod[]): string[] {
  const endpoints = slices.flatMap((slice) => slice.endpoints);
  return endpoints.filter((each) => takesTraffic(each, pods)).map(({ address }) => address);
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
  // An invalid edit may also have dropped the port from the Service, and so from its slices.
  if (!servicePort && backend.port === 1) return { targets: [], undecided: podAddresses(slices, pods) };

  const targets = slices.flatMap((slice): Target[] => {
    const port = servicePort ? portIn(slice, servicePort.name) : backend.port;
    if (port === undefined) return [];
    const addresses = podAddresses([slice], pods);
    return addresses.map((id) => (subnetOf(subnets, id) ? { id, port } : { id, port, zone: 'all' }));
  });
  return { targets: uniqBy(targets, targetLabel), undecided: [] };
}

export function wantedTargets(backend: Backend, service: Service, backends: BackendState): WantedTargets {
  if (backend.targetType === 'ip') return podTargets(backend, service, backends);
  return instanceTargets(backend, backends);
}

/** A Service that is not ready may still have target groups of the type that it asked for before. */
export function followsNodes(service: Service): boolean {
  return !isReady(service) || asksFor(service) === 'instance';
}

export function followsPods(service: Service): boolean {
  return !isReady(service) || asksFor(service) === 'ip';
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

/** What existing target groups should hold, whatever the Service asks for now (safety rule 6). */
export function targetsToSync(
  have: ObservedTargetGroup[],
  service: Service,
  backends: BackendState,
): TargetsByArn {
  const targets = new Map<string, WantedTargets>();
  for (const each of have) {
    if (isStray(each, service)) targets.set(each.arn, { targets: [], undecided: [] });
    else if (isSynced(each, service)) {
      targets.set(each.arn, wantedTargets(backendOf(each), service, backends));
    }
  }
  return targets;
}
