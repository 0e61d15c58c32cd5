import { contains } from '../../demo/world/aws/addresses.ts';
import { interfaceOf, isUp } from '../../demo/world/aws/firewall.ts';
import { registered } from '../../demo/world/aws/elb-targets.ts';
import type { Target } from '../../demo/world/aws/records.ts';
import type { KubeObject } from '../../demo/world/cluster.ts';
import { type Packet, type Trace, traceService } from '../../demo/world/trace.ts';
import type { ClusterLife } from './cluster-life.ts';
import { isWanted, rangesOf, shapeOf } from './shape.ts';

/** Between them they tell apart every set of source ranges that a Service can ask for. */
const CLIENTS = ['10.1.0.9', '10.2.0.9', '192.168.0.9', '203.0.113.7'];

/** One packet for each port and client, and whether the Service asks for it to arrive. */
export function packetsFor(service: KubeObject) {
  return (service.spec.ports as Packet[]).flatMap(({ port, protocol }) =>
    CLIENTS.map((from) => ({
      port,
      protocol,
      from,
      admitted: rangesOf(service).some((range) => contains(range, from)),
    })),
  );
}

export const describePacket = ({ protocol, port, from }: Packet) => `${protocol} ${port} from ${from}`;

export interface Path {
  life: ClusterLife;
  service: KubeObject;
  packet: Packet;
  trace: Trace & { ok: true };
}

/** After a mistyped selector, the pods that the Service had are the ones that its clients need. */
const traceAsMeant = (life: ClusterLife, service: KubeObject, packet: Packet) =>
  traceService(
    life,
    { ...service, spec: { ...service.spec, selector: { app: service.metadata.name } } },
    packet,
  );

/** The paths that work now, of the Services that nobody has touched since `since`. */
export function workingPaths(lives: ClusterLife[], since: number): Path[] {
  return lives.flatMap((life) => {
    if (life.deletedAt) return [];
    const untouched = life.cluster
      .services()
      .filter((each) => isWanted(each) && life.versionsSince(each.metadata.name, since).length === 1);
    return untouched.flatMap((service) =>
      packetsFor(service).flatMap((packet) => {
        const found = packet.admitted ? traceAsMeant(life, service, packet) : undefined;
        return found?.ok ? [{ life, service, packet, trace: found }] : [];
      }),
    );
  });
}

/** How a path has suffered, if it has. What changed since `since`, or `lagMs` before, is not held against berth. */
export function damageTo({ life, service, packet, trace: before }: Path, since: number, lagMs: number) {
  const { cloud } = life;
  const after = traceAsMeant(life, service, packet);
  const balancer = cloud.loadBalancers.get(before.loadBalancer);
  const subject = `${service.metadata.name}, ${describePacket(packet)}`;
  if (after.ok) {
    if (after.targetGroup !== before.targetGroup) return undefined;
    const group = cloud.targetGroups.get(after.targetGroup)!;
    const steady = life.backends(service, group, since);
    // A pod that changes its port has a gap of its own, and a subnet edit gives up a zone.
    const isDue = ({ id, zone }: Target) =>
      balancer!.mappings.some((each) => each.zone === zone) &&
      !registered(group).some((each) => each.id === id);
    const lost = before.targets.filter((id) => steady.includes(id) && !after.targets.includes(id));
    const due = lost.filter((id) => group.targets.some((each) => each.id === id && isDue(each)));
    return due.length > 0 ? `${subject} no longer reaches ${due.join(', ')}` : undefined;
  }
  const shape = shapeOf(service);
  // A dual-stack NLB's listener changes to UDP or TCP_UDP only if it is deleted and created again.
  if (after.hop === 'listener' && shape.dualStack === 'with source NAT' && shape.ports.endsWith('udp')) {
    return undefined;
  }
  const group = cloud.targetGroups.get(before.targetGroup);
  // Nodes pass on nothing for a selector that matches no pod.
  if (shape.selector && group?.targetType === 'instance') return undefined;
  const steady =
    group && cloud.listeners.find(({ targetGroupArn }) => targetGroupArn === group.id)
      ? life.backends(service, group, since - lagMs)
      : [];
  // Under the Local policy a node answers its check only for its own pods, so those must be steady too.
  const steadyPods = life.backends(service, { targetType: 'ip', ipAddressType: 'ipv4' }, since - lagMs);
  const hosts = life
    .pods(service)
    .filter(({ status }) => steadyPods.includes(status.podIPs[0].ip))
    .map(({ spec }) => life.cluster.store.get('nodes', spec.nodeName)?.spec.providerID ?? '');
  const isLocal = service.spec.externalTrafficPolicy === 'Local' && group?.targetType === 'instance';
  const isSteady = (id: string) =>
    steady.includes(id) && (!isLocal || hosts.some((host) => host.endsWith(id)));
  const isBerthsDoing = life.disturbedAt < since - lagMs || before.targets.some(isSteady);
  return isBerthsDoing ? `${subject}: ${after.hop}: ${after.why}` : undefined;
}

/** Under the Local policy, only a node with one of the Service's pods passes traffic on. */
export function reachableAmong(
  { cloud, cluster }: ClusterLife,
  service: KubeObject,
  targetType: string,
  backends: string[],
) {
  if (targetType === 'ip') return backends.filter((id) => isUp(cloud, interfaceOf(cloud, id)));
  if (service.spec.externalTrafficPolicy !== 'Local') return backends;
  const hosts = cluster
    .pods()
    .filter(({ metadata }) => metadata.labels?.app === service.spec.selector.app)
    .map(({ spec }) => cluster.store.get('nodes', spec.nodeName)?.spec.providerID ?? '');
  return backends.filter((id) => hosts.some((host) => host.endsWith(id)));
}
