import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { EVENT, WATCH_EVERY_SECONDS } from '../../shared/core/deployment.ts';
import type { KubeObject } from '../../demo/world/cluster.ts';
import { instanceOf } from '../../demo/world/fixtures.ts';
import { holds, selects } from '../../demo/world/kube/endpoints.ts';
import { Bindings } from './bindings.ts';
import { foreignLeaks, guardDeletions } from './deletions.ts';
import { type CrashPoint, Faults } from './faults.ts';
import type { History } from './history.ts';
import { Installation } from './installation.ts';
import { moveIn, squat } from './neighbours.ts';
import { leaks, unserved } from './outcome.ts';
import { guardCloud } from './safety.ts';
import type { ClusterLife } from './cluster-life.ts';
import { DEAD_PORT, manifestOf } from './shape.ts';
import { CLUSTER_NAME, Stage, type Violation } from './stage.ts';
import { buildCluster, requestAll, perform } from './users.ts';

/** After the last fault: a run of `watch` that was lost, a sweep, and the reconciles that it asks for. */
export const SERVE_WITHIN_MS = 15 * MINUTE;
/** The same, then the grace period, and the sweeps that follow it. */
export const CLEAN_WITHIN_MS = 40 * MINUTE;

const NEXT_SWEEP_MS = (WATCH_EVERY_SECONDS + 10) * SECOND;
const LOOK_EVERY_MS = 10 * SECOND;

/** What is Blocked is tried again by every sweep, and changes nothing. */
const REFUSED_AGAIN = [
  'CertificateNotFoundException',
  'InvalidTargetException',
  'ThrottlingException',
  'InvalidSubnetException',
  'AllocationIdNotFoundException',
  'ResourceInUseException',
  'ValidationError',
];

export interface Options {
  narrate?: (line: string) => void;
  /** Crashes once, at this call after the history's last step. */
  crash?: CrashPoint;
}

export interface Result {
  violation?: Violation;
  faults: Record<string, number>;
  /** The calls from the last step until everything was in order. */
  calls: string[];
  writes: number;
  /** From the last fault. */
  servedAfterMs?: number;
  cleanAfterMs?: number;
}

/** A pod answers for as long as it is there. A machine always does, but for the check of a Local Service. */
function answers({ cluster }: ClusterLife, id: string, port: number) {
  if (!id.startsWith('i-')) {
    return (
      port !== DEAD_PORT &&
      cluster.pods().some(({ status }) => status.podIPs.some(({ ip }: any) => ip === id))
    );
  }
  const local = cluster.services().find(({ spec }) => spec.healthCheckNodePort === port);
  const node = local && cluster.nodes().find((each) => instanceOf(each) === id);
  const isReadyThere = (pod: KubeObject) =>
    selects(local!, pod) &&
    pod.spec.nodeName === node?.metadata.name &&
    holds(pod, 'Ready') &&
    !pod.metadata.deletionTimestamp;
  return !local || cluster.pods().some(isReadyThere);
}

export function setUp(stage: Stage) {
  const { cloud, history, random } = stage;
  cloud.latencyMs = () => 20 + 160 * random();
  cloud.throttling = true;
  cloud.timing = {
    provisioningMs: 20 * SECOND,
    interfacesLingerMs: 20 * SECOND,
    targetInitialMs: 10 * SECOND,
  };
  if (history.smallPages) cloud.pageSize = 2;
  if (history.fullGroups) cloud.quotas.targetsPerGroup = 2;
  moveIn(cloud);

  cloud.answers = (id, port) => stage.lives.every((life) => !life.hasHad(id) || answers(life, id, port));
  guardDeletions(stage);
  const faults = new Faults(stage);
  cloud.intercept((call, proceed) => (call.write && squat(stage, call), proceed()));
  // A request that takes effect late, or an operator's, breaks what that guard holds the stack to.
  if (!history.cleanup) guardCloud(stage);
  const installations = [new Installation(stage, 'main', buildCluster(stage, faults, history.eks))];
  if (history.steps.some(({ action }) => 'bound' in action)) {
    stage.bindings = new Bindings(stage, installations[0]!.life);
  }
  if (history.twin) {
    const life = buildCluster(stage, faults, false);
    life.cluster.apply(manifestOf('web', {}));
    installations.push(new Installation(stage, 'twin', life));
    stage.count('twin cluster');
  }
  faults.connect(installations);
  for (const { stack } of installations) stack.start();
  return { faults, installations };
}

/** Waits until nothing is wrong, and returns how long after `since` that was. */
async function awaitNone(
  stage: Stage,
  invariant: string,
  problems: () => string[],
  since: number,
  withinMs: number,
) {
  while (!stage.violation && problems().length > 0) {
    if (stage.clock.now() - since >= withinMs) stage.violate(invariant, problems().join('; '));
    else await stage.clock.advance(LOOK_EVERY_MS);
  }
  return stage.clock.now() - since;
}

