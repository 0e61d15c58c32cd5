import { contains } from '../fake/aws/addresses.ts';
import { interfaceOf, isUp } from '../fake/aws/firewall.ts';
import type { KubeObject } from '../fake/cluster.ts';
import { type Packet, type Trace, trace } from '../fake/trace.ts';
import type { Estate } from './inventory.ts';
import { isWanted, rangesOf } from './shape.ts';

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
  estate: Estate;
  service: KubeObject;
  packet: Packet;
  trace: Trace & { ok: true };
}

/** The paths that work now, of the Services that nobody has touched since `since`. */
export function workingPaths(estates: Estate[], since: number): Path[] {
  return estates.flatMap((estate) => {
    if (estate.deletedAt) return [];
    const untouched = estate.cluster
      .services()
      .filter((each) => isWanted(each) && estate.versionsSince(each.metadata.name, since).length === 1);
    return untouched.flatMap((service) =>
      packetsFor(service).flatMap((packet) => {
        const found = packet.admitted ? trace(estate, service.metadata.name, packet) : undefined;
        return found?.ok ? [{ estate, service, packet, trace: found }] : [];
      }),
    );
  });
}

/** How a path has suffered, if it has. Backends that came or went since `since` are not held against berth. */
export function damageTo({ estate, service, packet, trace: before }: Path, since: number) {
  const { name } = service.metadata;
  const after = trace(estate, name, packet);
  const balancer = estate.cloud.loadBalancers.get(before.loadBalancer);
  const listener = estate.cloud.listeners.find(
    (each) => each.loadBalancerArn === balancer?.id && each.port === packet.port,
  );
  const group = estate.cloud.targetGroups.get(listener?.targetGroupArn);
  const steady = estate.backends(service, group?.targetType ?? 'instance', since);
  const subject = `${name}, ${describePacket(packet)}`;

  if (group?.id === before.targetGroup) {
    const lost = before.targets.filter(
      (id) => steady.includes(id) && !(after.ok && after.targets.includes(id)),
    );
    if (lost.length === 0) return undefined;
    return after.ok
      ? `${subject} no longer reaches ${lost.join(', ')}`
      : `${subject}: ${after.hop}: ${after.why}`;
  }
  const reachable = group ? reachableAmong(estate, service, group.targetType, steady) : before.targets;
  return after.ok || reachable.length === 0 ? undefined : `${subject}: ${after.hop}: ${after.why}`;
}

/** Under the Local policy, only a node with one of the Service's pods passes traffic on. */
export function reachableAmong(
  { cloud, cluster }: Estate,
  service: KubeObject,
  targetType: string,
  backends: string[],
) {
  if (targetType === 'ip') return backends.filter((id) => isUp(cloud, interfaceOf(cloud, id)));
  if (service.spec.externalTrafficPolicy !== 'Local') return backends;
  const hosts = cluster
    .pods()
    .filter(({ metadata }) => metadata.labels?.app === service.metadata.name)
    .map(({ spec }) => cluster.store.get('nodes', spec.nodeName)?.spec.providerID ?? '');
  return backends.filter((id) => hosts.some((host) => host.endsWith(id)));
}
