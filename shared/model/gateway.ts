import type { Move } from './handover.ts';
import type { Condition, Labels, ServiceName } from './kubernetes.ts';
import type { BackendName } from './roles.ts';
import type { Reporting } from './service.ts';

// Gateway API's objects, cut down to the fields that berth reads. The engine sees none of them: it gets an `Intent`.

export const GATEWAY_GROUP = 'gateway.networking.k8s.io';

export interface ObservedCondition extends Condition {
  observedGeneration?: number;
}

export interface Versioned extends ServiceName {
  uid: string;
  resourceVersion: string;
  generation: number;
  createdAt: number;
  terminating: boolean;
}

/** Its namespace is empty. */
export interface GatewayClass extends Versioned {
  controllerName: string;
  hasParameters: boolean;
  conditions: ObservedCondition[];
}

export interface GroupKind {
  group: string;
  kind: string;
}

export interface LabelSelector {
  matchLabels?: Labels;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

export interface GatewayListener {
  name: string;
  port: number;
  protocol: string;
  hostname?: string;
  tls?: { mode: string; options: Labels; hasCertificateRefs: boolean };
  /** Whose routes may attach: `Same`, `All` or `Selector`. */
  from: string;
  selector?: LabelSelector;
  /** Empty if the protocol decides. */
  kinds: GroupKind[];
}

export interface ListenerStatus {
  name: string;
  supportedKinds?: GroupKind[];
  attachedRoutes: number;
  conditions: ObservedCondition[];
}

export interface GatewayStatus {
  addresses?: { type?: string; value: string }[];
  conditions?: ObservedCondition[];
  listeners?: ListenerStatus[];
}

export function hostnameIn({ addresses }: GatewayStatus): string | undefined {
  return addresses?.find(({ type }) => type === 'Hostname')?.value;
}

/** In the message of the condition `berth/Observed`, beside the Gateway's `vitals` and `retried`. */
export interface GatewayRecord {
  /** The class setting of the installation that serves the Gateway. */
  controller: string;
  /** A hash of the Gateway and its routes as the last reconcile read them. `watch` asks for another if it differs. */
  revision: string;
  /** For each port that was in order, a hash of what it asked for. */
  settled: Record<string, string>;
  /** The roles of the target groups that still serve, although no route names them. */
  leaving: string[];
  /** The ports that have instance targets. */
  onNodes: number[];
  /** The port of each target group in `vitals`, by `endOfArn`. */
  portOf?: Record<string, number>;
}

/** A target group's ARN ends in random digits. */
export const endOfArn = (arn: string): string => arn.slice(-8);

export interface Gateway extends Versioned, Reporting {
  kind: 'Gateway';
  className: string;
  /** Those of `spec.infrastructure`, over those of the Gateway itself. */
  annotations: Labels;
  /** Those of `spec.infrastructure`. */
  labels: Labels;
  hasParameters: boolean;
  /** Whether `spec.addresses` asks for more than a host name of berth's choice. */
  hasAddresses: boolean;
  listeners: GatewayListener[];
  status: GatewayStatus;
  record?: GatewayRecord;
  /** The condition `berth/Move`. */
  move?: Move;
}

/** As the user wrote it, because a route's status has to repeat it. */
export interface ParentRef extends Partial<GroupKind> {
  namespace?: string;
  name: string;
  sectionName?: string;
  port?: number;
}

export interface ParentStatus {
  parentRef: ParentRef;
  controllerName: string;
  conditions: ObservedCondition[];
}

export interface BackendRef extends GroupKind, BackendName {
  weight: number;
}

export const ROUTE_KINDS = ['TCPRoute', 'UDPRoute', 'TLSRoute'] as const;

export interface GatewayRoute extends Versioned {
  kind: (typeof ROUTE_KINDS)[number];
  parentRefs: ParentRef[];
  backendRefs: BackendRef[];
  parents: ParentStatus[];
}

export interface ReferenceGrant extends Versioned {
  from: (GroupKind & { namespace: string })[];
  to: (GroupKind & { name?: string })[];
}

export interface Namespace extends Versioned {
  labels: Labels;
}

/** All that decides which route gets which listener, and which Services it may reach. */
export interface Routing {
  classes: GatewayClass[];
  routes: GatewayRoute[];
  grants: ReferenceGrant[];
  namespaces: Namespace[];
}

/**
 * The controller that a Gateway asks for. berth's role cannot put a finalizer on a GatewayClass, so a Gateway whose
 * class is missing stays with the installation that has served it.
 */
export function controllerOf({ className, record }: Gateway, classes: GatewayClass[]): string | undefined {
  return classes.find(({ name }) => name === className)?.controllerName ?? record?.controller;
}

export function wantsController(gateway: Gateway, classes: GatewayClass[], controller: string): boolean {
  return !gateway.terminating && controllerOf(gateway, classes) === controller;
}
