// The engine's input. A translator turns a Kubernetes object into an `Intent`, and the engine sees nothing else of it.
import { compact, uniqBy } from 'es-toolkit';
import type { Attributes, HealthCheck, ListenerSettings, Scheme } from './aws.ts';
import { type Backend, frontPortOf, isWorkload, type Workload } from './backend.ts';
import type { RecordedGroup } from './binding.ts';
import { EVERYONE, isIpv6 } from './cidr.ts';
import type { UsedDefault } from './defaults.ts';
import type { Diagnostic, Diagnostics } from './diagnostic.ts';
import type { Move } from './handover.ts';
import { fullName, type ServiceName, type ServicePort } from './kubernetes.ts';
import type { Origin } from './origin.ts';
import type { Reported } from './status.ts';
import type { Tags } from './tags.ts';

export interface ObjectRef extends ServiceName {
  kind: 'Service' | 'Gateway';
}

/** Whose resources a reconcile is about. `clusterUid` is set if the owner is not in the cluster that answers. */
export type OwnerRef = (ObjectRef | { kind: 'Cluster' }) & { clusterUid?: string };

/** What one owner asks for. */
export interface Intent extends Diagnostics {
  owner: ObjectRef & { uid: string };
  /**
   * `hold`: nothing is planned, because a handover is under way or another installation serves the owner.
   * `remove`: the owner asks berth for nothing.
   */
  mode: 'serve' | 'hold' | 'remove';
  /**
   * Any error freezes the owner: the three fields below are then empty, and what exists keeps serving as it
   * was, with targets that follow the nodes and pods (safety rule 6).
   */
  errors: Diagnostic[];
  loadBalancer?: LoadBalancerSpec;
  listeners: ListenerSpec[];
  targetGroups: TargetGroupSpec[];
  /** The values above that come from the setting `defaultAnnotations`. */
  defaults?: UsedDefault[];
  /** Whether the owner has only bound target groups, and no load balancer of its own. */
  isBoundAlone: boolean;
  /** The owner as a backend, for the existing target groups whose role `targetGroups` does not list. A Gateway has `NO_WORKLOAD`. */
  workload: Workload;
  /** Only for an owner that forwards to other Services than itself. A port that is not listed may reach none. */
  ports?: SharedPort[];
  nodeRules: {
    /** False if the user keeps the rules that admit a load balancer which lacks the backend group. */
    areManaged: boolean;
    /** The source ranges for bound target groups. An empty list admits everybody. Absent if the ranges are invalid. */
    boundClients?: string[];
    /** The ids or names of the user's own security groups. Set in any mode, so that a second installation leaves their rules. */
    usersGroups?: string[];
    /** The targets' ports, for traffic and checks. Another controller may rely on their rules, whatever the NLB has now. */
    ports?: number[];
  };
  /** Whether the adopted target groups must stay, because the controller that made them has yet to let go. */
  keepsAdopted: boolean;
  /** Set while another controller may write to the owner's NLB too. */
  handover?: { loadBalancerArn: string };
  /** Set once the owner has had a part in `berth move`. Before and after the stage `Serving`, it asks for no load balancer. */
  move?: Move;
  facts: Facts;
}

/** A port of an NLB that many Services share. It holds even while the owner is frozen. */
export interface SharedPort {
  port: number;
  /** The Services that the port is to reach, or is still leaving. */
  backends: Workload[];
  /** The Services that it has permission to reach. A target group for any other is emptied at once. */
  permitted: Workload[];
  /** Whether its configuration is invalid. It then has no spec, and keeps serving as it was. */
  isFrozen: boolean;
  /** Why it is frozen, if only AWS could tell. */
  refusal?: Diagnostic;
  /** Whether nothing about it has changed since berth found it in order. Its targets, attributes and tags are then not read. */
  isQuiet?: boolean;
}

/** What earlier reconciles have recorded on the owner, and which version of it this is. */
export interface Facts {
  /** Whether the owner holds berth's finalizer, and so may have resources in AWS. */
  isClaimed: boolean;
  /** The DNS name in the owner's status. */
  published?: string;
  /** The same, unless that name belongs to the load balancer of a bound group. */
  ownHostname?: string;
  reported?: Reported;
  /** The bound target groups that berth has begun to fill. */
  boundGroups: RecordedGroup[];
  /** As `targets` in `BindingRecord`. */
  boundTargets?: string;
  /** Changes with every write to the object. */
  resourceVersion: string;
  /** Changes only with the configuration. */
  revision: string;
}

/** The NLB's subnets, by id or Name tag, and the addresses that it is to have in them. Absent means any. */
export interface Placement {
  subnets?: string[];
  eipAllocations?: string[];
  privateIpv4Addresses?: string[];
  ipv6Addresses?: string[];
  sourceNatPrefixes?: string[];
}

export interface LoadBalancerSpec extends Placement {
  /** Absent if berth is to generate the name. */
  name?: string;
  /** Absent if the owner does not say. An existing NLB then keeps its scheme. */
  scheme?: Scheme;
  /** For a new NLB whose owner does not say. Absent means internal. */
  defaultScheme?: Scheme;
  ipAddressType: 'ipv4' | 'dualstack';
  ipv6SourceNat: boolean;
  /** The user's own security groups, in place of one that berth makes. */
  securityGroups?: string[];
  /** Whether the NLB carries the backend group, which the node rules admit. */
  usesBackendGroup: boolean;
  /** The source ranges and prefix lists that the owner names. */
  sources: string[];
  pathMtuDiscovery?: boolean;
  filtersPrivateLink: boolean;
  attributes: Attributes;
  /** The user's tags, for every resource of the owner. */
  tags: Tags;
  deletionPolicy: 'delete' | 'retain';
}

