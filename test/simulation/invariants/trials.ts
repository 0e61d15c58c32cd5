// Promises with a time limit hold only while no fault delays berth. So they are tried on whatever a history has left.

import { uniq, uniqBy } from 'es-toolkit';
import { launchPod } from '../../../demo/world/fixtures.ts';
import { applyAll, deleteObject } from '../../../demo/world/gateways.ts';
import { holds, selects } from '../../../demo/world/kube/endpoints.ts';
import { keyOf } from '../../../demo/world/kube/store.ts';
import type { KubeObject } from '../../../demo/world/cluster.ts';
import { type Packet, traceService } from '../../../demo/world/trace.ts';
import { SECOND } from '../../../shared/core/clock.ts';
import type { ClusterLife } from '../stage/cluster-life.ts';
import { routesIn } from '../stage/gateways.ts';
import { nlbOf } from '../stage/resources.ts';
import { routingOf } from '../stage/routing.ts';
import { addressOf, nameOf, POD_PORTS } from '../stage/shape.ts';
import type { Stage } from '../stage/stage.ts';
import type { Invariant } from './invariant.ts';
import { FORBIDDEN, forbiddenPaths } from './opening.ts';
import { packetsAt, packetsFor, traceShares } from './packets.ts';
import { isRefused } from './refusals.ts';
import { canServe, listenerCondition } from './shares.ts';

const TRUE = 'the condition agrees with the packet trace in time';
const LIT = 'a port that has had a running pod throughout never goes dark';
const PRE_STOP_MS = 120 * SECOND;

/** A Service, or one port of a Gateway. */
interface Subject {
  life: ClusterLife;
  name: string;
  condition: () => { status: string; message: string } | undefined;
  /** One for each port and protocol. */
  traces: () => { packet: Packet; ok: boolean }[];
}

/** A trace ends at a node, so a trial also asks for a pod behind it. */
const hasPod = ({ cluster }: ClusterLife, name: string) =>
  cluster.pods().some((pod) => selects(cluster.service(name)!, pod) && holds(pod, 'ContainersReady'));

const oneForEachPort = (packets: ReturnType<typeof packetsFor>) =>
  uniqBy(
    packets.filter(({ admitted }) => admitted),
    ({ port, protocol }) => `${protocol} ${port}`,
  );

function subjectsIn(life: ClusterLife): Subject[] {
  const { cluster } = life;
  const services = cluster
    .services()
    .map(nameOf)
    .map((name) => ({
      life,
      name,
      condition: () => cluster.condition(name),
      traces: () =>
        oneForEachPort(packetsFor(cluster.service(name)!)).map((packet) => ({
          packet,
          ok: hasPod(life, name) && traceService(life, cluster.service(name)!, packet).ok,
        })),
    }));
  // A subnet that AWS is going to refuse may first be waiting for a healthy target in another zone.
  const gateways = life.gateways().filter((each) => !isRefused(life, each));
  const ports = gateways.flatMap((gateway) =>
    routingOf(life, gateway)
      .ports.filter((port) => canServe(life, nlbOf(life, nameOf(gateway)), port))
      .map((port) => ({
        life,
        name: `port ${port.port} of ${nameOf(gateway)}`,
        condition: () => listenerCondition(life.owner(nameOf(gateway))!, port.listeners[0]!),
        traces: () =>
          oneForEachPort(packetsAt(gateway, port)).map((packet) => {
            const found = traceShares(life, addressOf(gateway) ?? '', packet);
            const ok =
              found.ok &&
              found.legs.every(({ backend, trace }) => !backend || (trace.ok && hasPod(life, backend)));
            return { packet, ok };
          }),
      })),
  );
  return [...services, ...ports];
}

const isReached = ({ traces }: Subject) => traces().every(({ ok }) => ok);
const isTrue = ({ condition }: Subject) => condition()?.status === 'True';

const living = ({ lives }: Stage) => lives.filter(({ deletedAt }) => !deletedAt);

const servedNow = (stage: Stage) =>
  living(stage)
    .flatMap(subjectsIn)
    .filter((each) => isTrue(each) && each.traces().length > 0 && isReached(each));

async function expectAgreement(stage: Stage, subjects: Subject[], seconds: number, after: string) {
  // Time alone turns an edit that cannot finish into Blocked, although the old target group serves.
  const isStalled = ({ condition }: Subject) =>
    /^For over ten minutes: Port \d+ is moving/.test(condition()?.message ?? '');
  const differing = () => subjects.filter((each) => isTrue(each) !== isReached(each) && !isStalled(each));
  await stage.clock.advance(seconds * SECOND);
  for (const { name, condition } of differing()) {
    stage.violate(TRUE, `${seconds} s after ${after}, ${name} says ${condition()?.message}`);
  }
}

/** With a smaller share of the rate limit, berth may take that much longer. */
const allowing = ({ history }: Stage, seconds: number) => (seconds * 85) / history.settings.rateLimitPercent;

async function crashPods(stage: Stage) {
  const subjects = servedNow(stage);
  const setReady = (ready: boolean) => {
    for (const { cluster } of uniq(subjects.map(({ life }) => life))) {
      for (const { metadata } of cluster.pods()) cluster.setContainersReady(keyOf(metadata), ready);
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
    each.traces().some(({ packet }) => packet.protocol === 'TCP'),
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
  const name = `${keyOf(metadata)}-next`;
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
  cluster.terminatePod(keyOf(metadata));
  clock.after(PRE_STOP_MS, () => cluster.removePod(keyOf(metadata)));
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

/** The grants and the namespaces' labels go first, and then the Gateways. Half the time, the backends are just leaving. */
async function withdrawPermissions(stage: Stage) {
  const lives = living(stage).filter((life) => life.gateways().length > 0);
  const expectClosed = async (after: string) => {
    await stage.clock.advance(allowing(stage, 15) * SECOND);
    for (const each of lives.flatMap(forbiddenPaths)) stage.violate(FORBIDDEN, `after ${after}, ${each}`);
  };
  if (lives.length === 0) return;
  stage.count('trial withdrawPermissions');
  for (const life of stage.random() < 0.5 ? lives : []) {
    const rules = [{ backendRefs: [{ namespace: 'default', name: 'idle', port: 80, weight: 1 }] }];
    for (const { kind, metadata, spec } of routesIn(life)) {
      applyAll(life, { kind, metadata, spec: { ...spec, rules } });
    }
    await stage.clock.advance(20 * SECOND);
  }
  for (const life of lives) {
    for (const name of ['default', 'data']) deleteObject(life, 'ReferenceGrant', `${name}/grant`);
    life.cluster.put('namespaces', { metadata: { name: 'data' } });
  }
  await expectClosed('the permissions have gone');
  for (const life of lives) {
    for (const { metadata } of life.gateways()) deleteObject(life, 'Gateway', keyOf(metadata));
  }
  await expectClosed('its deletion');
}

const TRIALS = [crashPods, failChecks, rollEverything];

/** Half of the histories have one of those. In the others, the Gateways lose their permissions. */
export const trials: Invariant = {
  async trial(stage) {
    const trial = TRIALS[stage.history.dice % (2 * TRIALS.length)];
    if (!trial) return withdrawPermissions(stage);
    if (servedNow(stage).length === 0) return;
    stage.count(`trial ${trial.name}`);
    await trial(stage);
  },
};
