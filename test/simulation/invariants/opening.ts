// Nothing is opened to a client that the user has not admitted, and no Gateway leads where it has no permission to.
import { sumBy } from 'es-toolkit';
import { contains } from '../../../demo/world/aws/addresses.ts';
import type { Listener } from '../../../demo/world/aws/records.ts';
import type { KubeObject } from '../../../demo/world/cluster.ts';
import type { ClusterLife } from '../stage/cluster-life.ts';
import { isMoving } from '../stage/moves.ts';
import { backendOf, ownerNameOf, resourcesOf } from '../stage/resources.ts';
import { type Routing, routingOf, routingsOf } from '../stage/routing.ts';
import { GATEWAYS, isGateway, rangesOf } from '../stage/shape.ts';
import type { Stage, Write } from '../stage/stage.ts';
import { type Change, clusterOf, judgesOfChanges, only } from './changes.ts';
import type { Invariant } from './invariant.ts';
import { describePacket, liveServices, openPaths, packetsFor, traceAsMeant } from './packets.ts';

const OPENED = 'no source range is wider than was asked for';

export const FORBIDDEN = 'a Gateway reaches only what it is permitted to';
const SPREAD = 'no backend gets more than its share';

const admits = (versions: (KubeObject | undefined)[], source: string) =>
  versions.some((service) => service && rangesOf(service).some((range) => contains(range, source)));

function judgeRules({ stage, by, before, after, fail }: Change) {
  const [owner, name] = [clusterOf(stage, after), after && ownerNameOf(after)];
  if (!after || !owner || !name) return;
  for (const { peer } of only(after.ingress, before?.ingress)) {
    if (!admits(owner.versionsSince(name, by.began), peer)) fail(OPENED, `admits ${peer}`);
  }
}

/** This also covers the other controllers' writes, and the NLBs whose ranges are in the nodes' group. */
function judgeStrangers(stage: Stage, write: Write) {
  for (const { life, service } of liveServices(stage)) {
    const { name } = service.metadata;
    for (const packet of packetsFor(service)) {
      if (packet.admitted || admits(life.versionsSince(name, 0), packet.from)) continue;
      if (traceAsMeant(life, service, packet).ok) {
        stage.blame(write, OPENED, `${name} lets in ${describePacket(packet)}`);
      }
    }
  }
}

/** The user's own security group also opens a temporary listener, which stands in for some port. */
const permits = ({ ports }: Routing, path: { port: number; backend: string }) =>
  ports.some(
    ({ port, permitted }) => (port === path.port || path.port > 60_000) && permitted.includes(path.backend),
  );

function judgeNewPaths(stage: Stage, write: Write) {
  const { life, began } = write.by;
  if (!life || !write.call || stage.isLate) return undefined;
  const paths = () =>
    GATEWAYS.filter((name) => !isMoving(stage, life, name)).flatMap((name) =>
      openPaths(life, name).map((each) => ({ name, ...each })),
    );
  const before = paths();
  return () => {
    for (const { name, port, backend, clients } of paths()) {
      const stranger = clients.find((each) => !admits(life.versionsSince(name, 0), each));
      if (stranger) stage.blame(write, OPENED, `${name} lets in ${stranger} on port ${port}`);
      if (before.some((each) => each.name === name && each.port === port && each.backend === backend)) {
        continue;
      }
      if (!routingsOf(stage)(life, name, began).some((each) => permits(each, { port, backend }))) {
        stage.blame(write, FORBIDDEN, `${name} opens port ${port} to ${backend}`);
      }
    }
  };
}

/** So the share of an invalid backend is not spread over the others. */
function judgeWeights({ stage, by, before, after, fail }: Change) {
  const [life, name = '', { port, forward }] = [
    clusterOf(stage, after),
    after && ownerNameOf(after),
    (after ?? {}) as Listener,
  ];
  if (!life || !isGateway(name) || !forward || port > 60_000 || isMoving(stage, life, name)) return;
  const backendIn = (arn: string) => backendOf(stage.cloud.targetGroups.get(arn)!).backend;
  const percentOf = (backend: string, all: Listener['forward'] = []) =>
    (100 * sumBy(all, ({ arn, weight }) => (backendIn(arn) === backend ? weight : 0))) /
    (sumBy(all, ({ weight }) => weight) || 1);
  const asked = routingsOf(stage)(life, name, by.began).flatMap(
    ({ ports }) => ports.find((each) => each.port === port)?.shares ?? [],
  );
  for (const backend of forward.map(({ arn }) => backendIn(arn)).filter(Boolean)) {
    const most = Math.max(
      percentOf(backend, (before as Listener | undefined)?.forward),
      ...asked.map((each) => (each.backend === backend ? each.percent : 0)),
    );
    if (percentOf(backend, forward) > most + 0.5) {
      fail(SPREAD, `gives ${backend} ${percentOf(backend, forward)}%`);
    }
  }
}

/** `berth release` leaves traffic flowing. */
export function forbiddenPaths(life: ClusterLife) {
  const isReleased = (name: string) =>
    resourcesOf(life, name).balancers.some(({ tags }) => tags['berth/retained']?.startsWith('released'));
  return GATEWAYS.filter((name) => !life.deletedAt && !isReleased(name)).flatMap((name) =>
    openPaths(life, name)
      .filter((each) => !permits(routingOf(life, life.owner(name)), each))
      .map(({ port, backend }) => `${name}: port ${port} still leads to ${backend}`),
  );
}

export const nothingOpens: Invariant = {
  unserved: ({ lives }) => lives.flatMap(forbiddenPaths),
  watch(stage) {
    routingsOf(stage);
    judgesOfChanges(stage).push(judgeRules, judgeWeights);
    stage.observers.push((write) => judgeNewPaths(stage, write));
    stage.observers.push((write) =>
      write.call || write.by.role === 'peer' ? () => judgeStrangers(stage, write) : undefined,
    );
  },
};
