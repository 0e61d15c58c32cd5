import type { Inventory } from '../aws/inventory.ts';
import type { Log } from '../core/log.ts';
import type { Settings } from '../core/settings.ts';
import type { ClusterSnapshot } from '../cluster/snapshot.ts';
import { backoffSeconds } from '../queue/backoff.ts';
import { requestWithin } from '../queue/messages.ts';
import type { QueueMessage } from '../queue/ports.ts';
import type { ReconcileRequest, ReconcileScope } from '../queue/requests.ts';

/** One reconcile of one owner: a Service, or the cluster. */
export interface ReconcileContext {
  request: ReconcileRequest;
  settings: Settings;
  inventory: Inventory;
  log: Log;
  /** For the delay queue. They are sent before the request is acknowledged. */
  followUps: QueueMessage[];
}

/** A reconcile in the cluster that answers. */
export interface LiveContext extends ReconcileContext {
  snapshot: ClusterSnapshot;
}

export function now({ inventory }: ReconcileContext): number {
  return inventory.aws.clock.now();
}

/** How many reconciles in a row have asked for this one. */
export function attemptOf({ request }: ReconcileContext): number {
  return request.retry?.attempt ?? 0;
}

/** Three retries take 14 s, by when AWS's listings and IAM show what an earlier reconcile has written. */
export function mayStillLag(context: ReconcileContext): boolean {
  return attemptOf(context) < 3;
}

/** Asks for this reconcile again after the backoff. `since` is when the trouble began. */
export function requeue(
  context: ReconcileContext,
  scope: ReconcileScope,
  since = context.request.retry?.since ?? now(context),
): void {
  const attempt = attemptOf(context) + 1;
  const health = scope === 'health' ? context.request.health : undefined;
  const request = {
    ...context.request,
    scope,
    retry: { attempt, since },
    health,
    obstacle: undefined,
  };
  context.followUps.push(requestWithin(request, backoffSeconds(attempt), now(context)));
}

/** Asks for the cluster's own reconcile. All who ask within a second get the same one. */
export function requestClusterReconcile(context: ReconcileContext): void {
  const { clusterUid, swept, correlationId, freshSince } = context.request;
  const ofDeletedCluster = clusterUid && { clusterUid, swept };
  const request: ReconcileRequest = { v: 1, scope: 'full', correlationId, freshSince, ...ofDeletedCluster };
  context.followUps.push(requestWithin(request, 1, now(context)));
}
