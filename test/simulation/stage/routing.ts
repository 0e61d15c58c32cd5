// What a Gateway should do, by Gateway API's rules. It shares no code with berth, and knows only the shapes of gateways.ts.
import { isEqual, sortBy, sumBy, uniq } from 'es-toolkit';
import type { KubeObject } from '../../../demo/world/cluster.ts';
import { keyOf } from '../../../demo/world/kube/store.ts';
import type { ClusterLife } from './cluster-life.ts';
import { BACKENDS, layoutOf, type ListenerName, portOf, routesIn } from './gateways.ts';
import { GATEWAYS, isWanted, nameOf, shapeOf } from './shape.ts';
import { perStage } from './stage.ts';

export interface Share {
  /** The Service. */
  backend: string;
  percent: number;
  /** Absent if the backend is invalid, and its share is to be lost. */
  targetType?: string;
}

/** A port that has a valid listener with a route. */
export interface Port {
  port: number;
  protocols: ('TCP' | 'UDP')[];
  /** The listeners that are served, and the route of each. */
  listeners: ListenerName[];
  routes: string[];
  shares: Share[];
  /** The Services that it may reach, whether a route names them or not. */
  permitted: string[];
  /** A port is `closed` without a valid backend. It is `frozen`, and serves as it did, if it asks for the impossible. */
  state: 'open' | 'closed' | 'frozen';
}

export interface Routing {
  isAccepted: boolean;
  /** The routes that some listener admits. */
  attached: string[];
  ports: Port[];
}

const NONE: Routing = { isAccepted: false, attached: [], ports: [] };

const protocolOf = ({ kind }: KubeObject) => (kind === 'UDPRoute' ? 'UDP' : 'TCP');

/** Every route names its backends' port 80. */
export const backendPort = (service: KubeObject | undefined, protocol: string) =>
  service?.spec.ports.find((each: any) => each.port === 80 && each.protocol === protocol);

function mayReach({ cluster }: ClusterLife, route: KubeObject, backend: string) {
  const [name, namespace = 'default'] = backend.split('/').reverse();
  const grant = cluster.store.get('referencegrants', `${namespace}/grant`);
  return namespace === route.metadata.namespace || (!!grant && (grant.spec.to[0].name ?? name) === name);
}

function sharesOf(life: ClusterLife, gateway: KubeObject, route: KubeObject): Share[] {
  const refs: { namespace: string; name: string; weight: number }[] = route.spec.rules[0].backendRefs;
  return refs.map((ref) => {
    const backend = nameOf({ metadata: ref });
    const service = life.cluster.service(backend);
    const isValid = mayReach(life, route, backend) && backendPort(service, protocolOf(route));
    return {
      backend,
      percent: ref.weight && (100 * ref.weight) / sumBy(refs, ({ weight }) => weight),
      targetType: isValid ? (shapeOf(service!).targets ?? shapeOf(gateway).targets ?? 'ip') : undefined,
    };
  });
}

const hasBackend = (shares: Share[]) => shares.some(({ percent, targetType }) => percent > 0 && targetType);

function stateOf({ cluster }: ClusterLife, gateway: KubeObject, port: Omit<Port, 'state'>): Port['state'] {
  const valid = port.shares.filter(({ targetType }) => targetType);
  if (!hasBackend(port.shares)) return 'closed';
  const isUnusable = ({ backend, targetType }: Share) => {
    const service = cluster.service(backend)!;
    const [nodePort, ...others] = uniq(port.protocols.map((each) => backendPort(service, each).nodePort));
    const lacksNodePort = targetType === 'instance' && (!nodePort || others.length > 0);
    return lacksNodePort || shapeOf(service).mistake === 'healthcheck-interval';
  };
  const speakTls = uniq(valid.map(({ backend }) => !!shapeOf(cluster.service(backend)!).backendTls));
  const cannotTerminate = speakTls.length > 1 || shapeOf(gateway).certificates === 'unknown';
  // No backend has the IPv6 addresses that UDP needs behind a dual-stack NLB.
  if (shapeOf(gateway).dualStack && port.protocols.includes('UDP')) return 'frozen';
  return valid.some(isUnusable) || (port.listeners[0]!.startsWith('tls') && cannotTerminate)
    ? 'frozen'
    : 'open';
}

