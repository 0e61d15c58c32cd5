import { chunk, compact, partition } from 'es-toolkit';
import { type Applied, apply } from '../aws/apply.ts';
import { SECOND } from '../core/clock.ts';
import { GROUPS_PER_TURN } from '../core/deployment.ts';
import { asBlocked } from '../core/failure.ts';
import { isAttached, type ObservedTargetGroup } from '../model/aws.ts';
import { type BoundGroup, isBoundAlone, isFilled, isSameRecord, recordOf } from '../model/binding.ts';
import { backendOf, findTargetGroup } from '../model/desired.ts';
import type { Diagnostic } from '../model/diagnostic.ts';
import { ownerFor, type ServiceOwner, targetGroupName } from '../model/names.ts';
import { holdsFinalizer, isReady } from '../model/service.ts';
import { hasTargetNews, isReported } from '../model/status.ts';
import { mayLackGroups } from '../node-rules/read-senders.ts';
import { readBackends, withRegistered } from '../targets/read-backends.ts';
import { readBindings } from '../bindings/read.ts';
import { readBoundAdmissions } from '../node-rules/bound-rules.ts';
import { withTargets } from '../load-balancer/read.ts';
import { groupsLackingRules, readRequiredNodeRules } from '../node-rules/read-required.ts';
import { planTargetSync } from '../load-balancer/plan/target-groups.ts';
import { combinedProblem } from '../bindings/resolve.ts';
import { targetsOfBound } from '../targets/found-targets.ts';
import { backendsToAdmit } from '../node-rules/placement.ts';
import type { ParsedService } from '../sources/service/parse.ts';
import { judgeReach } from '../targets/reach.ts';
import { type TargetState, targetStates } from '../targets/states.ts';
import {
  type BackendState,
  hasTargetsOf,
  isDraining,
  isLocal,
  isMultiCluster,
  isSynced,
  targetsToSync,
} from '../targets/wanted.ts';
import { noNodeSecurityGroup } from '../load-balancer/warnings.ts';
import { type LiveContext, requestClusterReconcile, requeue } from './context.ts';
import { awaitedAfter, recheckTargets, warnOfTargets } from './follow-up.ts';
import { DONE, failed, type Outcome } from './outcome.ts';
import { isRegistered, syncReadinessGates } from './readiness-gates.ts';

/** Whether a Service lacks a target group, or has one too many. If so, the listing lags, or an edit is under way. */
function isChanging(have: ObservedTargetGroup[], service: ParsedService, owner: ServiceOwner): boolean {
  const wanted = service.config?.listeners.map(({ targetGroup }) => targetGroup);
  const found = wanted?.map((backend) =>
    findTargetGroup(have, { backend, name: targetGroupName(owner, backend) }),
  );
  if (!found) return false;
  const built = isReady(service) || service.ready?.reason === 'Provisioning';
  return found.includes(undefined) ? built : have.some((each) => isAttached(each) && !found.includes(each));
}

/** Whether some target groups that were read a while ago are exactly those that a Serving Service asks for now. */
function isCurrent(have: ObservedTargetGroup[], service: ParsedService, owner: ServiceOwner): boolean {
  const fits = (each: ObservedTargetGroup): boolean =>
    isAttached(each) &&
    isSynced(each, service) &&
    backendOf(each).nodeLabels === service.config?.values.nodeLabels;
  return isReady(service) && !!service.config && have.every(fits) && !isChanging(have, service, owner);
}

/** Registering is idempotent, so for nodes that joined it is cheaper to register all than to ask first. */
function assumeEmpty(listed: ObservedTargetGroup[]): ObservedTargetGroup[] {
  return listed.map((each) => (each.targetType === 'instance' ? { ...each, targets: [] } : each));
}

/**
 * Reads and changes a few target groups at a time, so that a Service with many ports stays within ELB's
 * rate limit, and keeps what it has done if its time runs out.
 */
async function syncInTurns(
  context: LiveContext,
  service: ParsedService,
  listed: (ObservedTargetGroup | BoundGroup)[],
  selected: BackendState,
): Promise<{ applied: Applied; states: TargetState[]; backends: BackendState }> {
  const { snapshot, inventory, settings, request, log } = context;
  const { clock, signal, deadline } = inventory.aws;
  const applied: Applied = { done: [], failed: [], refused: [], targetGroups: new Map() };
  const states: TargetState[] = [];
  let [backends, nextTurn] = [selected, 0];
  for (const some of chunk(listed, GROUPS_PER_TURN)) {
    if (nextTurn > clock.now()) await clock.sleep(Math.min(nextTurn, deadline) - clock.now(), signal);
    const began = clock.now();
    const targetGroups = request.scope === 'joined' ? assumeEmpty(some) : await withTargets(inventory, some);
    backends = await withRegistered(snapshot, service, backends, targetGroups);
    const [bound, own] = partition(targetGroups, (each): each is BoundGroup => 'binding' in each);
    const targets = new Map([
      ...targetsToSync(own, service, backends),
      ...targetsOfBound(bound, service, backends),
    ]);
    const turn = await apply(inventory.aws, planTargetSync(targetGroups, targets), log);
    applied.done.push(...turn.done);
    applied.failed.push(...turn.failed);
    applied.refused.push(...turn.refused);
    applied.failure ??= turn.failure;
    states.push(...targetStates(undefined, targetGroups, targets, turn));
    nextTurn = began + (turn.done.length / settings.targetGroupsPerSecond) * SECOND;
  }
  return { applied, states, backends };
}