/** Asks for a full reconcile of every Service and for a sweep, and returns what they wrote. */
async function reconcileAgain({ cloud, clock, lives }: Stage, installations: Installation[]) {
  const [calls, requests] = [cloud.calls.length, lives.map(({ cluster }) => cluster.requests.length)];
  for (const installation of installations) {
    requestAll(installation);
    installation.stack.deliver({ 'detail-type': EVENT.sweep, detail: { cluster: CLUSTER_NAME } });
  }
  await clock.advance(LOOK_EVERY_MS);
  const [made, sent] = [
    cloud.calls.slice(calls),
    lives.flatMap(({ cluster }, index) => cluster.requests.slice(requests[index])),
  ];
  // The last calls have yet to be answered.
  await clock.advance(SECOND);
  return [
    ...made
      // Other controllers' orphans may still be on their way out.
      .filter(({ caller }) => !caller.includes('/sweep'))
      .filter(({ write, error }) => write && !REFUSED_AGAIN.includes(error ?? ''))
      .map(({ action, input }) => `${action} ${JSON.stringify(input)}`),
    ...sent
      // Time alone turns a wait into Blocked.
      .filter(({ method, body }) => method === 'PATCH' && !body!.includes('For over ten minutes'))
      .map(({ path, body }) => `PATCH ${path} ${body}`),
  ];
}

/** Plays a history against the real handlers, stops the faults, and sees whether everything comes right. */
export async function run(history: History, { narrate, crash }: Options = {}): Promise<Result> {
  const stage = new Stage(history, narrate);
  const { clock, cloud, lives } = stage;
  const { faults, installations } = setUp(stage);

  for (const { afterSeconds, action, onTwin } of history.steps) {
    await clock.advance(afterSeconds * SECOND);
    if (stage.violation) break;
    const installation = installations.at(onTwin ? -1 : 0)!;
    stage.narrate?.(`${installation.id}: ${JSON.stringify(action)}`);
    await perform(stage, faults, installation, action);
  }
  faults.crashAt(crash);
  await clock.advance(MINUTE);
  stage.narrate?.('The faults stop.');
  faults.stop();
  // The alarm has fired, and somebody has raised the limit.
  for (const { settings } of installations) settings.maxDeletions = Infinity;
  if (history.fullGroups) {
    cloud.quotas.targetsPerGroup = Math.max(...lives.map((life) => life.mostBackends()));
  }

  const calm = clock.now();
  const allUnserved = () => [...lives.flatMap(unserved), ...(stage.bindings?.problems() ?? [])];
  const servedAfterMs = await awaitNone(
    stage,
    'each valid Service serves',
    allUnserved,
    calm,
    SERVE_WITHIN_MS,
  );
  const cleanAfterMs = await awaitNone(
    stage,
    'nothing is leaked',
    () => [...lives.flatMap(leaks), ...foreignLeaks(stage, installations)],
    calm,
    CLEAN_WITHIN_MS,
  );
  // A name that a leftover held is free only now.
  await awaitNone(stage, 'each valid Service serves', allUnserved, clock.now(), SERVE_WITHIN_MS);
  const calls = [...faults.calls];
  const queued = () =>
    installations
      .filter(({ stack }) => !stack.isIdle())
      .map(
        ({ id, stack }) =>
          `${id} is busy: ${[...stack.work.messages, ...stack.delay.messages].map(({ body }) => body).join()}`,
      );
  // Drift that no packet notices, such as in a tag, waits for the sweep that the next `watch` asks for.
  if (!stage.violation) await clock.advance(Math.max(0, calm + NEXT_SWEEP_MS - clock.now()));
  await awaitNone(stage, 'the queues drain', queued, calm, CLEAN_WITHIN_MS);
  const writes = stage.violation ? [] : await reconcileAgain(stage, installations);
  if (writes.length > 0) stage.violate('a further reconcile makes no write', writes.join('; '));
  const relapses = [...allUnserved(), ...lives.flatMap(leaks)];
  if (relapses.length > 0) stage.violate('what has come right stays right', relapses.join('; '));
  if (cloud.gaps[0]) stage.violate('the in-memory cloud knows every call', String(cloud.gaps[0].stack));

  const { violation } = stage;
  stage.over = true;
  // Node keeps a combined abort signal, and so the whole history, until it has aborted.
  for (const instance of stage.instances.values()) instance.kill(false);
  await clock.advance(0);
  return {
    violation,
    faults: stage.faults,
    calls,
    writes: cloud.writes.length,
    ...(!violation && { servedAfterMs, cleanAfterMs }),
  };
}
