// What users do to Gateways, to their routes and permissions, and to the Services behind them.
import fc from 'fast-check';
import { applyAll, deleteObject } from '../../../demo/world/gateways.ts';
import { keyOf } from '../../../demo/world/kube/store.ts';
import { SECOND } from '../../../shared/core/clock.ts';
import { namespace } from '../../gateway/manifests.ts';
import {
  ADMITTED,
  applyBackend,
  applyClasses,
  applyGateway,
  applyGrant,
  applyRoute,
  type Layout,
  layoutOf,
  type ListenerName,
  portOf,
  prepareForGateways,
  type RouteOptions,
  routesIn,
} from '../stage/gateways.ts';
import { addPod, podsOf } from '../stage/machines.ts';
import { applyManifest, type Scene } from '../stage/scene.ts';
import { CHOICES, conditionOf, GATEWAYS, manifestOf, type Shape } from '../stage/shape.ts';
import { crash } from './health.ts';
import { letter, oneIn, oneOf, opening, record, sometimes, weighted, which } from './letter.ts';
import { healSoon } from './machines.ts';

/** The second has a Service's name. */
const name = weighted<string>([5, oneOf(GATEWAYS[0])], [1, oneOf(GATEWAYS[1])]);

const SETTINGS = [
  'ranges',
  'ranges',
  'targets',
  'scheme',
  'certificates',
  'tags',
  'attributes',
  'deletionPolicy',
  'deletionPolicy',
  'mistake',
  'subnets',
  'subnets',
  'elasticIps',
  'dualStack',
  'ownGroups',
  'proxyProtocol',
  'healthPort',
  'backendTls',
] as const;
const setting = fc.oneof(
  ...SETTINGS.map((field) =>
    fc.constantFrom<unknown>(...CHOICES[field]).map((value): Shape => ({ [field]: value })),
  ),
);

const from = oneOf('All', 'Selector', 'Same');
const backend = oneOf('blue', 'blue', 'green', 'data/db');

/** No Service is called `missing`, and `web` may have an NLB of its own. */
const backends = oneOf<Record<string, number>[]>(
  { blue: 1 },
  { green: 1 },
  { 'data/db': 1 },
  { web: 1 },
  { idle: 1 },
  { missing: 1 },
  { blue: 70, green: 30 },
  { blue: 10, green: 90 },
  { blue: 1, green: 0 },
  { blue: 5000, 'data/db': 5000 },
  { green: 50, web: 50 },
  { blue: 60, missing: 40 },
  { blue: 80, idle: 20 },
  { 'data/db': 3, green: 1, missing: 1 },
);
const route = record<RouteOptions>({
  namespace: oneOf('default', 'default', 'data'),
  backends,
  variant: sometimes(3, oneOf('rival', 'rival', 'everywhere')),
});

const classHere = ({ installation }: Scene) => installation.settings.loadBalancerClass.replace('/', '-');

function addRoute(scene: Scene, gateway: string, listener: ListenerName, options: RouteOptions) {
  if (scene.cluster.gatewayApi !== true) return;
  if ('web' in options.backends && !scene.cluster.service('web')) applyManifest(scene, manifestOf('web', {}));
  applyRoute(scene.life, gateway, listener, options);
}

/** A letter about a Gateway that exists. If it returns a change, the Gateway is applied with that. */
const about = <F>(
  weight: number,
  fields: { [K in keyof F]: fc.Arbitrary<F[K]> },
  perform: (scene: Scene, fields: F & { name: string }, layout: Layout) => Partial<Layout> | void,
) =>
  letter<F & { name: string }>(weight, { name, ...fields } as never, (scene, it) => {
    const gateway = scene.life.owner(it.name);
    const change = gateway && perform(scene, it, layoutOf(gateway));
    if (change) applyGateway(scene.life, it.name, { ...layoutOf(gateway), ...change });
  });

