// The Gateways that users apply, and what those need in the cluster.
import type { KubeObject } from '../../../demo/world/cluster.ts';
import { AWS_PREFIX } from '../../../demo/world/fixtures.ts';
import { applyAll } from '../../../demo/world/gateways.ts';
import { backend, gatewayClass, grant, listener, namespace, route } from '../../gateway/manifests.ts';
import type { ClusterLife } from './cluster-life.ts';
import { SIBLING_CLASS } from './installation.ts';
import { heal } from './machines.ts';
import { certificateArn, manifestOf, nameOf, type Shape, shapeOf } from './shape.ts';

/** The Services that are there for routes alone. Each selects the app of its own name, but `idle` has no pods. */
export const BACKENDS = ['blue', 'green', 'data/db', 'idle'] as const;

export type ListenerName = `${'tcp' | 'udp' | 'tls' | 'http'}-${number}`;

/** All that a user decides about a Gateway. */
export interface Layout {
  className: string;
  listeners: ListenerName[];
  /** Whose routes the listeners admit. */
  from: 'Same' | 'All' | 'Selector';
  shape: Shape;
}

/** What the `Selector` asks of a namespace. */
export const ADMITTED = { edge: 'yes' };

export const portOf = (name: ListenerName) => Number(name.split('-')[1]);

export const layoutOf = (gateway: KubeObject): Layout => ({
  className: gateway.spec.gatewayClassName,
  listeners: gateway.spec.listeners.map(({ name }: any) => name),
  from: gateway.spec.listeners[0].allowedRoutes.namespaces.from,
  shape: shapeOf(gateway),
});

/** `like` is the owner whose name and addresses the shape asks for. */
export function applyGateway(
  life: ClusterLife,
  gateway: string,
  { className, listeners, from, shape }: Layout,
  like = gateway.replace(':', '-').toLowerCase(),
) {
  const name = gateway.replace('Gateway:', '');
  const metadata = { ...manifestOf(like, shape).metadata, name };
  if (shape.ranges && !shape.ownGroups) {
    metadata.annotations['service.beta.kubernetes.io/load-balancer-source-ranges'] = shape.ranges;
  }
  const namespaces = { from, selector: from === 'Selector' ? { matchLabels: ADMITTED } : undefined };
  const options = shape.certificates ? {} : { [`${AWS_PREFIX}ssl-cert`]: certificateArn('one') };
  const specOf = (each: ListenerName) =>
    listener(portOf(each), each.split('-')[0]!.toUpperCase(), {
      allowedRoutes: { namespaces },
      tls: each.startsWith('tls') ? { mode: 'Terminate', options } : undefined,
    });
  applyAll(life, {
    kind: 'Gateway',
    metadata,
    spec: { gatewayClassName: className, listeners: listeners.map(specOf) },
  });
}

export interface RouteOptions {
  namespace: string;
  /** Each with its weight. */
  backends: Record<string, number>;
  /** A second route for the port, or one that names no port and so asks for all. */
  variant?: 'rival' | 'everywhere';
}

export function applyRoute(life: ClusterLife, gateway: string, to: ListenerName, options: RouteOptions) {
  const [name, kind] = [gateway.replace('Gateway:', ''), to.startsWith('udp') ? 'UDP' : 'TCP'];
  const port = options.variant === 'everywhere' ? undefined : portOf(to);
  const key = `${options.namespace}/${[name, kind.toLowerCase(), port, options.variant].filter(Boolean).join('-')}`;
  const backends = Object.entries(options.backends).map(([each, weight]) => [
    each.includes('/') ? each : `default/${each}`,
    weight,
  ]);
  applyAll(life, route(key, { name, port }, Object.fromEntries(backends), `${kind}Route`));
}

/** Lets the other namespace's routes use one Service of this namespace, or all. */
export function applyGrant(life: ClusterLife, within: string, name?: string) {
  const manifest = grant(within, { namespace: within === 'data' ? 'default' : 'data' }, { name });
  manifest.spec.from.push({ ...manifest.spec.from[0]!, kind: 'UDPRoute' });
  applyAll(life, manifest);
}

export function applyBackend(life: ClusterLife, key: string, type: string, shape: Shape) {
  const ports = ['TCP', 'UDP'].map((protocol) => ({
    name: protocol.toLowerCase(),
    protocol,
    port: 80,
    targetPort: shape.ports === 'moved' ? 3000 : 8080,
  }));
  applyAll(life, backend(key, manifestOf(key, shape).metadata.annotations, { type, ports }));
}

export function applyClasses(life: ClusterLife) {
  for (const controllerName of ['berth/nlb', SIBLING_CLASS, 'example.com/other']) {
    applyAll(life, gatewayClass(controllerName.replace('/', '-'), { controllerName }));
  }
}

/** Adds what is missing, as in a new cluster or after an etcd restore. */
export function prepareForGateways(life: ClusterLife) {
  const { cluster, apps } = life;
  applyClasses(life);
  if (cluster.store.get('namespaces', 'data')) return;
  for (const name of ['default', 'data']) {
    applyAll(life, namespace(name, ADMITTED));
    applyGrant(life, name);
  }
  for (const key of BACKENDS) {
    applyBackend(life, key, key === 'data/db' ? 'ClusterIP' : 'NodePort', {});
    if (key !== 'idle') apps.add(key);
  }
  heal(life);
}

export const routesIn = ({ cluster: { store } }: ClusterLife) => [
  ...store.all('tcproutes'),
  ...store.all('udproutes'),
];

/** As GitOps does in a rebuilt cluster. */
export function copyGateways(from: ClusterLife, to: ClusterLife) {
  if (from.gateways().length === 0) return;
  to.cluster.gatewayApi = true;
  prepareForGateways(to);
  for (const each of from.gateways()) applyGateway(to, nameOf(each), layoutOf(each));
  for (const { kind, metadata, spec } of routesIn(from)) {
    applyAll(to, { kind, metadata: { namespace: metadata.namespace, name: metadata.name }, spec });
  }
}