/**
 * A new pod may bring a security group of its own. A change of nodes reconciles the node rules by itself.
 * Resolves to the warnings about pods whose group berth cannot tell.
 */
async function checkNodeRules(
  context: LiveContext,
  service: ParsedService,
  bound: BoundGroup[],
  backends: BackendState,
): Promise<Diagnostic[]> {
  const { snapshot } = context;
  const isSettled =
    service.entries && isReady(service) && !(service.config && (await mayLackGroups(snapshot, service)));
  const toAdmit = isSettled && [
    ...backendsToAdmit(service),
    ...(await readBoundAdmissions(snapshot, service, bound)),
  ];
  const required = toAdmit && (await readRequiredNodeRules(snapshot, service, toAdmit, backends));
  if (!required || (await groupsLackingRules(snapshot, required)).length > 0) {
    requestClusterReconcile(context);
  }
  return required ? noNodeSecurityGroup(required.withoutGroup, snapshot.cluster.name) : [];
}

/** Syncs the gates without AWS, unless a pod is ready to be registered. Resolves to whether it did. */
async function pollGates(context: LiveContext, service: ParsedService): Promise<boolean> {
  const unready = await context.snapshot.unreadyPods(service, await context.snapshot.slices(service));
  const pods = unready.filter((pod) => !isRegistered(pod));
  const registrable = pods.some(({ gate, containersReady }) => gate === 'closed' && containersReady);
  if (registrable && holdsFinalizer(service) && (!service.entries || hasTargetsOf(service, 'ip'))) {
    return false;
  }
  await syncReadinessGates(context, service, pods);
  return true;
}

/** Undefined unless the bound groups are as the Service has recorded and reported them. */
async function settledBindings(
  { snapshot }: LiveContext,
  service: ParsedService,
): Promise<BoundGroup[] | undefined> {
  const bindings = await readBindings(snapshot, service);
  const { groups } = bindings;
  const isRecorded = isSameRecord(recordOf(service, groups, isBoundAlone(service)), service.bound);
  const isUnderWay = groups.some(
    ({ binding: { state, mixed } }) =>
      state === 'dropped' || (mixed && state !== 'withdrawn' && !isMultiCluster(service)),
  );
  return isRecorded && !isUnderWay && isReported(service, ...compact([combinedProblem(bindings)]))
    ? groups
    : undefined;
}

/** The cheap reconcile for node and pod changes, which touches only targets. It has no outcome if a full one is needed. */
export async function syncTargets(
  context: LiveContext,
  service: ParsedService,
): Promise<Outcome | undefined> {
  const { snapshot, inventory, request } = context;
  if (request.scope === 'gates' && (await pollGates(context, service))) return DONE;
  if (!holdsFinalizer(service)) return service.config || service.hostname ? undefined : DONE;

  // What the condition says of the targets may have ended, and only a full reconcile may say so.
  if (service.entries && hasTargetNews(service)) return undefined;
  const owner = ownerFor(service, snapshot.cluster);
  const joined = request.scope === 'joined';
  const remembered = joined && !request.retry ? inventory.rememberedTargetGroups(owner) : [];
  const isKnown = isBoundAlone(service) || isCurrent(remembered, service, owner);
  const [owned, bound] = await Promise.all([
    isKnown ? remembered : inventory.ownedTargetGroups(owner),
    settledBindings(context, service),
  ]);
  const own = isBoundAlone(service)
    ? []
    : owned.filter((each) => isSynced(each, service) && !isDraining(each));
  if (!bound || isChanging(own, service, owner)) return undefined;

  const listed = [...own, ...bound.filter(isFilled)];
  const types = listed.map(({ targetType }) => targetType);
  const pods = request.scope === 'gates' || (isLocal(service) && !joined);
  const selected = await readBackends(snapshot, service, { types, pods });
  const { applied, states, backends } = await syncInTurns(context, service, listed, selected);

  const newPods = types.includes('ip') && applied.done.some(({ kind }) => kind === 'register');
  const unadmitted = newPods ? await checkNodeRules(context, service, bound, backends) : [];
  const read = states.filter(({ backend }) => !joined || backend.targetType === 'ip');
  const { faults, warnings, awaited } = judgeReach(service, backends, read, applied);
  await warnOfTargets(context, service, warnings);
  recheckTargets(context, service, applied, states);
  const forGates = await syncReadinessGates(context, service, backends.pods, states);
  // A retry that read nothing would register in every target group again, and might never reach the last.
  if (applied.failure && listed.length > GROUPS_PER_TURN) context.request = { ...request, scope: 'targets' };
  if (applied.failure) return failed(asBlocked(applied.failure));
  if (isReady(service) && !isReported(service, ...faults, ...warnings, ...unadmitted)) {
    requeue(context, 'full');
  }
  return { ...DONE, awaited: awaitedAfter(applied, awaited, forGates) };
}
