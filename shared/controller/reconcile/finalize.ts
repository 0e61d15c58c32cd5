// What the reconciler does for resources that no wanted Service claims.
import { compact } from 'es-toolkit';
import type { Blocker } from '../../orphans/delete/blockers.ts';
import { Deleter } from '../../orphans/delete/deleter.ts';
import { hasCode } from '../../core/failure.ts';
import { releaseService } from '../../kube/writes.ts';
import { isBoundByAnother } from '../../model/binding.ts';
import { diagnostic } from '../../model/diagnostic.ts';
import type { Service, ServiceName } from '../../model/kubernetes.ts';
import { isClaimed, parseFullName } from '../../model/service.ts';
import { readOwnSet, type Sources, judgeOwnSet } from '../../orphans/read-evidence.ts';
import type { ClusterSnapshot } from '../../cluster/snapshot.ts';
import type { Decision } from '../../orphans/decide.ts';
import type { Policy } from '../../orphans/evidence.ts';
import type { Finding } from '../../orphans/findings.ts';
import type { ResourceSet } from '../../model/resources.ts';
import { requestAt } from '../../queue/messages.ts';
import { emptyBoundGroups, emptyStrandedGroups } from '../../sources/service/bindings.ts';
import {
  type LiveContext,
  now,
  type ReconcileContext,
  requestClusterReconcile,
} from '../../engine/context.ts';
import { DONE, failed, type Outcome } from '../../engine/outcome.ts';
import { syncReadinessGates } from '../../engine/readiness-gates.ts';
import { announce, warn } from '../../sources/service/report.ts';

function outcomeOf([blocker]: Blocker[]): Outcome {
  if (!blocker?.failure) return DONE;
  const { what, why, failure } = blocker;
  if (!hasCode(failure, 'DependencyViolation', 'ResourceInUse')) return failed(failure);
  const interfaces = failure.kind === 'conflict' && failure.code === 'DependencyViolation';
  const message = interfaces
    ? `Waiting for AWS to release the network interfaces of ${what}.`
    : `Waiting to delete ${what}: ${why}`;
  return { kind: 'waiting', cause: diagnostic('DeletionPending', message) };
}

/** Decides on a set and carries the decision out. The second observation of an orphan is a sweep's to make. */
export async function deleteResources(
  context: ReconcileContext,
  sources: Sources,
  set: ResourceSet,
): Promise<[Outcome, Finding]> {
  const { request, settings, log } = context;
  const brake = request.braked ? 'on' : request.swept ? 'off' : 'unknown';
  const policy: Policy = {
    actor: 'reconciler',
    now: now(context),
    graceSeconds: settings.graceSeconds,
    // Stryker disable next-line BooleanLiteral: the reconciler only ever weighs berth's own
    includeForeign: false,
    brake,
  };
  const finding = await judgeOwnSet(sources, set, policy);
  // The reconcile that deletes a backend group's last user asks for the group's.
  if (finding.decision.action === 'delete' && set.users.length > 0) return [DONE, finding];
  return [outcomeOf(await new Deleter(log).execute(sources, [finding])), finding];
}

export async function removeFinalizer(
  context: LiveContext,
  service: Service,
  decision: Decision | undefined,
): Promise<void> {
  const { snapshot } = context;
  await syncReadinessGates(
    context,
    service,
    await snapshot.unreadyPods(service, await snapshot.slices(service)),
  );
  const [reason, message] =
    decision?.action === 'retain' || decision?.action === 'keep'
      ? ['Retained', `The NLB is retained: ${decision.why}. A new Service of this name takes it over.`]
      : ['Removed', 'Everything that berth made for this Service is removed.'];
  await announce(context, service, { type: 'Normal', reason, message, occasion: service.resourceVersion });
  await releaseService(snapshot.cluster.kube, service);
  context.log.info('Released the Service');
}

/** Deletes or retains what berth made for a Service that no longer wants an NLB. */
export async function giveUpResources(
  context: LiveContext,
  name: ServiceName,
  service: Service | undefined,
): Promise<[Outcome, Decision?]> {
  const { snapshot, inventory } = context;
  const set = await readOwnSet(inventory, snapshot.cluster.uid, name);
  if (!set) return [DONE];
  const [outcome, { decision }] = await deleteResources(
    context,
    { inventory, snapshot, services: compact([service]) },
    set,
  );
  return [outcome, decision];
}

/** For a Service that is absent or not wanted: leaves its bound groups, gives up its resources, and removes the finalizer. */
export async function finalize(
  context: LiveContext,
  name: ServiceName,
  service: Service | undefined,
): Promise<Outcome> {
  const { request, settings } = context;
  if (service && isBoundByAnother(service, settings.loadBalancerClass)) return DONE;
  const emptying = service?.bound ? await emptyBoundGroups(context, service) : DONE;
  if (!service && request.stranded) await emptyStrandedGroups(context, name, request.stranded);
  const [outcome, decision] = await giveUpResources(context, name, service);
  if (outcome.kind !== 'done') return outcome;
  if (emptying.kind !== 'done') return emptying;

  const claimed = service && isClaimed(service);
  if (decision?.verdict === 'in-use') {
    if (claimed) {
      await warn(context, service, 'Unrecognised', `berth leaves the NLB as it is: ${decision.why}.`);
    }
    return DONE;
  }
  if (claimed) await removeFinalizer(context, service, decision);
  if (claimed || !decision || decision.action === 'delete') requestClusterReconcile(context);
  return DONE;
}

/** For the resources of a cluster that does not answer. It needs no Kubernetes API: only EKS can give evidence. */
export async function finalizeDeletedCluster(
  context: ReconcileContext,
  uid: string,
  snapshot: ClusterSnapshot | undefined,
): Promise<Outcome> {
  const { request, inventory } = context;
  const name = parseFullName(request.service ?? '');
  const set = await readOwnSet(inventory, uid, name);
  if (!set) return DONE;
  const [outcome, { decision }] = await deleteResources(context, { inventory, snapshot, services: [] }, set);
  // With the watch gone, the next sweep may be a quarter of an hour away, and a VPC's deletion is waiting.
  if (decision.due) {
    context.followUps.push(requestAt({ ...request, retry: undefined }, decision.due, now(context)));
  }
  if (name && decision.action === 'delete' && outcome.kind === 'done') requestClusterReconcile(context);
  return outcome;
}
