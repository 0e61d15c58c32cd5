// Once the faults have stopped, each port of a Gateway gives each backend its share, or says why it cannot.
import { sumBy } from 'es-toolkit';
import { registered } from '../../../demo/world/aws/elb-targets.ts';
import type { LoadBalancer, TargetGroup } from '../../../demo/world/aws/records.ts';
import type { KubeObject } from '../../../demo/world/cluster.ts';
import { holds } from '../../../demo/world/kube/endpoints.ts';
import { keyOf } from '../../../demo/world/kube/store.ts';
import type { ClusterLife } from '../stage/cluster-life.ts';
import { routesIn } from '../stage/gateways.ts';
import { backendOf, listenersOf, nlbOf, ownerNameOf, resourcesOf } from '../stage/resources.ts';
import { backendPort, type Port, routingOf, type Share } from '../stage/routing.ts';
import { annotation, conditionOf, isWanted, nameOf, shapeOf } from '../stage/shape.ts';
import type { Invariant } from './invariant.ts';
import { describePacket, packetsAt, reachableAmong, traceShares } from './packets.ts';
import { isRefused } from './refusals.ts';
import { groupsBehind, inZones, keptProblems, refusedProblems, same } from './served.ts';

/** The targets that a valid backend's share should reach. The NLB follows pods into any zone, unless its subnets are named. */
function dueFor(life: ClusterLife, nlb: LoadBalancer, { backend, targetType = '' }: Share) {
  const service = life.cluster.service(backend)!;
  const { ports, healthPort } = shapeOf(service);
  const reachable = reachableAmong(life, service, targetType, life.backends(service, { targetType }));
  if (targetType === 'ip' && ports === 'dead' && !healthPort) return [];
  const followsPods = targetType === 'ip' && !annotation(life.owner(ownerNameOf(nlb)!)!, 'subnets');
  return followsPods ? reachable : inZones(life, reachable, nlb.mappings);
}

const weighted = ({ shares }: Port) => shares.filter(({ percent, targetType }) => percent > 0 && targetType);

/** Whether nothing keeps the port from serving as its route asks. */
export const canServe = (life: ClusterLife, nlb: LoadBalancer | undefined, port: Port) =>
  !!nlb && port.state === 'open' && weighted(port).every((each) => dueFor(life, nlb, each).length > 0);

export const listenerCondition = (gateway: KubeObject, listener: string) =>
  conditionOf({ status: gateway.status?.listeners?.find(({ name }: any) => name === listener) });

/** A gate waits for every NLB that has the pod as a target. */
function isInEveryNlb(life: ClusterLife, { status: { podIP } }: KubeObject) {
  const fronts = life.cloud.loadBalancers
    .all()
    .filter((nlb) =>
      groupsBehind(life, nlb).some((group) => registered(group).some(({ id }) => id === podIP)),
    );
  return fronts.every(({ mappings }) => inZones(life, [podIP], mappings).length > 0);
}

function* portProblems(life: ClusterLife, gateway: KubeObject, nlb: LoadBalancer, port: Port) {
  for (const packet of packetsAt(gateway, port)) {
    const [found, subject] = [traceShares(life, nlb.hostname, packet), describePacket(packet)];
    if (!packet.admitted) {
      if (found.ok) yield `${subject} is let in`;
      continue;
    }
    if (!found.ok) return yield `${subject}: ${found.hop}: ${found.why}`;
    for (const share of weighted(port)) {
      const legs = found.legs.filter(({ backend }) => backend === share.backend);
      const percent = sumBy(legs, (each) => each.percent);
      if (Math.abs(percent - share.percent) > 0.5) {
        return yield `${subject} gives ${share.backend} ${percent}%`;
      }
      for (const { trace, group } of legs) {
        const due = dueFor(life, nlb, share);
        if (!trace.ok) return yield `${subject} to ${share.backend}: ${trace.hop}: ${trace.why}`;
        if (!same(trace.targets, due)) {
          return yield `${subject} reaches ${trace.targets.join()}, not ${due.join()}`;
        }
        if (group.targetType !== share.targetType) {
          return yield `${group.name} has ${group.targetType} targets`;
        }
      }
    }
    const stray = found.legs.find(
      ({ backend }) => backend && !weighted(port).some((each) => each.backend === backend),
    );
    if (stray) return yield `${subject} still goes to ${stray.backend}`;
  }
  const { protocol } = listenersOf(life.cloud, nlb.id).find((each) => each.port === port.port) ?? {};
  const asked = port.listeners
    .map((each) => each.split('-')[0]!.toUpperCase())
    .toSorted()
    .join('_');
  if (protocol !== asked) yield `listens for ${protocol} on ${port.port}, not for ${asked}`;
  for (const { backend } of weighted(port).filter(({ targetType }) => targetType === 'ip')) {
    const gated = life
      .pods(life.cluster.service(backend)!)
      .find((pod) => !holds(pod, 'Ready') && isInEveryNlb(life, pod));
    if (gated) yield `the gate of ${gated.metadata.name} is closed`;
  }
}

/** Whether a share of the port's connections is lost on the way to a Service that has pods. */
function losesShare(life: ClusterLife, gateway: KubeObject, nlb: LoadBalancer, port: Port) {
  const found = traceShares(
    life,
    nlb.hostname,
    packetsAt(gateway, port).find(({ admitted }) => admitted)!,
  );
  const hasPods = (backend: string) =>
    life.cluster.service(backend) && life.pods(life.cluster.service(backend)!).length > 0;
  return (
    !found.ok ||
    found.legs.some(
      ({ backend, trace }) => !trace.ok && hasPods(backend) && !trace.why.endsWith(':10256 does not answer'),
    )
  );
}

