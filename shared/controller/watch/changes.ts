import { difference, groupBy, identity, isEqual, maxBy, memoize, partition, sumBy, uniq } from 'es-toolkit';
import { labelsIn, selects } from '../../annotations/node-selector.ts';
import { annotationOf } from '../../annotations/read.ts';
import { EVENT } from '../../core/deployment.ts';
import { stormOf } from '../../core/rate-limits.ts';
import type { Settings } from '../../core/settings.ts';
import { digest } from '../../core/text.ts';
import { type EndpointSlice, fullName, type Node, type ServiceName } from '../../model/kubernetes.ts';
import { isTargetNode } from '../../model/nodes.ts';
import {
  holdsFinalizer,
  isHeld,
  isWanted,
  needsAttention,
  revision,
  type Service,
} from '../../model/service.ts';
import { isRefusal, isUnsettled, reportsTargetProblem } from '../../model/status.ts';
import { POD_STATES, type PodState, podStateOf } from '../../model/vitals.ts';
import { isOtherInstallations } from '../../peers/other-installation.ts';
import type { BerthEvent } from '../../queue/events.ts';
import { type NodeUser, servicesOnNodes } from '../../sources/node-users.ts';
import { followsPods, hasTargetsOf } from '../../sources/service/interests.ts';

/** What `watch` remembers of one kind of object, and which event a change causes. */
export interface Tracker<T, Kept> {
  known: Map<string, Kept>;
  idOf(object: T): string;
  /** Undefined for an object of no concern. */
  keep(object: T): Kept | undefined;
  compare(before: Kept | undefined, after: Kept | undefined): BerthEvent | BerthEvent[] | undefined;
}

export interface KeptSlice extends ServiceName {
  resourceVersion: string;
  changedAt: number;
  /** A hash of the ports and of the endpoints that can answer and are not terminating. Empty if there is none. */
  targets: string;
  /** How many terminating endpoints still answer. */
  stopping: number;
  /** The other endpoints, apart from those that are terminating. */
  unready: string[];
  /** The nodes that have a ready or serving pod. */
  hosts: string[];
  pods: PodState;
}

/** How often one run of `watch` repairs a status that another writer keeps changing. Then only sweeps repair it. */
const MAX_REPAIRS = 3;

/** Whether somebody has taken away or changed what berth wrote. `berth release` removes both finalizer and condition. */
function isDamaged(before: Service, after: Service): boolean {
  const lostFinalizer = holdsFinalizer(before) && !holdsFinalizer(after);
  const lostCondition = !!before.reported && !after.reported;
  const lostHostname = !!before.hostname && before.hostname !== after.hostname;
  return lostFinalizer !== lostCondition || (lostHostname && !lostFinalizer);
}

/** A bound group's target type is unknown until berth records it, so earlier changes of nodes or pods were missed. */
function followsMore(before: Service, after: Service): boolean {
  const types = ['instance', 'ip'] as const;
  const hasNewType = types.some((type) => hasTargetsOf(after, type) && !hasTargetsOf(before, type));
  return hasNewType && !isUnsettled(before.reported);
}

/** Finds the changes that berth must act on. Heartbeats and berth's own writes are ignored. */
export class Changes {
  readonly #settings: Settings;
  readonly #repairs = new Map<string, number>();
  readonly #gatewaysOnNodes: () => NodeUser[];
  /** Each endpoint has its own copy of its node's name. In a large cluster, the copies would take megabytes. */
  readonly #oneCopyOf = memoize(identity<string>);

  constructor(settings: Settings, gatewaysOnNodes: () => NodeUser[]) {
    this.#settings = settings;
    this.#gatewaysOnNodes = gatewaysOnNodes;
  }

