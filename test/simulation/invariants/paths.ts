// No write breaks a path that worked and is still wanted.
import { isEqual, sumBy } from 'es-toolkit';
import { userOf } from '../../../demo/world/aws/elb-lookup.ts';
import { registered } from '../../../demo/world/aws/elb-targets.ts';
import type { Target } from '../../../demo/world/aws/records.ts';
import type { KubeObject } from '../../../demo/world/cluster.ts';
import type { Packet, Trace } from '../../../demo/world/trace.ts';
import { MINUTE } from '../../../shared/core/clock.ts';
import type { ClusterLife } from '../stage/cluster-life.ts';
import { commandsOf } from '../stage/commands.ts';
import { isChangingHands } from '../stage/migrants.ts';
import { isMoving } from '../stage/moves.ts';
import { groupsOf, nlbOf, poolOf } from '../stage/resources.ts';
import { routingsOf } from '../stage/routing.ts';
import { addressOf, isWanted, nameOf, shapeOf, wantsNlb } from '../stage/shape.ts';
import { type Actor, perStage, type Stage, type Write } from '../stage/stage.ts';
import { judgesOfChanges } from './changes.ts';
import type { Invariant } from './invariant.ts';
import { describePacket, liveServices, packetsAt, packetsFor, traceAsMeant, traceShares } from './packets.ts';
import { isRefused } from './refusals.ts';

export const CUT = 'no write breaks a path that worked and is still wanted';

interface Path {
  life: ClusterLife;
  /** Whose NLB it leads through. */
  owner: string;
  /** Where it ends. */
  service: KubeObject;
  packet: Packet;
  /** What changed after this is not held against the writer. */
  since: number;
  trace: Trace & { ok: true };
  retrace: (service: KubeObject) => Trace;
}

/**
 * A handover reads everything again in each round. Another controller may carry an edit out with a gap, so it answers
 * only for a Service that nobody has edited since before its handover.
 */
function horizonOf({ clock }: Stage, { role, began }: Actor, handoverAt?: number) {
  if (role === 'peer') return (handoverAt ?? -Infinity) - MINUTE;
  return role === 'handover' ? Math.max(began, clock.now() - MINUTE) : began;
}

/** The paths that work now, of the Services that no user has touched since the writer looked. */
function pathsOfServices(stage: Stage, by: Actor): Path[] {
  return liveServices(stage).flatMap(({ life, service, migrant }) => {
    // AWS Load Balancer Controller merges its Services' rules into one range, and revokes before it grants.
    const sharesRange = by.role === 'peer' && migrant?.start.peer === 'controller' && life.apps.has('older');
    if (sharesRange && (!isWanted(service) || isChangingHands(stage, migrant))) return [];
    const since = horizonOf(stage, by, migrant?.handoverAt);
    if (life.editedAt(service.metadata.name) >= since) return [];
    return packetsFor(service).flatMap((packet) => {
      const found = packet.admitted ? traceAsMeant(life, service, packet) : undefined;
      const retrace = (now: KubeObject) => traceAsMeant(life, now, packet);
      return found?.ok
        ? [{ life, owner: nameOf(service), service, packet, since, trace: found, retrace }]
        : [];
    });
  });
}

/** When each NLB last passed to another installation. The first may still be closing its ports, as the new class asks. */
export const reclassedAt = perStage(() => new Map<string, number>());

/**
 * The same for a Gateway, port by port, so that an edit of one route excuses nothing on another. A backend may give up
 * its connections, but only to one that answers, or as the share of an invalid backend.
 */
