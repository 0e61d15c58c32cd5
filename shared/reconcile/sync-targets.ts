import { type Applied, apply } from '../aws/apply.ts';
import { asBlocked } from '../core/failure.ts';
import { listSome } from '../core/text.ts';
import { type ObservedTargetGroup, targetLabel } from '../model/aws.ts';
import { findTargetGroup, type WantedTargets } from '../model/desired.ts';
import type { Service } from '../model/kubernetes.ts';
import { ownerFor, type ServiceOwner, targetGroupName } from '../model/names.ts';
import { holdsFinalizer, isReady } from '../model/service.ts';
import { readBackends } from '../observe/backends.ts';
import { withTargets } from '../observe/load-balancer.ts';
import { groupsLackingRules, readRequiredNodeRules } from '../observe/node-rules.ts';
import { planTargetSync } from '../plan/target-groups.ts';
import { backendsToAdmit } from '../service/node-rules.ts';
import type { ParsedService } from '../service/parse.ts';
import { type BackendState, targetsToSync, isSynced } from '../service/targets.ts';
import { attemptOf, type LiveContext, requestClusterReconcile, requeue } from './context.ts';
import { DONE, failed, type Outcome } from './outcome.ts';
import { syncReadinessGates } from './readiness-gates.ts';
import { warn } from './report.ts';

/** Looks again for an instance that is not running yet for about two minutes. After that, sweeps do. */
const RECHECKS = 7;

export async function followUpOnTargets(
  context: LiveContext,
  service: Service,
  { refused, failure, failed, done }: Applied,
  wanted: WantedTargets[],
): Promise<void> {
  if (refused.length > 0) {
    const message = `AWS refused the targets ${listSome(refused.map(targetLabel).sort())}. The others are registered.`;
    await warn(context, service, 'TargetsRefused', message);
  }
  const unsettled = refused.length > 0 || wanted.some(({ undecided }) => undecided.length > 0);
  if (!failure && unsettled && attemptOf(context) < RECHECKS) requeue(context, 'targets');
  // At the quota, the targets that have just left make room for those that were turned away.
  const atQuota = failure?.kind === 'blocked' && failed?.kind === 'register';
  if (atQuota && done.some(({ kind }) => kind === 'deregister')) requeue(context, 'full');
}

/** Whether a ready Service lacks a target group. If so, the listing lags or an edit is due. */
function lacksTargetGroup(have: ObservedTargetGroup[], service: ParsedService, owner: ServiceOwner): boolean {
  const built = isReady(service) || service.ready?.reason === 'Provisioning';
  const wanted = (built && service.config?.listeners.map(({ targetGroup }) => targetGroup)) || [];
  return wanted.some((backend) => !findTargetGroup(have, { backend, name: targetGroupName(owner, backend) }));
}

/** Registering is idempotent, so for nodes that joined it is cheaper to register all than to ask first. */
function assumeEmpty(listed: ObservedTargetGroup[]): ObservedTargetGroup[] {
  return listed.map((each) => (each.targetType === 'instance' ? { ...each, targets: [] } : each));
}

/** A new pod may bring a security group of its own. A change of nodes reconciles the node rules by itself. */
async function mayLackRules(
  { snapshot }: LiveContext,
  service: ParsedService,
  backends: BackendState,
): Promise<boolean> {
  if (!service.config || !isReady(service)) return true;
  const required = await readRequiredNodeRules(snapshot, service, backendsToAdmit(service), backends);
  return (await groupsLackingRules(snapshot, required)).length > 0;
}

/** Syncs the gates without AWS, unless a pod is ready to be registered. Resolves to whether it did. */
async function pollGates(context: LiveContext, service: ParsedService): Promise<boolean> {
  const pods = await context.snapshot.unreadyPods(await context.snapshot.slices(service));
  const registrable = pods.some(({ gate, containersReady }) => gate === 'closed' && containersReady);
  if (registrable && holdsFinalizer(service) && service.config?.targetType !== 'instance') return false;
  await syncReadinessGates(context, service, pods);
  return true;
}

/** The cheap reconcile for node and pod changes, which touches only targets. It has no outcome if a full one is needed. */
export async function syncTargets(
  context: LiveContext,
  service: ParsedService,
): Promise<Outcome | undefined> {
  const { snapshot, inventory, request, log } = context;
  if (request.scope === 'gates' && (await pollGates(context, service))) return DONE;
  if (!holdsFinalizer(service)) return service.config || service.hostname ? undefined : DONE;

  const owner = ownerFor(service, snapshot.cluster);
  const listed = (await inventory.ownedTargetGroups(owner)).filter((each) => isSynced(each, service));
  if (lacksTargetGroup(listed, service, owner)) return undefined;
  const types = listed.map(({ targetType }) => targetType);
  const [targetGroups, backends] = await Promise.all([
    request.scope === 'joined' ? assumeEmpty(listed) : withTargets(inventory, listed),
    readBackends(snapshot, service, { types, pods: request.scope === 'gates' }),
  ]);

  const targets = targetsToSync(targetGroups, service, backends);
  const steps = planTargetSync(targetGroups, targets);
  const applied = await apply(inventory.aws, steps, log);

  const newPods = types.includes('ip') && steps.some(({ kind }) => kind === 'register');
  if (newPods && (await mayLackRules(context, service, backends))) requestClusterReconcile(context);
  const onNodes = listed.flatMap((each) => (each.targetType === 'instance' && targets.get(each.arn)) || []);
  await followUpOnTargets(context, service, applied, onNodes);
  await syncReadinessGates(context, service, backends.pods);
  return applied.failure ? failed(asBlocked(applied.failure)) : DONE;
}
