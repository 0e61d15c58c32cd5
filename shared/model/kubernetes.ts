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

/**
 * - `Requested`: the command asks berth to leave the Service alone.
 * - `Holding`: berth has agreed, and only the command writes.
 * - `Serving`: berth serves the Service, while the other controller has yet to let go, or to take over.
 * - `Returned`: the Service is the other controller's, and may still need berth's node rules.
 */
export const HANDOVER_STAGES = ['Requested', 'Holding', 'Serving', 'Returned'] as const;
export type HandoverStage = (typeof HANDOVER_STAGES)[number];

/** The part of the condition's message that the controller reads. */
export interface HandoverHeader {
  verb: 'adopt' | 'hand-back';
  loadBalancerArn: string;
  /** Which berth is to answer. */
  addressee: string;
}

export interface Handover extends HandoverHeader {
  stage: HandoverStage;
  /** When it reached that stage. */
  since: number;
  /** The whole message, in JSON. */
  record: string;
}

/** A target group of somebody else's that berth has begun to fill. */
export interface RecordedGroup {
  arn: string;
  /** The Service port that it serves. */
  port: number;
  targetType: string;
  nodeLabels?: string;
  /** Whether it may hold targets that berth did not register. */
  mixed: boolean;
  /** When berth began to empty it. */
  droppedAt?: number;
}

/** berth may not tag bound target groups, so the Service remembers them. */
export interface BindingRecord {
  /** The Service's class, so that a berth with another class setting leaves it alone. */
  class?: string;
  /** Whether the Service has no NLB of its own beside them. */
  alone: boolean;
  groups: RecordedGroup[];
}

export interface Service extends ServiceName {
  uid: string;
  resourceVersion: string;
  createdAt: number;
  terminating: boolean;
  finalizers: string[];
  annotations: Labels;
  spec: {
    type: string;
    loadBalancerClass?: string;
    ports: ServicePort[];
    externalTrafficPolicy: string;
    healthCheckNodePort?: number;
    loadBalancerSourceRanges: string[];
    ipFamilies: string[];
    sessionAffinity?: string;
    loadBalancerIP?: string;
  };
  /** Outside `spec`, whose hash is stored state. */
  selector: Labels;
  hostname?: string;
  /** The `berth/Ready` condition. */
  ready?: Condition;
  /** The ids of the diagnostics that this condition tells of. */
  diagnosticIds: string[];
  /** The code of the first of them, and when it was reported. */
  diagnosed?: { code: string; at: number };
  /** The `berth/Handover` condition. */
  handover?: Handover;
  /** The `berth/TargetGroups` condition. */
  bound?: BindingRecord;
  /** The `berth/Retried` condition: the last value of `berth/retry` that berth has acted on. */
  retried?: string;
}

export interface Node {
  name: string;
  /** Absent for a node that is not an EC2 instance. */
  instanceId?: string;
  labels: Labels;
  taints: string[];
  terminating: boolean;
  kubeletVersion: string;
  /** On Fargate, that of its one pod. */
  addresses: string[];
}

export interface Endpoint {
  address: string;
  /** Always true with `publishNotReadyAddresses`. */
  ready: boolean;
  /** Whether the pod itself is Ready, which one that is terminating may still be. */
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
  /** It still shows an address, which may be another's by now. */
  finished: boolean;
  containersReady: boolean;
  /** `closed` while the pod lists berth's readiness gate and it is not yet true. */
  gate: 'none' | 'closed' | 'open';
  /** Why berth has said that the gate is closed, if it has. */
  gateStatus?: { reason: string; message: string };
  /** Whether all that its kubelet last reported makes it Ready. If it is not, the kubelet has gone silent. */
  readyByKubelet: boolean;
}