function pathsOfGateway(stage: Stage, life: ClusterLife, gateway: KubeObject, since: number): Path[] {
  const [owner, address = ''] = [nameOf(gateway), addressOf(gateway)];
  if (isMoving(stage, life, owner)) return [];
  const [first, ...later] = routingsOf(stage)(life, owner, since);
  const versions = life.versionsSince(owner, since);
  const settingsOf = (each?: KubeObject) => [
    each?.metadata.uid,
    each?.metadata.annotations,
    each?.spec.gatewayClassName,
  ];
  if (!versions.every((each) => isEqual(settingsOf(each), settingsOf(gateway)))) return [];
  const nlb = nlbOf(life, owner);
  if (!nlb || !wantsNlb(gateway, nlb) || reclassedAt(stage).get(nlb.id)! >= since - stage.lagMs) return [];
  const isEdited = (backend: string) => life.versionsSince(backend, since).length > 1;

  return first!.ports.flatMap((port) => {
    const isSteady = later.every(({ ports }) => ports.some((each) => isEqual(each, port)));
    if (port.state === 'closed' || !isSteady || port.shares.some(({ backend }) => isEdited(backend))) {
      return [];
    }
    const invalid = sumBy(port.shares, ({ percent, targetType }) => (targetType ? 0 : percent));
    return packetsAt(gateway, port).flatMap((packet) => {
      const before = packet.admitted ? traceShares(life, address, packet) : undefined;
      const working = (before?.ok ? before.legs : []).flatMap(({ backend, trace, percent }) =>
        trace.ok && port.permitted.includes(backend) && !isEdited(backend) ? { backend, trace, percent } : [],
      );
      return working.map(({ backend, trace }) => {
        const retrace = () => {
          const after = traceShares(life, address, packet);
          if (!after.ok) return after;
          const own = after.legs.find(({ group }) => group.id === trace.targetGroup)?.trace ?? trace;
          const lost =
            sumBy(working, (each) => each.percent) -
            sumBy(after.legs, (each) => (each.trace.ok ? each.percent : 0));
          const heir = after.legs.find(
            (each) => !each.trace.ok && !working.some((one) => one.trace.targetGroup === each.group.id),
          );
          const hasYielded = !after.legs.some(
            (each) =>
              each.group.id === trace.targetGroup &&
              each.percent >= working.find((one) => one.trace === trace)!.percent,
          );
          return hasYielded && heir && lost > invalid + 0.5 ? heir.trace : own;
        };
        return { life, owner, service: life.cluster.service(backend)!, packet, since, trace, retrace };
      });
    });
  });
}

const workingPaths = (stage: Stage, by: Actor) => [
  ...pathsOfServices(stage, by),
  ...stage.lives.flatMap((life) =>
    (life.deletedAt ? [] : life.gateways()).flatMap((each) =>
      pathsOfGateway(stage, life, each, horizonOf(stage, by)),
    ),
  ),
];

const exceedsQuota = (life: ClusterLife, service: KubeObject) =>
  life.backends(service, { targetType: 'ip' }).length > life.cloud.quotas.targetsPerZone;