export function routingOf(life: ClusterLife, gateway: KubeObject | undefined): Routing {
  if (!isWanted(gateway)) return NONE;
  const { listeners, from, shape } = layoutOf(gateway);
  const admits = (listener: ListenerName, route: KubeObject) => {
    const [{ name, port = portOf(listener) }, { namespace = '' }] = [
      route.spec.parentRefs[0],
      route.metadata,
    ];
    const isLabelled = life.cluster.store.get('namespaces', namespace)?.metadata.labels?.edge;
    return (
      name === gateway.metadata.name &&
      port === portOf(listener) &&
      listener.replace('tls', 'tcp').startsWith(protocolOf(route).toLowerCase()) &&
      { Same: namespace === 'default', All: true, Selector: !!isLabelled }[from]
    );
  };
  const valid = listeners.filter((listener) => {
    const onPort = listeners.filter((each) => portOf(each) === portOf(listener)).toSorted();
    return /^(tcp|udp|tls|tcp,udp)$/.test(onPort.map((each) => each.split('-')[0]).join());
  });
  const oldestFirst = sortBy(routesIn(life), [
    ({ metadata }) => metadata.creationTimestamp,
    ({ metadata }) => keyOf(metadata),
  ]);

  const ports = uniq(valid.map(portOf)).flatMap((port) => {
    const winners = valid
      .filter((each) => portOf(each) === port)
      .flatMap((listener) => {
        const route = oldestFirst.find((each) => admits(listener, each));
        return route ? { listener, route, shares: sharesOf(life, gateway, route) } : [];
      });
    const [first] = sortBy(winners, [
      ({ shares }) => !hasBackend(shares),
      ({ route }) => oldestFirst.indexOf(route),
    ]);
    if (!first) return [];
    // TCP and UDP share a port only if they go the same way.
    const served = winners.filter(({ shares }) => isEqual(shares, first.shares));
    const found: Omit<Port, 'state'> = {
      port,
      protocols: served.map(({ route }) => protocolOf(route)),
      listeners: served.map(({ listener }) => listener),
      routes: served.map(({ route }) => keyOf(route.metadata)),
      shares: first.shares,
      permitted: [...BACKENDS, 'web', 'east', 'west'].filter((each) =>
        served.every(({ route }) => mayReach(life, route, each)),
      ),
    };
    return { ...found, state: stateOf(life, gateway, found) };
  });
  const attached = oldestFirst.filter((route) => listeners.some((each) => admits(each, route)));
  return {
    isAccepted: valid.length > 0 && !shape.mistake,
    attached: attached.map(({ metadata }) => keyOf(metadata)),
    ports,
  };
}

/** Gives every routing of a Gateway that somebody who began reading at `time` may have seen. Call it before the first cluster is built. */
export const routingsOf = perStage((stage) => {
  const all = new Map<string, { time: number; routing: Routing }[]>();
  const versionsOf = ({ uid }: ClusterLife, name: string) =>
    all.get(`${uid} ${name}`) ?? [{ time: -Infinity, routing: NONE }];
  const note = (life: ClusterLife) => {
    for (const name of GATEWAYS) {
      const [versions, routing] = [versionsOf(life, name), routingOf(life, life.owner(name))];
      if (isEqual(versions.at(-1)!.routing, routing)) continue;
      all.set(`${life.uid} ${name}`, [...versions, { time: stage.clock.now(), routing }]);
    }
  };
  stage.onCluster.push((life) => life.onEdit.push(() => note(life)));
  return (life: ClusterLife, name: string, time: number) => {
    const versions = versionsOf(life, name);
    return versions.slice(versions.findLastIndex((each) => each.time < time)).map(({ routing }) => routing);
  };
});
