import type { Inventory } from '../aws/inventory.ts';
import type { Log } from '../core/log.ts';
import type { Settings } from '../core/settings.ts';
import type { ClusterSnapshot } from '../observe/snapshot.ts';
import { backoffSeconds } from '../queue/backoff.ts';
import { requestWithin } from '../queue/messages.ts';
import type { QueueMessage } from '../queue/ports.ts';
import type { ReconcileRequest, ReconcileScope } from '../queue/requests.ts';

/** One look at one key. */
export interface ReconcileContext {
  request: ReconcileRequest;
  settings: Settings;
  inventory: Inventory;
  log: Log;
  /** For the delay queue. They are sent before the hint is acknowledged. */
  followUps: QueueMessage[];
}

/** A pass for a key of the cluster that answers. */
export interface LiveContext extends ReconcileContext {
  snapshot: ClusterSnapshot;
}

export function now({ inventory }: ReconcileContext): number {
  return inventory.aws.clock.now();
}

/** How many passes in a row have asked for this one. */
export function attemptOf({ request }: ReconcileContext): number {
  return request.retry?.attempt ?? 0;
}

/** Comes back to this key after the backoff. `since` is when the trouble began. */
export function requeue(
  context: ReconcileContext,
  scope: ReconcileScope,
  since = context.request.retry?.since ?? now(context),
): void {
  const attempt = attemptOf(context) + 1;
  context.followUps.push(
    requestWithin(
      { ...context.request, scope, retry: { attempt, since } },
      backoffSeconds(attempt),
      now(context),
    ),
  );
}

/** Asks for a pass of the cluster key. All who ask within a second get the same one. */
export function requestClusterReconcile(context: ReconcileContext): void {
  const { clusterUid, swept, correlationId } = context.request;
  const request: ReconcileRequest = {
    v: 1,
    scope: 'full',
    correlationId,
    ...(clusterUid && { clusterUid, swept }),
  };
  context.followUps.push(requestWithin(request, 1, now(context)));
}