/** How a path has suffered, if it has. What changed since `since`, or `lagMs` before, is not held against berth. */
function damageTo({ life, owner, service: was, packet, since, trace: before, retrace }: Path, lagMs: number) {
  const service = { ...was, spec: (life.cluster.service(nameOf(was)) ?? was).spec };
  const { cloud } = life;
  const after = retrace(service);
  const balancer = cloud.loadBalancers.get(before.loadBalancer);
  const subject = `${owner},  ${describePacket(packet)}`;
  if (after.ok) {
    if (after.targetGroup !== before.targetGroup) return undefined;
    // At a quota, a port gives up targets so that another port or zone has some.
    if (exceedsQuota(life, service)) return undefined;
    const group = cloud.targetGroups.get(after.targetGroup)!;
    // A refused edit leaves the nodes that the last valid one chose.
    const pool = isRefused(life, service) ? poolOf(group) : undefined;
    const steady = life.backends(service, group, since, pool);
    // A pod that changes its port has a gap of its own, and a subnet edit gives up a zone.
    const isDue = ({ id, zone }: Target) =>
      balancer!.mappings.some((each) => each.zone === zone) &&
      !registered(group).some((each) => each.id === id);
    const lost = before.targets.filter((id) => steady.includes(id) && !after.targets.includes(id));
    const due = lost.filter((id) => group.targets.some((each) => each.id === id && isDue(each)));
    return due.length > 0 ? `${subject} no longer reaches ${due.join(', ')}` : undefined;
  }
  // Without kube-proxy every node fails that check alike, and the NLB then sends to them all.
  if (after.why.endsWith(':10256 does not answer')) return undefined;
  // The writer may rely on a rule that was there when it looked.
  if (after.hop === 'target firewall' && life.ruleRevokedAt >= since - lagMs) return undefined;
  const shape = shapeOf(service);
  // A dual-stack NLB's listener changes to UDP or TCP_UDP only if it is deleted and created again.
  if (after.hop === 'listener' && shape.dualStack === 'with source NAT' && shape.ports?.endsWith('udp')) {
    return undefined;
  }
  const group = cloud.targetGroups.get(before.targetGroup);
  // Targets that were registered after the writer looked did not work then, so it had no reason to wait for them.
  const areNew = group?.targets.every(
    ({ id, registeredAt }) => !before.targets.includes(id) || registeredAt >= since,
  );
  if (areNew && after.why.endsWith("has no target in the load balancer's zones")) return undefined;
  // Nodes pass on nothing for a selector that matches no pod.
  if (shape.selector && group?.targetType === 'instance') return undefined;
  const steady =
    group && cloud.listeners.find((each) => groupsOf(each).includes(group.id))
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

const idOf = ({ life, owner, service, packet }: Path) =>
  `${life.uid} ${owner} ${service.metadata.name} ${describePacket(packet)}`;

function judgePaths(stage: Stage) {
  // A command that deletes goes by the traffic that there was when it began.
  const workedAtStart = new Map<Actor, string[]>();
  commandsOf(stage).onStart.push((command) => {
    if (command.role === 'clean-up') workedAtStart.set(command, workingPaths(stage, command).map(idOf));
    return undefined;
  });
  judgesOfChanges(stage).push(({ before, after }) => {
    if (before && after && before.tags['berth/class'] !== after.tags['berth/class']) {
      reclassedAt(stage).set(after.id, stage.clock.now());
    }
  });
  let checkChangedLateAt = -Infinity;
  stage.observers.push((write) => {
    const { by, call } = write;
    if (stage.isLate && call?.action === 'ModifyTargetGroup') checkChangedLateAt = stage.clock.now();
    if (stage.isLate || (by.role === 'stack' && !call)) return undefined;
    // A class change relies on the health check that its round has read.
    if (by.role === 'handover' && !call && checkChangedLateAt >= horizonOf(stage, by)) return undefined;
    const paths = workingPaths(stage, by).filter(
      (path) => workedAtStart.get(by)?.includes(idOf(path)) ?? true,
    );
    return () => {
      for (const path of paths) {
        const damage = damageTo(path, stage.lagMs);
        if (damage) stage.blame(write, CUT, damage);
      }
    };
  });
}

/** Draining targets count here, since a write to another of the NLB's groups may just have made room. */
function isBehindFullNlb({ cloud }: Stage, arn: string) {
  const front = userOf(cloud, arn);
  const groups = cloud.targetGroups.all().filter(({ id }) => front && userOf(cloud, id) === front);
  return groups.flatMap(({ targets }) => targets).length >= cloud.quotas.targetsPerZone;
}

function judgeOrder(stage: Stage) {
  const deregistered = new Set<string>();
  stage.observers.push((write: Write) => {
    const { by, call } = write;
    const id = `${by.caller} ${by.began} ${call?.input.TargetGroupArn}`;
    if (stage.isLate) return undefined;
    // At a quota, only the targets that leave make room.
    const makesRoom = () => isBehindFullNlb(stage, call?.input.TargetGroupArn);
    if (call?.action === 'DeregisterTargets' && !makesRoom()) deregistered.add(id);
    if (call?.action === 'RegisterTargets' && deregistered.has(id)) {
      stage.blame(write, 'targets are registered before others are deregistered', call.input.TargetGroupArn);
    }
    return undefined;
  });
}

export const nothingIsCut: Invariant = { watch: (stage) => (judgePaths(stage), judgeOrder(stage)) };
