// The cheap reconcile for a change of nodes or pods. It plans targets as a full reconcile does, and nothing else.
import { chunk, compact } from 'es-toolkit';
import { type Applied, apply } from '../aws/apply.ts';
import { isUnderWay } from '../bindings/progress.ts';
import { readBindings } from '../bindings/read.ts';
import { SECOND } from '../core/clock.ts';
import { GROUPS_PER_TURN } from '../core/deployment.ts';
import { asBlocked } from '../core/failure.ts';
import { isAttached, type Tagged, type TargetGroup } from '../model/aws.ts';
import { combined, type Diagnostic } from '../model/diagnostic.ts';
import { findGroup, type Group, isBound, isFilled, ownGroup } from '../model/group.ts';
import { type Intent, isFrozen, ownSpecs, workloadsOf } from '../model/intent.ts';
import { ownerFor, type ServiceOwner, targetGroupName } from '../model/names.ts';
import { isReported, reportsTargetProblem } from '../model/status.ts';
import type { Result } from '../model/work.ts';
import { groupsLackingRules, placementWarnings, placeRules } from '../node-rules/read-placement.ts';
import { mayLackGroups, readAdmissions } from '../node-rules/read-senders.ts';
import type { Backends } from '../targets/backends.ts';
import { planTargetSync } from '../targets/plan.ts';
import { judgeReach } from '../targets/reach.ts';
import { readBackends, withRegistered, withTargets } from '../targets/read-backends.ts';
import { type TargetState, targetStates } from '../targets/states.ts';
import { withWanted } from '../targets/wanted.ts';
import type { LiveContext, Source } from './context.ts';
import { warnOfTargets } from './events.ts';
import { clusterReconcile, recheckTargets, retryOf } from './follow-ups.ts';
import { awaitedAfter } from './health-poll.ts';
import { DONE, failed, followedBy, resultOf } from './outcome.ts';
import { withGates } from './readiness-gates.ts';

/** Whether the owner lacks a target group, or has one too many. If so, the listing lags or an edit is under way. */
function isChanging(have: Group[], intent: Intent, owner: ServiceOwner): boolean {
  if (!intent.loadBalancer) return false;
  const found = ownSpecs(intent).map((spec) =>
    findGroup(have, { ...spec, name: targetGroupName(owner, spec) }),
  );
  const { reported } = intent.facts;
  const isBuilt = !!reported && (reported.isServing || reported.state === 'Provisioning');
  return found.includes(undefined) ? isBuilt : have.some((each) => isAttached(each) && !found.includes(each));
}

/** The owner's own groups that berth fills. For nodes that have joined, the cached list will do if it still fits. */
async function ownGroups(
  { inventory, work }: LiveContext,
  intent: Intent,
  owner: ServiceOwner,
): Promise<Group[]> {
  if (intent.isBoundAlone) return [];
  const asGroups = (all: Tagged<TargetGroup>[]): Group[] => all.map((each) => ownGroup(each, intent));
  const fits = (group: Group): boolean =>
    isAttached(group) &&
    isFilled(group) &&
    ownSpecs(intent).some(
      ({ role, backend }) => role === group.role && backend.nodeLabels === group.backend.nodeLabels,
    );
  if (work.kind === 'joined' && !work.retry && intent.facts.reported?.isServing && intent.loadBalancer) {
    const cached = asGroups(inventory.rememberedTargetGroups(owner));
    if (cached.every(fits) && !isChanging(cached, intent, owner)) return cached;
  }
  return asGroups(await inventory.ownedTargetGroups(owner)).filter(isFilled);
}

/** Undefined unless the owner has just the target groups that it asks for, has recorded, and has reported on. */
async function settledGroups(context: LiveContext, source: Source): Promise<Group[] | undefined> {
  const { intent } = source;
  const owner = ownerFor(intent.owner, context.snapshot.cluster);
  const [own, { groups: bound, problems }] = await Promise.all([
    ownGroups(context, intent, owner),
    readBindings(context.snapshot, intent),
  ]);
  const isKnown =
    source.hasRecorded(bound) && isReported(intent.facts.reported, ...compact([combined(problems)]));
  return isKnown && !bound.some(isUnderWay) && !isChanging(own, intent, owner)
    ? [...own, ...bound]
    : undefined;
}

/** Registering is idempotent, so for nodes that have joined it is cheaper to register all than to ask first. */
function assumeEmpty(groups: Group[]): Group[] {
  return groups.map((each) => (each.targetType === 'instance' ? { ...each, targets: [] } : each));
}

/**
 * Reads and changes a few target groups at a time. An owner with many ports then stays within ELB's rate limit, and
 * keeps what it has done if its time runs out.
 */
