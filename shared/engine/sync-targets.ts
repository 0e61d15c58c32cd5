// The cheap reconcile for a change of nodes or pods. It plans targets as a full reconcile does, and nothing else.
import { chunk, compact } from 'es-toolkit';
import { type Applied, apply } from '../aws/apply.ts';
import { isUnderWay, marksAfter } from '../bindings/progress.ts';
import { readBindings } from '../bindings/read.ts';
import { GROUPS_PER_TURN } from '../core/deployment.ts';
import { asBlocked } from '../core/failure.ts';
import type { Workload } from '../model/backend.ts';
import { combined } from '../model/diagnostic.ts';
import { type Group, isBound, isFilled } from '../model/group.ts';
import { isFrozen, isQuiet, workloadsOf } from '../model/intent.ts';
import { isReported, reportsTargetProblem } from '../model/status.ts';
import type { Result, Work } from '../model/work.ts';
import { placeRules, type RequiredRules } from '../node-rules/read-placement.ts';
import { mayLackGroups, readAdmissions } from '../node-rules/read-senders.ts';
import type { Backends } from '../targets/backends.ts';
import { planTargetSync } from '../targets/plan.ts';
import { judgeReach } from '../targets/reach.ts';
import { readBackends, withRegistered, withTargets } from '../targets/read-backends.ts';
import { withFamilies } from '../targets/read-families.ts';
import { readZoneWarnings } from '../targets/read-zones.ts';
import { type TargetState, targetStates, withSpares } from '../targets/states.ts';
import { withWanted } from '../targets/wanted.ts';
import type { OwnerContext, SourceContext } from './context.ts';
import { warnOfTargets } from './events.ts';
import { clusterReconcile, isPutOff, recheckTargets, retryOf } from './follow-ups.ts';
import { mayTargetPods } from './gate-state.ts';
import { isChanging, readFilledGroups } from './groups.ts';
import { awaitedAfter } from './health-poll.ts';
import { DONE, failed, resultOf } from './outcome.ts';
import { withGates } from './readiness-gates.ts';

/** Undefined unless the owner has just the target groups that it asks for, has recorded, and has reported on. */
async function settledGroups(context: SourceContext): Promise<Group[] | undefined> {
  const [own, { groups: bound, problems }] = await Promise.all([
    readFilledGroups(context, !context.work.retry),
    readBindings(context),
  ]);
  const isKnown =
    context.hasRecorded(bound) && isReported(context.intent.facts.reported, ...compact([combined(problems)]));
  return isKnown && !bound.some(isUnderWay) && !isChanging(context, own) ? [...own, ...bound] : undefined;
}

/** Registering is idempotent, so for nodes that have joined it is cheaper to register all than to ask first. */
function assumeEmpty(groups: Group[]): Group[] {
  return groups.map((each) => (each.targetType === 'instance' ? { ...each, targets: [] } : each));
}

type Synced = { applied: Applied; states: TargetState[]; backends: Backends; synced: Group[] };

/** Reads and changes a few target groups at a time, so that an owner keeps what it has done if its time runs out. */
async function syncInTurns(context: OwnerContext, listed: Group[]): Promise<Synced> {
  const { snapshot, inventory, work, intent, log } = context;
  const needsPods = ({ isLocal }: Workload): boolean =>
    work.kind !== 'joined' && (isLocal || mayTargetPods(intent));
  const applied: Applied = { done: [], failed: [], refused: [], ids: new Map() };
  const [states, synced]: [TargetState[], Group[]] = [[], []];
  const workloads =
    intent.ports?.flatMap((each) => (each.isQuiet ? [] : each.backends)) ?? workloadsOf(intent);
  let backends = await readBackends(snapshot, listed, workloads.filter(needsPods));

  for (const some of chunk(listed, GROUPS_PER_TURN)) {
    const read = work.kind === 'joined' ? assumeEmpty(some) : await withTargets(inventory, some);
    backends = await withRegistered(snapshot, backends, read);
    const groups = withWanted(read, backends);
    const due = planTargetSync(groups).filter((step) => !isPutOff(context, step));
    const turn = await apply(inventory.aws, due, log);
    applied.done.push(...turn.done);
    applied.failed.push(...turn.failed);
    applied.refused.push(...turn.refused);
    applied.failure ??= turn.failure;
    states.push(...targetStates([], groups, turn));
    synced.push(...groups);
  }
  return { applied, states, backends, synced };
}

/** A new pod may bring a security group of its own. Undefined if only the cluster's reconcile can tell the rules. */
async function placeForNewPods(
  context: OwnerContext,
  groups: Group[],
  backends: Backends,
): Promise<RequiredRules | undefined> {
  const { snapshot, intent } = context;
  if (isFrozen(intent) || !intent.facts.reported?.isServing) return undefined;
  if (intent.loadBalancer && (await mayLackGroups(context))) return undefined;
  const admissions = await readAdmissions(context, { targetGroups: groups.filter(isBound) });
  return placeRules(snapshot, admissions, backends);
}

/** Undefined if a full reconcile is needed. */
export async function syncTargets(given: SourceContext): Promise<Result | undefined> {
  const context = await withFamilies(given);
  const { work, intent } = context;
  const { isClaimed, published, reported } = intent.facts;
  if (!isClaimed) return intent.loadBalancer || published ? undefined : { next: [] };
  // Only a full reconcile knows which NLB each target group is behind.
  if (intent.move) return undefined;
  // The problem that the condition tells of may have ended, and only a full reconcile may say so.
  if (!isFrozen(intent) && reportsTargetProblem(reported)) return undefined;
  // Each port of a shared NLB has a condition of its own, which may wait for health while the owner's tells of something else.
  if (intent.ports && work.kind === 'health' && !reported?.isServing) return undefined;
  const groups = await settledGroups(context);
  if (!groups) return undefined;

  const filled = groups.filter((each) => isFilled(each) && !isQuiet(intent, each));
  const { applied, states, backends, synced } = await syncInTurns(context, filled);
  const marks = marksAfter(synced, applied.done, work.kind !== 'joined' && filled.length === groups.length);
  if (synced.some(isBound)) await context.recordTargets(groups, marks, intent.isBoundAlone);
  const next = recheckTargets(context, applied, states);
  const ofPods = states.filter(({ backend }) => backend.targetType === 'ip');
  const hasNewPods = ofPods.length > 0 && applied.done.some(({ kind }) => kind === 'register');
  const required = hasNewPods ? await placeForNewPods(context, groups, backends) : undefined;
  if (hasNewPods && required?.closedGroups.length !== 0) next.push(clusterReconcile(context));

  // For nodes that have joined, the instance targets were not read.
  const read = work.kind === 'joined' ? ofPods : states;
  const { faults, warnings, awaited } = judgeReach(backends, withSpares(read, intent), applied);
  await warnOfTargets(context, warnings);
  const ofZones = await readZoneWarnings(context.inventory, synced, backends);
  const isNews = !isReported(reported, ...faults, ...warnings, ...ofZones, ...(required?.warnings ?? []));
  if (isNews && reported?.isServing && !applied.failure) next.push(retryOf(context, 'full'));
  const outcome = applied.failure
    ? failed(asBlocked(applied.failure))
    : { ...DONE, awaited: awaitedAfter(applied, awaited) };
  // A retry that reads nothing would register in every target group again, and might never reach the last.
  const retried: Work =
    applied.failure && filled.length > GROUPS_PER_TURN ? { ...work, kind: 'targets' } : work;
  const gated = await withGates(context, backends, states, { ...outcome, next });
  return resultOf({ ...context, work: retried }, gated);
}