export const gateways = {
  'apply Gateway': opening(
    letter(
      3,
      {
        name,
        listeners: oneOf<ListenerName[][]>(
          ['tcp-80'],
          ['tcp-80', 'tcp-81'],
          ['tcp-80', 'tls-443'],
          ['tcp-80', 'udp-53'],
          ['tcp-80', 'tcp-53', 'udp-53'],
          ['tcp-80', 'http-81', 'tls-443'],
        ),
        from,
        shape: sometimes(2, setting),
        routes: fc.tuple(route, route),
        routesDefinedAfter: sometimes(6, oneOf(5, 100)),
        waits: oneOf(true, true, false),
      },
      async (scene, { shape = {}, ...it }) => {
        const { stage, life, cluster } = scene;
        // berth is running by the time that the CRDs come, and those of the routes may come later still.
        cluster.gatewayApi ||= ['gatewayclasses', 'gateways', 'referencegrants'];
        prepareForGateways(life);
        applyGateway(life, it.name, { className: classHere(scene), ...it, shape });
        const addRoutes = () => {
          cluster.gatewayApi = true;
          for (const each of it.listeners) addRoute(scene, it.name, each, it.routes[portOf(each) % 2]!);
        };
        if (it.routesDefinedAfter) stage.later(it.routesDefinedAfter * SECOND, addRoutes);
        else addRoutes();
        const serves = () => conditionOf(life.owner(it.name))?.status === 'True';
        if (it.waits) await stage.waitFor(serves, 90 * SECOND);
      },
    ),
  ),
  'edit Gateway': about(8, { setting }, (_, it, { shape }) => ({
    shape: { ...shape, mistake: undefined, ...it.setting },
  })),
  'delete Gateway': letter(
    4,
    { name, returnsAfter: oneOf(undefined, 0, 2, 60, 590, 1300) },
    async (scene, it) => {
      const { stage, life } = scene;
      const gateway = life.owner(it.name);
      if (!gateway) return;
      deleteObject(scene, 'Gateway', keyOf(gateway.metadata));
      if (it.returnsAfter === undefined) return;
      await stage.waitFor(() => false, it.returnsAfter * SECOND);
      applyGateway(life, it.name, layoutOf(gateway));
    },
  ),
  "change a Gateway's class": about(2, {}, (scene, _, { className }) => ({
    className: className === classHere(scene) ? 'example.com-other' : classHere(scene),
  })),
  'delete the GatewayClass': about(1, { seconds: oneOf(5, 700) }, ({ stage, life }, it, { className }) => {
    deleteObject(life, 'GatewayClass', className);
    stage.later(it.seconds * SECOND, () => applyClasses(life));
    // A backup may have been taken meanwhile.
    stage.later(Infinity, () => applyClasses(life));
  }),

  'add listener': about(
    6,
    {
      listener: oneOf<ListenerName[]>(
        'tcp-80',
        'tls-80',
        'udp-80',
        'tcp-81',
        'http-81',
        'tls-443',
        'udp-53',
        'tcp-53',
      ),
      replaces: oneIn(2),
      route: sometimes(2, route),
    },
    (scene, it, { listeners }) => {
      if (it.route) addRoute(scene, it.name, it.listener, it.route);
      const goes = (each: ListenerName) =>
        each === it.listener || (it.replaces && portOf(each) === portOf(it.listener));
      return { listeners: [...listeners.filter((each) => !goes(each)), it.listener] };
    },
  ),
  'remove listener': about(2, { which }, (_, it, { listeners }) =>
    listeners.length > 1 ? { listeners: listeners.toSpliced(it.which % listeners.length, 1) } : undefined,
  ),

  'apply route': about(6, { which, route }, (scene, it, { listeners }) =>
    addRoute(scene, it.name, listeners[it.which % listeners.length]!, it.route),
  ),
  "change a route's backends": about(10, { which, backends }, (scene, it) => {
    const all = routesIn(scene.life).filter(({ spec }) => it.name.endsWith(spec.parentRefs[0].name));
    const { metadata, spec } = all[it.which % all.length] ?? {};
    if (!metadata) return;
    const [, protocol, ...rest] = metadata.name.split('-');
    addRoute(scene, it.name, `${protocol as 'tcp'}-${spec.parentRefs[0].port as number}`, {
      namespace: metadata.namespace!,
      backends: it.backends,
      variant: rest.find((each) => each === 'rival' || each === 'everywhere'),
    });
  }),
  'delete route': about(3, { which }, ({ life }, it) => {
    const all = routesIn(life);
    const doomed = all[it.which % all.length];
    if (doomed) deleteObject(life, doomed.kind, keyOf(doomed.metadata));
  }),

  'change allowedRoutes': about(3, { from }, (_, it) => ({ from: it.from })),
  'relabel a namespace': about(2, {}, ({ life, cluster }) => {
    const isAdmitted = cluster.store.get('namespaces', 'data')?.metadata.labels?.edge;
    applyAll(life, namespace('data', isAdmitted ? {} : ADMITTED));
  }),
  'give or take a grant': about(
    5,
    { within: oneOf('data', 'default'), only: sometimes(3, oneOf('blue')) },
    ({ life }, it) => {
      const key = `${it.within}/grant`;
      if (it.only ?? !life.cluster.store.get('referencegrants', key)) applyGrant(life, it.within, it.only);
      else deleteObject(life, 'ReferenceGrant', key);
    },
  ),

  'edit backend': about(
    5,
    {
      backend,
      type: oneOf('NodePort', 'NodePort', 'ClusterIP'),
      shape: oneOf<Shape[]>(
        {},
        { targets: 'instance' },
        { targets: 'instance' },
        { targets: 'ip' },
        { ports: 'moved' },
        { targets: 'instance', pool: 'a' },
        { proxyProtocol: true },
        { healthPort: '9100' },
        { backendTls: true },
        { mistake: 'healthcheck-interval' },
      ),
    },
    ({ life }, it) => applyBackend(life, it.backend, it.type, it.shape),
  ),
  'delete backend': about(
    2,
    { backend, seconds: oneOf(undefined, 1, 40) },
    ({ stage, life, cluster }, it) => {
      if (cluster.service(it.backend)) cluster.delete(it.backend);
      if (it.seconds) stage.later(it.seconds * SECOND, () => applyBackend(life, it.backend, 'NodePort', {}));
    },
  ),
  'roll backend': about(4, { backend, gated: oneOf(true, true, false), ownGroup: oneIn(4) }, (scene, it) => {
    const [old] = podsOf(scene.life, it.backend);
    addPod(scene.life, it.backend, { gate: it.gated ? 'berth/target-healthy' : '', ownGroup: it.ownGroup });
    if (old) scene.cluster.terminatePod(keyOf(old.metadata));
    healSoon(scene);
  }),
  'crash backend': about(2, { backend, seconds: oneOf(5, 90) }, (scene, it) =>
    crash(scene, podsOf(scene.life, it.backend), it.seconds),
  ),
};