async function syncInTurns(
  context: LiveContext,
  listed: Group[],
  selected: Backends,
): Promise<{ applied: Applied; states: TargetState[]; backends: Backends }> {
  const { snapshot, inventory, settings, work, log } = context;
  const { clock, signal, deadline } = inventory.aws;
  const applied: Applied = { done: [], failed: [], refused: [], ids: new Map() };
  const states: TargetState[] = [];
  let [backends, nextTurn] = [selected, 0];
  for (const some of chunk(listed, GROUPS_PER_TURN)) {
    if (nextTurn > clock.now()) await clock.sleep(Math.min(nextTurn, deadline) - clock.now(), signal);
    const began = clock.now();
    const read = work.kind === 'joined' ? assumeEmpty(some) : await withTargets(inventory, some);
    backends = await withRegistered(snapshot, backends, read);
    const groups = withWanted(read, backends);
    const turn = await apply(inventory.aws, planTargetSync(groups), log);
    applied.done.push(...turn.done);
    applied.failed.push(...turn.failed);
    applied.refused.push(...turn.refused);
    applied.failure ??= turn.failure;
    states.push(...targetStates([], groups, turn));
    nextTurn = began + (turn.done.length / settings.targetGroupsPerSecond) * SECOND;
  }
  return { applied, states, backends };
}

/** A new pod may bring a security group of its own. Gives the warnings about pods whose group berth cannot tell. */
async function checkNodeRules(
  { snapshot }: LiveContext,
  intent: Intent,
  groups: Group[],
  backends: Backends,
): Promise<{ lacksRules: boolean; warnings: Diagnostic[] }> {
  // Only the cluster's reconcile reads enough to know the rules of such an owner.
  if (
    isFrozen(intent) ||
    !intent.facts.reported?.isServing ||
    (intent.loadBalancer && (await mayLackGroups(snapshot, intent)))
  ) {
    return { lacksRules: true, warnings: [] };
  }
  const required = await placeRules(
    snapshot,
    await readAdmissions(snapshot, intent, { targetGroups: groups.filter(isBound) }),
    backends,
  );
  return {
    lacksRules: (await groupsLackingRules(snapshot, required)).length > 0,
    warnings: placementWarnings(required, snapshot.cluster.name),
  };
}

/** Undefined if a full reconcile is needed. */
export async function syncTargets(context: LiveContext, source: Source): Promise<Result | undefined> {
  const { snapshot, work } = context;
  const { intent } = source;
  const { isClaimed, published, reported } = intent.facts;
  if (!isClaimed) return intent.loadBalancer || published ? undefined : { next: [] };
  // The problem that the condition tells of may have ended, and only a full reconcile may say so.
  if (!isFrozen(intent) && reportsTargetProblem(reported)) return undefined;
  const groups = await settledGroups(context, source);
  if (!groups) return undefined;

  const [filled, joined] = [groups.filter(isFilled), work.kind === 'joined'];
  const podsOf = workloadsOf(intent).filter(({ isLocal }) => work.kind === 'gates' || (isLocal && !joined));
  const selected = await readBackends(
    snapshot,
    filled.map(({ backend }) => backend),
    podsOf,
  );
  const { applied, states, backends } = await syncInTurns(context, filled, selected);

  const hasNewPods =
    filled.some(({ targetType }) => targetType === 'ip') &&
    applied.done.some(({ kind }) => kind === 'register');
  const rules = hasNewPods ? await checkNodeRules(context, intent, groups, backends) : undefined;
  const reach = judgeReach(
    backends,
    states.filter(({ backend }) => !joined || backend.targetType === 'ip'),
    applied,
  );
  await warnOfTargets(context, intent, reach.warnings);
  const hasNews =
    reported?.isServing &&
    !isReported(reported, ...reach.faults, ...reach.warnings, ...(rules?.warnings ?? []));
  const outcome = applied.failure
    ? failed(asBlocked(applied.failure))
    : followedBy(
        { ...DONE, awaited: awaitedAfter(applied, reach.awaited) },
        hasNews && retryOf(context, 'full'),
      );
  const followed = followedBy(
    outcome,
    rules?.lacksRules && clusterReconcile(context),
    ...recheckTargets(context, intent, applied, states),
  );
  // A retry that reads nothing would register in every target group again, and might never reach the last.
  const retried: LiveContext =
    applied.failure && filled.length > GROUPS_PER_TURN
      ? { ...context, work: { ...work, kind: 'targets' } }
      : context;
  return resultOf(retried, await withGates(context, intent, backends, states, followed), reported);
}