export interface ListenerSpec extends ListenerSettings {
  attributes: Attributes;
  /** The roles of the target groups that share its connections. One group is a list of one. */
  forward: { role: string; weight: number }[];
}

export type TargetGroupSpec = OwnGroupSpec | BoundGroupSpec;

/** A target group that berth makes and configures. */
export interface OwnGroupSpec {
  source: 'own';
  /** See `roles.ts`. */
  role: string;
  backend: Backend;
  /** Whether IPv4 targets would do instead of the backend's IPv6 ones. */
  mayUseIpv4?: boolean;
  attributes: Attributes;
  health: HealthSpec;
}

/** Somebody else's target group, of which berth changes only the targets. Its type and protocol are read from AWS. */
export interface BoundGroupSpec {
  source: 'bound';
  /** An ARN or a name. */
  group: string;
  service: Workload;
  ports: [ServicePort, ...ServicePort[]];
  nodeLabels?: string;
}

export interface HealthSpec {
  check: HealthCheck;
  /** A check on kube-proxy, if that may take the place of `check`. */
  nodeCheck?: HealthCheck;
  /** A check to try if no target passes the first one, where the owner has left the choice to berth. */
  spareCheck?: HealthCheck;
  /** Why `check` is of no use, if berth had to choose its port. Only an owner that has the check already may keep it. */
  objection?: Diagnostic;
  /** A hash of what the user said about health. A target group keeps its default check until this changes. */
  basis: string;
}

export function ownSpecs({ targetGroups }: Pick<Intent, 'targetGroups'>): OwnGroupSpec[] {
  return targetGroups.filter((each) => each.source === 'own');
}

export function boundSpecs({ targetGroups }: Pick<Intent, 'targetGroups'>): BoundGroupSpec[] {
  return targetGroups.filter((each) => each.source === 'bound');
}

/** The Services that the owner sends traffic to. */
export function workloadsOf(intent: Intent): Workload[] {
  const named = intent.targetGroups.map((each) => (each.source === 'own' ? each.backend : each).service);
  const shared = intent.ports?.flatMap(({ backends }) => backends) ?? [];
  return uniqBy([intent.workload, ...named, ...shared], fullName).filter(isWorkload);
}

export function sharedPort(
  { ports }: Pick<Intent, 'ports'>,
  port: number | undefined,
): SharedPort | undefined {
  return ports?.find((each) => each.port === port);
}

export function isQuiet(intent: Intent, { backend }: { backend: Backend }): boolean {
  return sharedPort(intent, backend.listenerPort)?.isQuiet ?? false;
}

/** The same intent, in which only the ports that pass `rests` are quiet. */
export function withQuiet(intent: Intent, rests: (port: SharedPort) => boolean): Intent {
  return { ...intent, ports: intent.ports?.map((each) => ({ ...each, isQuiet: rests(each) })) };
}

/** Freezes each shared port that has a refusal. For the owner as a whole, the refusals are only warnings. */
export function withRefusedPorts(
  intent: Intent,
  refusalOf: (port: number) => Diagnostic | undefined,
): Intent {
  const refusals = compact((intent.ports ?? []).map(({ port }) => refusalOf(port)));
  if (refusals.length === 0) return intent;
  return {
    ...intent,
    warnings: uniqBy([...intent.warnings, ...refusals], ({ message }) => message),
    listeners: intent.listeners.filter(({ port }) => !refusalOf(port)),
    targetGroups: ownSpecs(intent).filter(({ backend }) => !refusalOf(frontPortOf(backend))),
    ports: intent.ports?.map((each) => {
      const refusal = refusalOf(each.port);
      return refusal ? { ...each, refusal, isFrozen: true, isQuiet: false } : each;
    }),
  };
}

export function frozenPorts({ ports = [] }: Pick<Intent, 'ports'>): number[] {
  return ports.filter((each) => each.isFrozen).map(({ port }) => port);
}

/** Whether the NLB has only the user's groups, and berth adds the node rules that the user's own rules lack. */
export function completesUsersRules({ loadBalancer, nodeRules, handover }: Intent): boolean {
  return !!loadBalancer && !loadBalancer.usesBackendGroup && nodeRules.areManaged && !handover;
}

export function isFrozen({ errors }: Intent): boolean {
  return errors.length > 0;
}

/** Whom the NLB admits. If the owner names no source, that is everybody, or whomever an adopted NLB admitted. */
export function clientsOf(spec: LoadBalancerSpec, origin?: Origin): string[] {
  if (spec.securityGroups) return [];
  const all = spec.sources.length > 0 ? spec.sources : (origin?.sources ?? EVERYONE);
  return all.filter((each) => spec.ipAddressType === 'dualstack' || !isIpv6(each));
}

/** Each list of addresses in a `Placement`, and the field of a subnet mapping that it fills. */
export const ADDRESSES = [
  ['eipAllocations', 'allocationId'],
  ['privateIpv4Addresses', 'privateIpv4'],
  ['ipv6Addresses', 'ipv6'],
  ['sourceNatPrefixes', 'sourceNatPrefix'],
] as const;
