// Nothing is opened to a client that the user has not admitted.
import { contains } from '../../../demo/world/aws/addresses.ts';
import type { KubeObject } from '../../../demo/world/cluster.ts';
import { rangesOf } from '../stage/shape.ts';
import type { Stage, Write } from '../stage/stage.ts';
import { type Change, clusterOf, judgesOfChanges, only, serviceNameOf } from './changes.ts';
import type { Invariant } from './invariant.ts';
import { describePacket, liveServices, packetsFor, traceAsMeant } from './packets.ts';

const OPENED = 'no source range is wider than was asked for';

const admits = (versions: (KubeObject | undefined)[], source: string) =>
  versions.some((service) => service && rangesOf(service).some((range) => contains(range, source)));

function judgeRules({ stage, by, before, after, fail }: Change) {
  const [owner, name] = [clusterOf(stage, after), after && serviceNameOf(after)];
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

export const nothingOpens: Invariant = {
  watch(stage) {
    judgesOfChanges(stage).push(judgeRules);
    stage.observers.push((write) =>
      write.call || write.by.role === 'peer' ? () => judgeStrangers(stage, write) : undefined,
    );
  },
};
