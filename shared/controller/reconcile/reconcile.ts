import { setMaxListeners } from 'node:events';
import { compact, groupBy } from 'es-toolkit';
import pMap from 'p-map';
import { type AwsCache, forgetBefore } from '../../aws/cache.ts';
import { SECOND } from '../../core/clock.ts';
import { asFailure, errorFields, messageOf } from '../../core/failure.ts';
import { withFields } from '../../core/log.ts';
import { type CallContext, withoutDeadline } from '../../core/retry.ts';
import { SERVICES } from '../../kube/api.ts';
import { awaitsRetry, parseFullName } from '../../model/service.ts';
import { type AwsRuntime, connect, openInventory } from '../../cluster/connect.ts';
import { ClusterSnapshot } from '../../cluster/snapshot.ts';
import { sentAt } from '../../queue/messages.ts';
import type { BatchResult, Queue } from '../../queue/ports.ts';
import { mergeRequests, messageGroupOf, parseRequest, type ReconcileRequest } from '../../queue/requests.ts';
import { reconcileCluster } from '../../engine/ensure-cluster.ts';
import type { ReconcileContext } from '../../engine/context.ts';
import { finalizeDeletedCluster } from './finalize.ts';
import { attempt, DONE, logOutcome, type Outcome, respond } from '../../engine/outcome.ts';
import type { RecentReconciles } from './recent.ts';
import { reconcileService } from './service.ts';

export interface ReconcileRuntime extends AwsRuntime {
  delay: Queue;
  cache: AwsCache;
  recent: RecentReconciles;
}

type Received = { request: ReconcileRequest; index: number };

const ownerKey = (request: ReconcileRequest): string =>
  `${request.clusterUid ?? ''} ${messageGroupOf(request)}`;

/** The requests that still ask for something, each with its index in the batch. The rest are dropped. */
function readBatch({ log, recent }: ReconcileRuntime, bodies: string[]): Received[] {
  return bodies.flatMap((body, index) => {
    try {
      const request = parseRequest(body);
      return recent.cover(ownerKey(request), request) ? [] : { request, index };
    } catch (error) {
      log.warn(`Refused a message: ${messageOf(error)}`);
      return [];
    }
  });
}

/** Makes AWS match each owner that the batch names, in one reconcile for each. */
export async function reconcile(
  runtime: ReconcileRuntime,
  bodies: string[],
  ctx: CallContext,
): Promise<BatchResult> {
  const { settings, cache, recent, delay } = runtime;
  const began = ctx.clock.now();
  const result: BatchResult = bodies.map(() => undefined);
  const batch = readBatch(runtime, bodies);
  if (batch.length === 0) return result;

  const [connection] = await Promise.allSettled([connect(runtime, ctx)]);
  const cluster = connection.status === 'fulfilled' ? connection.value : undefined;

  const byOwner = groupBy(
    batch.map(({ request, index }) => ({
      request: request.clusterUid === cluster?.uid ? { ...request, clusterUid: undefined } : request,
      index,
    })),
    ({ request }) => ownerKey(request),
  );
  // With every Service read first, the reconciles move in step and their look-ups can share calls.
  const work = compact(
    await pMap(Object.entries(byOwner), async ([owner, received]) => {
      const [first, ...rest] = received.map(({ request }) => request);
      if (!first) return undefined;
      const merged = mergeRequests([first, ...rest]);
      const name = parseFullName(merged.service ?? '');
      const service = name && !merged.clusterUid ? cluster?.kube.get(SERVICES, name) : undefined;
      const read = await service?.catch(() => undefined);
      const request: ReconcileRequest =
        read && awaitsRetry(read)
          ? { ...merged, scope: 'full', freshSince: merged.freshSince ?? began }
          : merged;
      forgetBefore(cache, request.freshSince ?? 0, ctx.clock);
      return { owner, request, received, name, service };
    }),
  );
  const inventory = openInventory(runtime, ctx, cache);
  const snapshot = cluster && new ClusterSnapshot(settings, cluster, inventory);

  // SQS delays by whole seconds, so follow-ups that leave together come back as one batch, and share its listings.
  let unfinished = work.length;
  const allFinished = new AbortController();
  setMaxListeners(0, allFinished.signal);
  const awaitTheOthers = async (): Promise<void> =>
    --unfinished > 0 ? ctx.clock.sleep(SECOND, allFinished.signal) : allFinished.abort();

  const run = async ({ owner, request, received, name, service }: (typeof work)[number]): Promise<void> => {
    const { correlationId } = request;
    const log = withFields(runtime.log, { key: messageGroupOf(request), correlationId });
    const context: ReconcileContext = { request, settings, inventory, log, followUps: [] };
    const dispatch = async (): Promise<Outcome> => {
      if (request.clusterUid) return finalizeDeletedCluster(context, request.clusterUid, snapshot);
      if (connection.status === 'rejected') throw connection.reason;
      if (snapshot && !name) return reconcileCluster({ ...context, snapshot });
      if (snapshot && name) await reconcileService({ ...context, snapshot }, name, await service);
      return DONE;
    };
    const outcome = await attempt(context, dispatch());
    logOutcome(context, outcome, respond(context, outcome));
    await awaitTheOthers();
    try {
      const followUps = context.followUps.map((each) => sentAt(ctx.clock.now(), each));
      await delay.send(followUps, withoutDeadline(ctx));
      recent.record(owner, request.scope, began);
    } catch (error) {
      log.error(`Could not requeue: ${messageOf(error)}`, errorFields(error));
      for (const { index } of received) result[index] = asFailure(error);
    }
  };
  await Promise.all(work.map(run));
  return result;
}
