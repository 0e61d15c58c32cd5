import type { AwsCache } from '../aws/cache.ts';
import { asFailure, errorFields, messageOf } from '../core/failure.ts';
import { withFields } from '../core/log.ts';
import { type CallContext, withoutDeadline } from '../core/retry.ts';
import { SERVICES } from '../kube/api.ts';
import { parseFullName } from '../model/service.ts';
import { type AwsRuntime, connect, openInventory } from '../observe/cluster.ts';
import { ClusterSnapshot } from '../observe/snapshot.ts';
import type { BatchResult, Queue } from '../queue/ports.ts';
import { mergeRequests, messageGroupOf, parseRequest, type ReconcileRequest } from '../queue/requests.ts';
import { reconcileCluster } from './backend-group.ts';
import type { ReconcileContext } from './context.ts';
import { finalizeDeletedCluster } from './finalize.ts';
import { attempt, DONE, logOutcome, type Outcome, respond } from './outcome.ts';
import type { RecentReconciles } from './recent.ts';
import { reconcileService } from './service.ts';

export interface ReconcileRuntime extends AwsRuntime {
  delay: Queue;
  cache: AwsCache;
  recent: RecentReconciles;
}

/** The hints of each key in the batch, with their places in it. What cannot be read is dropped. */
function byKey(
  { log }: ReconcileRuntime,
  bodies: string[],
  liveUid: string | undefined,
): Map<string, { requests: ReconcileRequest[]; places: number[] }> {
  const keys = new Map<string, { requests: ReconcileRequest[]; places: number[] }>();
  for (const [place, body] of bodies.entries()) {
    try {
      const parsed = parseRequest(body);
      const request = parsed.clusterUid === liveUid ? { ...parsed, clusterUid: undefined } : parsed;
      const key = `${request.clusterUid ?? ''} ${messageGroupOf(request)}`;
      const { requests = [], places = [] } = keys.get(key) ?? {};
      keys.set(key, { requests: [...requests, request], places: [...places, place] });
    } catch (error) {
      log.warn(`Refused a message: ${messageOf(error)}`);
    }
  }
  return keys;
}

/** Makes AWS match each key that the batch names, in one pass for each. */
export async function reconcile(
  runtime: ReconcileRuntime,
  bodies: string[],
  ctx: CallContext,
): Promise<BatchResult> {
  const { settings, cache, recent, delay } = runtime;
  const began = ctx.clock.now();
  const inventory = openInventory(runtime, ctx, cache);
  const [connection] = await Promise.allSettled([connect(runtime, ctx)]);
  const cluster = connection.status === 'fulfilled' ? connection.value : undefined;
  const snapshot = cluster && new ClusterSnapshot(settings, cluster, inventory);

  const work = [...byKey(runtime, bodies, cluster?.uid)].flatMap(([key, { requests, places }]) => {
    const [first, ...rest] = requests.filter((request) => !recent.cover(key, request));
    if (!first) return [];
    const request = mergeRequests([first, ...rest]);
    const name = parseFullName(request.service ?? '');
    const service =
      name && snapshot && !request.clusterUid ? snapshot.cluster.kube.get(SERVICES, name) : undefined;
    return { key, request, places, name, service };
  });
  // With every Service read first, the passes move in step and their look-ups can share calls.
  await Promise.allSettled(work.flatMap(({ service }) => service ?? []));

  const result: BatchResult = bodies.map(() => undefined);
  const run = async ({ key, request, places, name, service }: (typeof work)[number]): Promise<void> => {
    const log = withFields(runtime.log, {
      key: messageGroupOf(request),
      correlationId: request.correlationId,
    });
    const context: ReconcileContext = { request, settings, inventory, log, followUps: [] };
    const dispatch = async (): Promise<Outcome> => {
      if (request.clusterUid) {
        return finalizeDeletedCluster(context, request.clusterUid, snapshot);
      }
      if (connection.status === 'rejected') throw connection.reason;
      if (snapshot && !name) return reconcileCluster({ ...context, snapshot });
      if (snapshot && name) await reconcileService({ ...context, snapshot }, name, await service);
      return DONE;
    };
    const outcome = await attempt(context, dispatch());
    logOutcome(context, outcome, respond(context, outcome));
    try {
      await delay.send(context.followUps, withoutDeadline(ctx));
      recent.record(key, request.scope, began);
    } catch (error) {
      log.error(`Could not requeue: ${messageOf(error)}`, errorFields(error));
      for (const place of places) result[place] = asFailure(error);
    }
  };
  await Promise.all(work.map(run));
  return result;
}
