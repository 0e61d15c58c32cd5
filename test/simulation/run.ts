import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { EVENT, WATCH_EVERY_SECONDS } from '../../shared/core/deployment.ts';
import { perform } from './alphabet.ts';
import type { History, Step } from './history.ts';
import { INVARIANTS } from './invariants/all.ts';
import { commandsOf, hasReached, runningCommands } from './stage/commands.ts';
import { installationsOf } from './stage/installation.ts';
import { terraformOf } from './stage/owners.ts';
import { sceneOf } from './stage/scene.ts';
import { setUp } from './stage/set-up.ts';
import { CLUSTER_NAME, Stage, type Violation } from './stage/stage.ts';

/** After the last fault: a run of `watch` that was lost, a sweep, and the reconciles that it asks for. */
const SERVE_WITHIN_MS = 15 * MINUTE;
/** The same, then the grace period, and the sweeps that follow it. */
const CLEAN_WITHIN_MS = 40 * MINUTE;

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

export interface Result {
  violation?: Violation;
  counts: Record<string, number>;
  /** The calls from the last step until everything was in order. */
  calls: string[];
  commands: { verb: string; outcome?: string; writes: number }[];
  writes: number;
  /** From the last fault, or from the end of the last command. */
  servedAfterMs?: number;
  cleanAfterMs?: number;
}

async function awaitTurn(stage: Stage, { afterSeconds, at }: Step) {
  const command = runningCommands(stage).at(-1);
  if (command && at !== undefined) {
    const cue = typeof at === 'number' ? command.writes + at : at;
    await stage.waitFor(
      () => command.outcome ?? hasReached(command, cue),
      at === Infinity ? 31 * MINUTE : 2 * MINUTE,
    );
  } else {
    const writes = stage.writes + (typeof at === 'number' ? at : Infinity);
    await stage.waitFor(() => stage.writes >= writes, afterSeconds * SECOND);
  }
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
async function reconcileAgain(stage: Stage) {
  const { cloud, clock, lives } = stage;
  const [calls, requests] = [cloud.calls.length, lives.map(({ cluster }) => cluster.requests.length)];
  for (const installation of installationsOf(stage)) {
    installation.requestAll();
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

function queued(stage: Stage) {
  return installationsOf(stage)
    .filter(({ stack }) => !stack.isIdle())
    .map(
      ({ id, stack }) =>
        `${id} is busy: ${[...stack.work.messages, ...stack.delay.messages].map(({ body }) => body).join()}`,
    );
}

/** Plays a history against the real handlers, stops the faults, and sees whether everything comes right. */
export async function run(history: History, narrate?: (line: string) => void): Promise<Result> {
  const stage = new Stage(history, narrate);
  const { clock, cloud, lives } = stage;
  const installations = installationsOf(stage);
  for (const { watch } of INVARIANTS) watch?.(stage);
  const { faults } = setUp(stage);

  for (const step of history.steps) {
    await awaitTurn(stage, step);
    if (stage.violation) break;
    const installation = installations[(step.on ?? 0) % installations.length]!;
    stage.narrate?.(`${installation.id}: ${JSON.stringify(step.action)}`);
    await perform(sceneOf(stage, installation), step.action);
  }
  faults.crashAt(history.crash);
  await stage.waitFor(() => false, MINUTE);
  stage.narrate?.('The faults stop.');
  faults.stop();

  // The alarm has fired, and somebody has raised the limit.
  for (const { settings } of installations) settings.maxDeletions = Infinity;
  // A bound group also holds what berth found there.
  const room = () =>
    terraformOf(stage).edge ? Infinity : Math.max(...lives.map((life) => life.mostBackends()));
  const fitGroups = () => history.fullGroups && (cloud.quotas.targetsPerGroup = room());
  for (const chore of stage.chores) {
    fitGroups();
    await chore();
  }
  fitGroups();
  await stage.waitFor(() => runningCommands(stage).length === 0, 30 * MINUTE);

  const calm = clock.now();
  const unserved = () => INVARIANTS.flatMap((each) => each.unserved?.(stage) ?? []);
  const leaks = () => INVARIANTS.flatMap((each) => each.leaks?.(stage) ?? []);
  const servedAfterMs = await awaitNone(stage, 'each valid Service serves', unserved, calm, SERVE_WITHIN_MS);
  const cleanAfterMs = await awaitNone(stage, 'nothing is leaked', leaks, calm, CLEAN_WITHIN_MS);
  // A name that a leftover held is free only now.
  await awaitNone(stage, 'each valid Service serves', unserved, clock.now(), SERVE_WITHIN_MS);
  const calls = [...faults.calls];
  // Drift that no packet notices, such as in a tag, waits for the sweep that the next `watch` asks for.
  // So does the warning of one cluster's berth that the other's has come back to a group.
  // And so does a Gateway's note of the ports that need no reading.
  const hasGateway = lives.some((life) => life.gateways().length > 0);
  const settled = calm + (lives.length > 1 || hasGateway ? servedAfterMs : 0);
  const waitedFrom = cloud.writes.length;
  if (!stage.violation) await clock.advance(Math.max(0, settled + NEXT_SWEEP_MS - clock.now()));
  // In that sweep, one cluster may have taken a bound group over. The other comes back to it in its own next sweep.
  const hasEvicted = cloud.writes.slice(waitedFrom).some(({ action }) => action === 'DeregisterTargets');
  if (!stage.violation && lives.length > 1 && hasEvicted) await clock.advance(NEXT_SWEEP_MS);
  await awaitNone(stage, 'the queues drain', () => queued(stage), calm, CLEAN_WITHIN_MS);
  const writes = stage.violation ? [] : await reconcileAgain(stage);
  if (writes.length > 0) stage.violate('a further reconcile makes no write', writes.join('; '));
  const relapses = [...unserved(), ...leaks()];
  if (relapses.length > 0) stage.violate('what has come right stays right', relapses.join('; '));
  for (const { trial } of INVARIANTS) if (!stage.violation) await trial?.(stage);
  if (cloud.gaps[0]) stage.violate('the in-memory cloud knows every call', String(cloud.gaps[0].stack));

  const { violation, counts } = stage;
  await stage.close();
  return {
    violation,
    counts,
    calls,
    commands: commandsOf(stage).all.map(({ verb, outcome, writes: made }) => ({
      verb,
      outcome,
      writes: made,
    })),
    writes: stage.writes,
    ...(!violation && { servedAfterMs, cleanAfterMs }),
  };
}