/** While the NLB is not in the named subnets: those of them whose zones it need not leave on the way. */
function subnetsAhead({ cloud }: ClusterLife, gateway: KubeObject, nlb: LoadBalancer) {
  const named = annotation(gateway, 'subnets')?.split(',') ?? [];
  const subnets = named.map((name) => cloud.subnets.find(({ tags }) => tags.Name === name)!);
  const isThere = same(
    subnets.map(({ id }) => id),
    nlb.mappings.map(({ subnetId }) => subnetId),
  );
  const stays = subnets.filter(
    ({ id, zone }) => !nlb.mappings.some((each) => each.zone === zone && each.subnetId !== id),
  );
  return named.length > 0 && !isThere ? stays : undefined;
}

/** Whether a backend would be out of reach during a change of subnets, which therefore waits. */
function needsZone(life: ClusterLife, gateway: KubeObject, nlb: LoadBalancer, ports: Port[]) {
  const stays = subnetsAhead(life, gateway, nlb);
  const backends = ports.flatMap(({ shares }) => shares.filter(({ targetType }) => targetType));
  return !!stays && backends.some((each) => inZones(life, dueFor(life, nlb, each), stays).length === 0);
}

function* statusProblems(life: ClusterLife, gateway: KubeObject, nlb: LoadBalancer) {
  const { ports, attached } = routingOf(life, gateway);
  function* disagreement(subject: string, condition: any, port: Port | undefined) {
    const [isTrue, serves] = [condition?.status === 'True', !!port && canServe(life, nlb, port)];
    const isDark = !port || port.state === 'closed' || losesShare(life, gateway, nlb, port);
    if (isTrue ? isDark : serves) yield `${subject} says ${condition?.reason}: ${condition?.message}`;
  }
  for (const { name } of gateway.spec.listeners) {
    const port = ports.find(({ listeners }) => listeners.includes(name));
    yield* disagreement(name, listenerCondition(gateway, name), port);
  }
  for (const { metadata, spec, status } of routesIn(life)) {
    const [key, [parent]] = [keyOf(metadata), spec.parentRefs];
    if (parent.name !== gateway.metadata.name) continue;
    const [entry, ...others] = status?.parents ?? [];
    if (others.length > 0) yield `${key} has several entries in its status`;
    const accepted = conditionOf({ status: entry }, 'Accepted');
    if (accepted?.status !== (attached.includes(key) ? 'True' : 'False')) {
      yield `${key} says ${JSON.stringify(accepted)}`;
    }
    if (accepted?.observedGeneration !== metadata.generation) yield `${key} has an old status`;
    const port = ports.find(({ routes }) => routes.includes(key));
    if (parent.port) yield* disagreement(key, conditionOf({ status: entry }), port);
    const isResolved = conditionOf({ status: entry }, 'ResolvedRefs')?.status === 'True';
    if (port && isResolved !== port.shares.every(({ targetType }) => targetType)) {
      yield `${key} has the wrong ResolvedRefs`;
    }
  }
  const condition = conditionOf(gateway);
  const open = ports.filter(({ state }) => state !== 'closed');
  const isWrong =
    condition?.status === 'True'
      ? open.some((each) => each.state === 'open' && losesShare(life, gateway, nlb, each))
      : open.every((each) => canServe(life, nlb, each)) && !needsZone(life, gateway, nlb, open);
  if (isWrong) yield `says ${condition?.reason}: ${condition?.message}`;
  if (condition?.status === 'True' && subnetsAhead(life, gateway, nlb)) yield 'is in the wrong subnets';
}

function* problemsOf(life: ClusterLife, gateway: KubeObject) {
  const { isAccepted, ports } = routingOf(life, gateway);
  const serviceBehind = (group: TargetGroup) => {
    const { port, backend } = backendOf(group);
    const service = life.cluster.service(backend);
    const isPermitted = ports.find((each) => each.port === port)?.permitted.includes(backend);
    return isPermitted && backendPort(service, group.protocol === 'UDP' ? 'UDP' : 'TCP')
      ? service
      : undefined;
  };
  const accepted = conditionOf(gateway, 'Accepted');
  if (accepted?.status !== (isAccepted ? 'True' : 'False')) yield `says ${JSON.stringify(accepted)}`;
  if (!isAccepted || isRefused(life, gateway)) return yield* refusedProblems(life, gateway, serviceBehind);

  const nlb = nlbOf(life, nameOf(gateway));
  if (!nlb) return yield `has no address, and says ${JSON.stringify(conditionOf(gateway))}`;
  if (conditionOf(gateway, 'Programmed')?.status !== 'True') yield 'is not Programmed';
  for (const port of ports.filter((each) => canServe(life, nlb, each))) {
    yield* portProblems(life, gateway, nlb, port);
  }
  yield* keptProblems(life, gateway, serviceBehind);
  yield* statusProblems(life, gateway, nlb);

  const own = resourcesOf(life, nameOf(gateway));
  const open = ports.filter(({ state }) => state !== 'closed');
  const mayWarmUp = open.some((each) => !canServe(life, nlb, each));
  for (const { port } of own.listeners) {
    if (!open.some((each) => each.port === port) && !(port > 60_000 && mayWarmUp)) {
      yield `still listens on ${port}`;
    }
  }
  for (const { from } of own.securityGroups.flatMap(({ ingress }) => ingress)) {
    if (!open.some(({ port }) => port === from) && !mayWarmUp) yield `port ${from} is open`;
  }
}

export const shares: Invariant = {
  unserved: ({ lives }) =>
    lives.flatMap((life) =>
      (life.deletedAt ? [] : life.gateways().filter(isWanted)).flatMap((gateway) =>
        [...problemsOf(life, gateway)].map((problem) => `${nameOf(gateway)}: ${problem}`),
      ),
    ),
};
