import { sortBy, sumBy } from 'es-toolkit';
import { EVENT } from '../core/deployment.ts';
import type { Settings } from '../core/settings.ts';
import { digest } from '../core/text.ts';
import type { EndpointSlice, Node, Service, ServiceName } from '../model/kubernetes.ts';
import { fullName, isClaimed, isWanted, revision } from '../model/service.ts';
import type { BerthEvent } from '../queue/events.ts';
import { labelsIn } from '../service/node-selector.ts';
import { annotationOf } from '../service/read-annotations.ts';
import { followsNodes, followsPods, isTargetNode } from '../service/targets.ts';

/** What is remembered of one kind of object, and which event a change to it deserves. */
export interface Tracker<T, Kept> {
  known: Map<string, Kept>;
  idOf(object: T): string;
  /** Undefined for an object of no concern. */
  keep(object: T): Kept | undefined;
  compare(before: Kept | undefined, after: Kept | undefined): BerthEvent | undefined;
}

interface KeptSlice extends ServiceName {
  resourceVersion: string;
  targets: string;
  /** Empty if every pod is ready. */
  unready: string;
}

/** Tells changes in what berth reads from heartbeats, and from berth's own writes. */
export class Changes {
  readonly #settings: Settings;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  readonly services: Tracker<Service, Service> = {
    known: new Map(),
    idOf: fullName,
    keep: (service) => (isWanted(service, this.#settings) || isClaimed(service) ? service : undefined),
    compare: (before, after) => {
      const service = after ?? before;
      // One that was no longer wanted has had its event; its going is berth's own doing.
      const changed =
        before && after
          ? revision(before) !== revision(after)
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
    keep: (node) => (isTargetNode(node) ? node : undefined),
    compare: (before, after) => {
      const same = before && after && before.instanceId === after.instanceId;
      if (same && !this.#selectorsNotice(before, after)) return undefined;
      if ((!before && !after) || this.portsOnNodes() === 0) return undefined;
      const scope = before ? 'targets' : 'joined';
      return { 'detail-type': EVENT.nodes, detail: { cluster: this.#settings.clusterName, scope } };
    },
  };

  readonly slices: Tracker<EndpointSlice, KeptSlice> = {
    known: new Map(),
    idOf: fullName,
    keep: ({ namespace, service, resourceVersion, ports, endpoints }) => {
      const live = sortBy(endpoints, ['address']).filter(({ terminating }) => !terminating);
      const portList = ports.map(({ name, port }) => `${name} ${port}`).sort();
      const unreadyPods = live.filter(({ ready }) => !ready).map(({ pod }) => pod);
      const targets = live.length > 0 ? digest([portList, live], 16) : '';
      const unready = unreadyPods.length > 0 ? digest(unreadyPods, 16) : '';
      return { namespace, name: service, resourceVersion, targets, unready };
    },
    compare: (before, after) => {
      const slice = after ?? before;
      const service = slice && this.services.known.get(fullName(slice));
      if (!slice || !service || !isWanted(service, this.#settings)) return undefined;
      const byIp = followsPods(service);
      const changed = byIp
        ? (before?.targets ?? '') !== (after?.targets ?? '')
        : after?.unready && after.unready !== before?.unready;
      if (!changed) return undefined;
      const { namespace, name } = slice;
      const resourceVersion = after ? after.resourceVersion : `after ${slice.resourceVersion}`;
      const [cluster, scope] = [this.#settings.clusterName, byIp ? 'targets' : 'gates'] as const;
      return { 'detail-type': EVENT.endpoints, detail: { cluster, namespace, name, resourceVersion, scope } };
    },
  };

  #servicesOnNodes(): Service[] {
    const known = [...this.services.known.values()];
    return known.filter((service) => isWanted(service, this.#settings) && followsNodes(service));
  }

  /** About how many target groups a change of nodes touches. */
  portsOnNodes(): number {
    return sumBy(this.#servicesOnNodes(), ({ spec }) => spec.ports.length);
  }

  #selectorsNotice(before: Node, after: Node): boolean {
    const labels = Object.keys({ ...before.labels, ...after.labels });
    const changed = labels.filter((key) => before.labels[key] !== after.labels[key]);
    if (changed.length === 0) return false;
    // An invalid Service goes on with a selector that its annotation no longer shows.
    return this.#servicesOnNodes().some(
      (service) =>
        service.ready?.reason === 'Invalid' ||
        labelsIn(annotationOf(service, 'nodeLabels')).some((key) => changed.includes(key)),
    );
  }
}
