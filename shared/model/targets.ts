import { contains } from './cidr.ts';
import type { Instance, RegisteredTarget, Subnet, Tagged, Target, TargetGroup } from './cloud.ts';
import { selects } from './node-selector.ts';
import type { Endpoint, EndpointSlice, Node, Pod, Service } from './objects.ts';
import { TAG } from './tags.ts';

/** What can stand behind one Service. Each part is read only if a target group of that type needs it. */
export interface Backends {
  nodes: Node[];
  /** By id. An instance that EC2 does not list is absent. */
  instances: ReadonlyMap<string, Instance>;
  slices: EndpointSlice[];
  /** The pods of the endpoints that are not ready. */
  pods: Pod[];
  subnets: Subnet[];
}

/** All that decides a target group's targets. */
export interface Selection {
  servicePort: number;
  protocol: string;
  port: number;
  targetType: string;
  ipAddressType: string;
  nodeLabels?: string;
}

export interface Wanted {
  targets: Target[];
  /** Instances that EC2 does not list as running yet. They are neither registered nor deregistered. */
  undecided: string[];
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

/** An existing group's selection comes from its tags, so it needs no valid Service (safety rule 6). */
export function selectionOf(group: Tagged<TargetGroup>): Selection {
  return { ...group, servicePort: Number(group.tags[TAG.port]), nodeLabels: group.tags[TAG.nodeLabels] };
}

export function selectedInstances({ nodeLabels }: Selection, nodes: Node[]): string[] {
  const selected = nodes.filter(isTargetNode).filter(({ labels }) => selects(nodeLabels, labels));
  return [...new Set(selected.map(({ instanceId }) => instanceId))];
}

function instanceTargets(selection: Selection, { nodes, instances }: Backends): Wanted {
  const ids = selectedInstances(selection, nodes);
  const state = (id: string): string => instances.get(id)?.state ?? 'pending';
  return {
    targets: ids.filter((id) => state(id) === 'running').map((id) => ({ id, port: selection.port })),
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

function podTargets(selection: Selection, service: Service, { slices, pods, subnets }: Backends): Wanted {
  const protocol = selection.protocol === 'UDP' ? 'UDP' : 'TCP';
  const servicePort = service.spec.ports.find(
    (each) => each.port === selection.servicePort && each.protocol === protocol,
  );
  const targets = new Map<string, Target>();
  const undecided: string[] = [];
  for (const slice of slices.filter(
    ({ addressType }) => addressType.toLowerCase() === selection.ipAddressType,
  )) {
    const addresses = slice.endpoints
      .filter((each) => takesTraffic(each, pods))
      .map(({ address }) => address);
    // An invalid edit may also have dropped the port from the Service, and so from its slices.
    const port = servicePort ? portIn(slice, servicePort.name) : selection.port;
    if (!servicePort && selection.port === 1) undecided.push(...addresses);
    else if (port !== undefined) {
      for (const id of addresses) {
        const inVpc = subnets.some(({ cidrs }) => cidrs.some((cidr) => contains(cidr, id)));
        targets.set(`${id} ${port}`, { id, port, ...(!inVpc && { zone: 'all' }) });
      }
    }
  }
  return { targets: [...targets.values()], undecided };
}

export function wantedTargets(selection: Selection, service: Service, backends: Backends): Wanted {
  return selection.targetType === 'ip'
    ? podTargets(selection, service, backends)
    : instanceTargets(selection, backends);
}

export function targetLabel({ id, port }: Target): string {
  return `${id}:${port}`;
}

/**
 * A draining target is on its way out: it needs no deregistering, and registering brings it back.
 * One that is `unhealthy.draining` is only shedding its connections, and is still registered.
 */
export function isActive({ state }: RegisteredTarget): boolean {
  return state !== 'draining';
}
