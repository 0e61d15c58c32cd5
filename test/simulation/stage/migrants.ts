// Services that began with another controller, and the two controllers, which run from the first such Service on.
import { isEqual, sumBy } from 'es-toolkit';
import type { KubeObject } from '../../../demo/world/cluster.ts';
import { serviceManifest } from '../../../demo/world/fixtures.ts';
import { addGroup } from '../../../demo/world/other-controllers.ts';
import { CloudProvider } from '../../../demo/world/peers/cloud-provider.ts';
import {
  bindingName,
  CONTROLLER_CLASS,
  GATE_PREFIX,
  LoadBalancerController,
} from '../../../demo/world/peers/load-balancer-controller.ts';
import type { Peer } from '../../../demo/world/peers/peer.ts';
import { SECOND } from '../../../shared/core/clock.ts';
import type { Start } from '../../adopt/fixture.ts';
import type { ClusterLife } from './cluster-life.ts';
import { commandsOf, runningCommands } from './commands.ts';
import { addPod } from './machines.ts';
import { addRule } from './neighbours.ts';
import type { Scene } from './scene.ts';
import { handoverOf, isWanted, SHAPE, type Shape } from './shape.ts';
import { type Actor, perStage, type Stage } from './stage.ts';
import { OFFICE } from './starts.ts';

export const MIGRANTS = ['old', 'older'] as const;

export interface Migrant {
  name: string;
  life: ClusterLife;
  start: Start;
  /** The Service as its user has made it, without any handover's changes. Clients keep its first hostname. */
  meant: KubeObject;
  arn: string;
  /** When the latest handover began. */
  handoverAt?: number;
  /** What `meant` was when etcd was last backed up, and how many writes its commands had made. */
  backedUp?: { meant: KubeObject; writes: number };
  /** The ids of what its NLB has had while a command wrote. Empty if no command has. */
  parts: Set<string>;
  /** Whether somebody has switched deletion protection on by hand. */
  isProtected?: boolean;
  /** Whether somebody has changed its resources by hand. */
  isMeddledWith?: boolean;
  /** Whether it was deleted by force while the other controller had some of it, which then stays as it would without berth. */
  isPeersOrphan?: boolean;
}

export const migrantsOf = perStage((): Migrant[] => []);

/** The Service, unless it has been deleted. */
export function serviceOf({ life, name, meant }: Migrant) {
  const service = life.deletedAt ? undefined : life.cluster.service(name);
  return service?.metadata.uid === meant.metadata.uid && !service?.metadata.deletionTimestamp
    ? service
    : undefined;
}

export const migrantNamed = (stage: Stage, life: ClusterLife | undefined, name: string | undefined) =>
  migrantsOf(stage).find((each) => each.life === life && each.name === name);

export const isChangingHands = (stage: Stage, { life, name }: Migrant) =>
  !!handoverOf(life.cluster.service(name)) || runningCommands(stage).some((each) => each.service === name);

export const writesFor = (stage: Stage, { name }: Migrant) =>
  sumBy(commandsOf(stage).all, ({ service, writes }) => (service === name ? writes : 0));

/** Whether the other controller has none of it any more, or not yet again. */
export function isBerthsAlone({ life, name }: Migrant) {
  const service = life.cluster.service(name);
  const record = handoverOf(service);
  return (
    isWanted(service) &&
    (!record || (record.reason === 'Serving' && record.message.includes('"verb":"adopt"')))
  );
}

/** Shows the peer's writes to the observers. It leaves the Services whose controller is meant to be gone. */
function observed<P extends Peer>(stage: Stage, life: ClusterLife, peer: P) {
  const by: Actor = { caller: peer.constructor.name, role: 'peer', life, began: 0, dead: false, kill() {} };
  const { write, enqueue } = peer as any;
  return Object.assign(peer as object, {
    write: (what: string, act: () => unknown) =>
      write.call(peer, what, () => stage.observe({ by, what }, act)),
    enqueue: (key: string, work: () => void, afterMs?: number) =>
      key.includes('/other-') || enqueue.call(peer, key, () => life.deletedAt ?? work(), afterMs),
  }) as unknown as P;
}

