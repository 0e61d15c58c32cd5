// Promises with a time limit hold only while no fault delays berth. So they are tried on whatever a history has left.

import { uniq, uniqBy } from 'es-toolkit';
import { launchPod } from '../../../demo/world/fixtures.ts';
import { holds, selects } from '../../../demo/world/kube/endpoints.ts';
import type { KubeObject } from '../../../demo/world/cluster.ts';
import { traceService } from '../../../demo/world/trace.ts';
import { SECOND } from '../../../shared/core/clock.ts';
import type { ClusterLife } from '../stage/cluster-life.ts';
import { POD_PORTS } from '../stage/shape.ts';
import type { Stage } from '../stage/stage.ts';
import type { Invariant } from './invariant.ts';
import { packetsFor } from './packets.ts';

const TRUE = 'the condition agrees with the packet trace in time';
const LIT = 'a port that has had a running pod throughout never goes dark';
const PRE_STOP_MS = 120 * SECOND;

interface Subject {
  life: ClusterLife;
  name: string;
}

/** One trace for each port. The trace ends at a node, so this also asks for a pod behind it. */
function tracesOf({ life, name }: Subject) {
  const service = life.cluster.service(name)!;
  const hasPod = life.cluster.pods().some((pod) => selects(service, pod) && holds(pod, 'ContainersReady'));
  const packets = uniqBy(
    packetsFor(service).filter(({ admitted }) => admitted),
    ({ port, protocol }) => `${protocol} ${port}`,
  );
  return packets.map((packet) => ({ packet, ok: hasPod && traceService(life, service, packet).ok }));
}

const isReached = (subject: Subject) => tracesOf(subject).every(({ ok }) => ok);
const isTrue = ({ life, name }: Subject) => life.cluster.condition(name)?.status === 'True';

function servedNow({ lives }: Stage): Subject[] {
  const all = lives.flatMap((life) =>
    life.deletedAt ? [] : life.cluster.services().map(({ metadata }) => ({ life, name: metadata.name })),
  );
  return all.filter((each) => isTrue(each) && tracesOf(each).length > 0 && isReached(each));
}

async function expectAgreement(stage: Stage, subjects: Subject[], seconds: number, after: string) {
  const differing = () => subjects.filter((each) => isTrue(each) !== isReached(each));
  await stage.clock.advance(seconds * SECOND);
  for (const { life, name } of differing()) {
    stage.violate(TRUE, `${seconds} s after ${after}, ${name} says ${life.cluster.condition(name).message}`);
  }
}

/** With a smaller share of the rate limit, berth may take that much longer. */
const allowing = ({ history }: Stage, seconds: number) => (seconds * 85) / history.settings.rateLimitPercent;

async function crashPods(stage: Stage) {
  const subjects = servedNow(stage);
  const setReady = (ready: boolean) => {
    for (const { cluster } of uniq(subjects.map(({ life }) => life))) {
      for (const { metadata } of cluster.pods()) cluster.setContainersReady(metadata.name, ready);
    }
  };
  setReady(false);
  await expectAgreement(stage, subjects, allowing(stage, 15), 'every pod has crashed');
  setReady(true);
  // Pods are registered again, and their first checks take 10 s.
  await expectAgreement(stage, subjects, allowing(stage, 30), 'the pods have recovered');
}

async function failChecks(stage: Stage) {
  const { cloud } = stage;
  // An NLB sends to all its targets when they all fail, and a UDP port may have no better check.
  const subjects = servedNow(stage).filter((each) =>
    tracesOf(each).some(({ packet }) => packet.protocol === 'TCP'),
  );
  const ids = cloud.targetGroups.all().flatMap(({ id }) => cloud.targetsOf(id));
  const disturb = () => stage.lives.forEach((life) => life.disturb(ids));
  for (const id of ids) cloud.health.set(id, 'unhealthy');
  disturb();
  await expectAgreement(stage, subjects, allowing(stage, 65), 'every check has begun to fail');
  cloud.health.clear();
  disturb();
  await expectAgreement(stage, subjects, allowing(stage, 65), 'the checks have recovered');
}

/** As a Deployment does it. The successor runs on the same node, so that it is as good a backend as the old pod. */
async function replace({ clock }: Stage, life: ClusterLife, { metadata, spec }: KubeObject) {
  const { cluster } = life;
  const name = `${metadata.name}-next`;
  const gates = spec.readinessGates?.map(({ conditionType }: any) => conditionType);
  launchPod(life, {
    name,
    labels: metadata.labels!,
    ports: POD_PORTS,
    family: 'both',
    nodeName: spec.nodeName,
    gates,
  });
  for (let waited = 0; !holds(cluster.pod(name)!, 'Ready'); waited++) {
    if (waited === 20) return;
    await clock.sleep(2 * SECOND);
  }
  cluster.terminatePod(metadata.name);
  clock.after(PRE_STOP_MS, () => cluster.removePod(metadata.name));
}

async function rollEverything(stage: Stage) {
  // A full target group has no room for a successor.
  if (stage.history.fullGroups) return;
  const subjects = servedNow(stage);
  for (const life of uniq(subjects.map((each) => each.life))) {
    for (const pod of life.cluster.pods()) void replace(stage, life, pod);
  }
  for (let ms = 0; ms < PRE_STOP_MS + 45 * SECOND && !stage.violation; ms += 3 * SECOND) {
    await stage.clock.advance(3 * SECOND);
    for (const { name } of subjects.filter((each) => !isReached(each))) {
      stage.violate(LIT, `${name}, ${ms / SECOND} s into a storm`);
    }
  }
}

const TRIALS = [crashPods, failChecks, rollEverything];

/** Half of the histories have one trial. */
export const trials: Invariant = {
  async trial(stage) {
    const trial = TRIALS[stage.history.dice % (2 * TRIALS.length)];
    if (!trial || servedNow(stage).length === 0) return;
    stage.count(`trial ${trial.name}`);
    await trial(stage);
  },
};