  readonly services: Tracker<Service, Service> = {
    known: new Map(),
    idOf: fullName,
    keep: (service) => (isWanted(service, this.#settings) || needsAttention(service) ? service : undefined),
    compare: (before, after) => {
      const service = after ?? before;
      // A Service that was no longer wanted has had its event. It goes because berth has removed the finalizer.
      const changed =
        before && after
          ? revision(before) !== revision(after) ||
            !isEqual(before.selector, after.selector) ||
            followsMore(before, after) ||
            this.#recordsOldPods(before, after) ||
            this.#needsRepair(before, after)
          : after || (before && isWanted(before, this.#settings));
      if (!service || !changed) return undefined;
      const { namespace, name, uid, resourceVersion } = service;
      const version = after ? resourceVersion : `after ${resourceVersion}`;
      return {
        'detail-type': EVENT.service,
        detail: { cluster: this.#settings.clusterName, namespace, name, uid, resourceVersion: version },
      };
    },
  };

  readonly nodes: Tracker<Node, Node> = {
    known: new Map(),
    idOf: ({ name }) => name,
    keep: (node) => node,
    compare: (before, after) => {
      const [was, is] = [before, after].map((node) =>
        node && isTargetNode(node) ? node.instanceId : undefined,
      );
      // ELB takes no stopped instance, so one that runs again may not be a target.
      const isBack = !!is && after?.boot !== undefined && after.boot !== before?.boot;
      // A node that cannot be a target still matters to a Service that has no target, or keeps this node as its last.
      const matters =
        was !== is ||
        isBack ||
        (before && after
          ? was && this.#selectorsNotice(before, after)
          : this.#onNodes().some(({ owner }) => reportsTargetProblem(owner.reported)));
      if (!matters || this.portsOnNodes() === 0) return undefined;
      const scope = is && (!was || isBack) ? 'joined' : 'targets';
      const ofGateways = this.#gatewaysOnNodes().length > 0 && { withGateways: true };
      return {
        'detail-type': EVENT.nodes,
        detail: { cluster: this.#settings.clusterName, scope, ...ofGateways },
      };
    },
  };

  readonly slices: Tracker<EndpointSlice, KeptSlice> = {
    known: new Map(),
    idOf: fullName,
    keep: (slice) => {
      const { namespace, service, resourceVersion, changedAt, ports, endpoints } = slice;
      const live = endpoints
        .filter(({ terminating, serving }) => serving || !terminating)
        .sort((a, b) => Number(a.address > b.address) - Number(a.address < b.address));
      const portList = ports.map(({ name, port }) => `${name} ${port}`).sort();
      const answering = live.filter(({ ready, serving }) => ready || serving);
      const [{ length: stopping }, staying] = partition(answering, ({ terminating }) => terminating);
      const targets = staying.length > 0 ? digest([portList, staying.map(Object.values)], 16) : '';
      const unready = live.filter(({ serving }) => !serving).map((each) => digest([portList, each], 8));
      const hosts = uniq(answering.flatMap(({ node }) => (node ? this.#oneCopyOf(node) : []))).sort();
      return {
        namespace,
        name: service,
        resourceVersion,
        changedAt,
        targets,
        stopping,
        unready,
        hosts,
        pods: podStateOf([slice]),
      };
    },
    compare: (before, after) => {
      // A slice that is relabelled may leave one of berth's Services for another's.
      const slice = [after, before].find((each) => each && this.services.known.has(fullName(each)));
      const service = slice && this.services.known.get(fullName(slice));
      if (!slice || !service || !isWanted(service, this.#settings)) return undefined;
      const version = after ? after.resourceVersion : `after ${slice.resourceVersion}`;
      const isNewState = (before?.pods ?? 'none') !== (after?.pods ?? 'none');
      if (isNewState && service.vitals && service.vitals.pods !== this.#podStateOf(service)) {
        return this.#endpointsChanged(slice, 'full', version);
      }
      const byIp =
        followsPods(service) || this.#hostsMatter(service, before?.hosts ?? [], after?.hosts ?? []);
      const stopped = byIp ? (before?.stopping ?? 0) - (after?.stopping ?? 0) : 0;
      const [wasUnready, isUnready] = [before?.unready ?? [], after?.unready ?? []];
      // A pod that waits at the readiness gate may be a target already, so its going matters too.
      const ofTargets =
        byIp &&
        ((before?.targets ?? '') !== (after?.targets ?? '') ||
          stopped < 0 ||
          difference(wasUnready, isUnready).length > 0 ||
          (!!before && !!after && before.name !== after.name));
      const hasNewPod = difference(isUnready, wasUnready).length > 0;
      if (ofTargets || (hasNewPod && stopped > 0)) return this.#endpointsChanged(slice, 'targets', version);
      return hasNewPod || stopped > 0
        ? this.#endpointsChanged(slice, hasNewPod ? 'gates' : 'stopped', version)
        : undefined;
    },
  };

  #endpointsChanged(
    { namespace, name }: ServiceName,
    scope: 'full' | 'targets' | 'gates' | 'stopped',
    resourceVersion?: string,
  ): BerthEvent {
    const cluster = this.#settings.clusterName;
    return { 'detail-type': EVENT.endpoints, detail: { cluster, namespace, name, resourceVersion, scope } };
  }

  /**
   * For the endpoints that may have changed while nothing watched: those written since `time`. A deleted
   * slice leaves no trace, but Kubernetes keeps or writes at least one for each Service that has a selector.
   */
  missedSince(time: number): BerthEvent[] {
    const slicesOf = groupBy([...this.slices.known.values()], fullName);
    return this.#wanted().flatMap((service) => {
      const newest = maxBy(slicesOf[fullName(service)] ?? [], ({ changedAt }) => changedAt);
      const byIp = followsPods(service);
      if (!newest) {
        return byIp && service.vitals?.pods !== 'none'
          ? this.#endpointsChanged(service, 'targets', `none since ${time}`)
          : [];
      }
      const matters = newest.changedAt >= time && (byIp || newest.unready.length > 0);
      return matters
        ? this.#endpointsChanged(service, byIp ? 'targets' : 'gates', newest.resourceVersion)
        : [];
    });
  }

  verdictIsStale(service: Service): BerthEvent {
    return this.#endpointsChanged(service, 'full');
  }

  #wanted(): Service[] {
    return [...this.services.known.values()].filter((each) => isWanted(each, this.#settings));
  }

  /** The Services that this installation reports on at present. */
  served(): Service[] {
    return this.#wanted().filter(
      (each) => !isHeld(each) && !isOtherInstallations(each, this.#settings.loadBalancerClass),
    );
  }

  inStorm(now: number): ReadonlySet<string> {
    const serviceOf = (slice: KeptSlice): string | undefined =>
      this.services.known.has(fullName(slice)) ? fullName(slice) : undefined;
    return stormOf([...this.slices.known.values()], serviceOf, this.#settings, now);
  }

  #podStateOf({ namespace, name }: ServiceName): PodState {
    const its = [...this.slices.known.values()].filter(
      (each) => each.name === name && each.namespace === namespace,
    );
    return POD_STATES.find((state) => its.some(({ pods }) => pods === state)) ?? 'none';
  }

  /** Whether a reconcile has just recorded a state that the pods have left since. A pod without an address has no endpoint. */
  #recordsOldPods(before: Service, after: Service): boolean {
    const recorded = after.vitals?.pods;
    if (!recorded || recorded === before.vitals?.pods) return false;
    const state = this.#podStateOf(after);
    return state !== recorded && !(state === 'none' && recorded === 'unready');
  }

  #needsRepair(before: Service, after: Service): boolean {
    if (!(isWanted(after, this.#settings) || isHeld(after)) || !isDamaged(before, after)) return false;
    const count = (this.#repairs.get(after.uid) ?? 0) + 1;
    this.#repairs.set(after.uid, count);
    return count <= MAX_REPAIRS;
  }

  /** With the Local policy, health checks follow pods between target nodes. berth acts only if a pod is on no such node. */
  #hostsMatter(service: Service, before: string[], after: string[]): boolean {
    if (service.spec.externalTrafficPolicy !== 'Local' || isEqual(before, after)) return false;
    const isTarget = (name: string): boolean => {
      const node = this.nodes.known.get(name);
      return !!node && isTargetNode(node) && selects(annotationOf(service, 'nodeLabels'), node.labels);
    };
    // A Service with a warning may have nodes in a zone that its NLB lacks.
    const zones = (hosts: string[]): Set<unknown> =>
      new Set(hosts.map((name) => this.nodes.known.get(name)?.labels['topology.kubernetes.io/zone']));
    if (service.reported?.cause && !isEqual(zones(before), zones(after))) return true;
    return [before, after].some((hosts) => hosts.length === 0 || !hosts.every(isTarget));
  }

  #onNodes(): NodeUser[] {
    return [...servicesOnNodes(this.#wanted()), ...this.#gatewaysOnNodes()];
  }

  /** About how many target groups a change of nodes touches. */
  portsOnNodes(): number {
    return sumBy(this.#onNodes(), ({ groups }) => groups);
  }

  /** Whether an owner's traffic may depend on a node that has just joined. Otherwise the other nodes carry it. */
  mayNeedNewNodes(): boolean {
    return this.#onNodes().some(
      ({ owner, wishes }) => wishes.some(({ isLocal }) => isLocal) || reportsTargetProblem(owner.reported),
    );
  }

  #selectorsNotice(before: Node, after: Node): boolean {
    const labels = Object.keys({ ...before.labels, ...after.labels });
    const changed = labels.filter((key) => before.labels[key] !== after.labels[key]);
    if (changed.length === 0) return false;
    // An owner that is refused or in a move may still use a node selector that its annotation no longer shows.
    return this.#onNodes().some(
      ({ owner: { reported }, wishes }) =>
        isRefusal(reported?.state) ||
        reportsTargetProblem(reported) ||
        wishes
          .flatMap((each) => labelsIn(annotationOf(each, 'nodeLabels')))
          .some((key) => changed.includes(key)),
    );
  }
}