const running = new WeakMap<ClusterLife, { provider: CloudProvider; controller: LoadBalancerController }>();

export const peersOf = (life: ClusterLife) => running.get(life);

function startPeers({ stage, life }: Scene) {
  const provider = observed(stage, life, new CloudProvider(life));
  const controller = observed(stage, life, new LoadBalancerController(life));
  controller.electsLeader = true;
  running.set(life, { provider: provider.start(), controller: controller.start() });
  return peersOf(life)!;
}

function manifestFor(
  { cloud, cluster }: Scene,
  name: string,
  { peer, spec = {}, annotations = {}, ownGroup, client }: Start,
) {
  const isOpen = !ownGroup && !JSON.stringify([spec, annotations]).includes(OFFICE);
  const shape = {
    // The controller admits only the VPC to an internal NLB that has no security groups.
    ranges: client ? cloud.vpcs.get(cloud.layout.vpcId)!.cidr : isOpen ? '' : OFFICE,
    targets: (annotations['nlb-target-type'] ?? annotations.type)?.endsWith('ip') ? 'ip' : 'instance',
  } as Shape;
  const given: Record<string, string> = { [SHAPE]: JSON.stringify(shape), ...annotations };
  if (ownGroup) {
    const id = (given['security-groups'] = addGroup({ cloud, cluster }, `front-${name}`, 'Theirs', {}));
    addRule(cloud, id, { protocol: '-1', peer: OFFICE });
  }
  const ports = [{ name: 'tcp-80', port: 80, targetPort: 8080 }];
  return peer === 'provider'
    ? serviceManifest(name, { ports, loadBalancerClass: undefined, ...spec }, { type: 'nlb', ...given })
    : serviceManifest(
        name,
        { ports, loadBalancerClass: CONTROLLER_CLASS, ...spec },
        { scheme: 'internet-facing', ...given },
      );
}

/** Copies to `meant` what a user changes. A type that is set back in the middle of a class change is not meant. */
function followEdits(stage: Stage, migrant: Migrant) {
  const copy = (from: any = {}, to: any = {}, onto: object) => {
    const keys = Object.keys({ ...from, ...to }).filter((key) => !isEqual(from[key], to[key]));
    return JSON.parse(JSON.stringify({ ...onto, ...Object.fromEntries(keys.map((key) => [key, to[key]])) }));
  };
  migrant.life.cluster.store.listeners.add(({ resource, before, object }) => {
    const { meant } = migrant;
    if (stage.writer || resource !== 'services' || object.metadata.uid !== meant.metadata.uid) return;
    if (!before || before.spec.type !== object.spec.type) return;
    const annotations = copy(
      before.metadata.annotations,
      object.metadata.annotations,
      meant.metadata.annotations!,
    );
    migrant.meant = {
      ...meant,
      metadata: { ...meant.metadata, annotations },
      spec: copy(before.spec, object.spec, meant.spec),
    };
  });
}

/** Has another controller serve a Service that has one pod. */
export async function serveByPeer(scene: Scene, name: string, start: Start) {
  const { stage, life, cloud, cluster } = scene;
  const peer = (peersOf(life) ?? startPeers(scene))[start.peer];
  peer.managesGroups = start.groups ?? start.peer === 'controller';
  life.apps.add(name);
  addPod(life, name, { gate: start.gated ? GATE_PREFIX + bindingName(name, 80) : '' });
  cluster.apply(manifestFor(scene, name, start));
  await stage.clock.advance(35 * SECOND);
  const nlb = cloud.loadBalancers.find(({ hostname }) => hostname.toLowerCase() === cluster.hostname(name));
  if (!nlb) {
    if (cluster.service(name)) cluster.delete(name);
    return undefined;
  }
  const migrant: Migrant = {
    name,
    life,
    start,
    meant: cluster.service(name)!,
    arn: nlb.id,
    parts: new Set(),
  };
  migrantsOf(stage).push(migrant);
  followEdits(stage, migrant);
}
