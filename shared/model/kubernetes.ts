/** Kubernetes objects, cut down to the fields that berth reads. */

export type Labels = Readonly<Record<string, string>>;

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
}

export interface ServiceName {
  namespace: string;
  name: string;
}

export interface ServicePort {
  name: string;
  protocol: string;
  port: number;
  targetPort: number | string;
  nodePort?: number;
}

export interface Node {
  name: string;
  /** Absent for a node that is not an EC2 instance. */
  instanceId?: string;
  labels: Labels;
  taints: string[];
  terminating: boolean;
  kubeletVersion: string;
  /** Changes each time that the machine starts. Absent while the kubelet is silent, or the machine is shut down. */
  boot?: string;
  /** A Fargate node has the address of its one pod. */
  addresses: string[];
}

export interface Endpoint {
  address: string;
  /** Always true with `publishNotReadyAddresses`. */
  ready: boolean;
  /** Whether the pod itself is Ready. A terminating pod may still be. */
  serving: boolean;
  terminating: boolean;
  /** Absent for an endpoint that is not a pod. */
  pod?: string;
  node?: string;
}

export interface EndpointSlice {
  namespace: string;
  name: string;
  resourceVersion: string;
  /** When it was last written. */
  changedAt: number;
  service: string;
  addressType: string;
  ports: { name: string; port: number }[];
  endpoints: Endpoint[];
}

export interface Pod {
  namespace: string;
  name: string;
  uid: string;
  resourceVersion: string;
  createdAt: number;
  labels: Labels;
  addresses: string[];
  /** A finished pod still shows its address, which another pod may have by now. */
  finished: boolean;
  containersReady: boolean;
  /** `closed` while the pod lists berth's readiness gate and it is not yet true. */
  gate: 'none' | 'closed' | 'open';
  /** Why berth has said that the gate is closed, if it has. */
  gateStatus?: { reason: string; message: string };
  /** Whether the kubelet's last report makes the pod Ready. Kubernetes overrules a kubelet that has gone silent. */
  readyByKubelet: boolean;
}

export const SERVICE_NAME_LABEL = 'kubernetes.io/service-name';

export const READINESS_GATE = 'berth/target-healthy';

export function fullName({ namespace, name }: ServiceName): string {
  return `${namespace}/${name}`;
}

/** A selector in the form that kubectl and the API server take. */
export function selectorText(selector: Labels): string {
  return Object.entries(selector)
    .map((term) => term.join('='))
    .sort()
    .join(',');
}

export function isSelected({ labels }: Pod, selector: Labels): boolean {
  return Object.entries(selector).every(([key, value]) => labels[key] === value);
}

const LABEL = '[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?';

export const DNS_LABEL = new RegExp(`^${LABEL}$`);

export const FULL_NAME = new RegExp(`^(${LABEL})/(${LABEL})$`);

/** Reads `namespace/name`, as found in a tag or a reconcile request. */
export function parseFullName(text: string): ServiceName | undefined {
  const [, namespace, name] = FULL_NAME.exec(text) ?? [];
  return namespace && name ? { namespace, name } : undefined;
}

export function endpointsOf(slices: EndpointSlice[]): Endpoint[] {
  return slices.flatMap(({ endpoints }) => endpoints);
}

export function portIn(slice: EndpointSlice, name: string): number | undefined {
  return slice.ports.find((each) => each.name === name)?.port;
}

/** A time in the form that Kubernetes stores. */
export function timestamp(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+Z$/, 'Z');
}
