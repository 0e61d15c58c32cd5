// Runs a batch's reconciles side by side, on one reading of AWS, and queues their follow-ups and the jobs that must wait.
import { setMaxListeners } from 'node:events';
import { uniqBy } from 'es-toolkit';
import { type AwsCache, forgetBefore } from '../../aws/cache.ts';
import { type AwsRuntime, connect, openInventory } from '../../cluster/connect.ts';
import { ClusterSnapshot } from '../../cluster/snapshot.ts';
import { type Clock, SECOND } from '../../core/clock.ts';
import { asFailure, errorFields, messageOf } from '../../core/failure.ts';
import { type Log, withFields } from '../../core/log.ts';
import { type CallContext, withoutDeadline } from '../../core/retry.ts';
import type { ReconcileContext } from '../../engine/context.ts';
import { logged, thrown } from '../../engine/outcome.ts';
import { detailsOf, type FollowUp } from '../../model/work.ts';
import { laterRequest, nodesChanged } from '../../queue/messages.ts';
import type { BatchResult, Queue, QueueMessage } from '../../queue/ports.ts';
import { messageGroupOf } from '../../queue/requests.ts';
import { creationLine } from './creation-line.ts';
import { type Job, jobsOf, readBatch } from './jobs.ts';
import { RecentReconciles } from './recent.ts';
import { Triage } from './triage.ts';

export interface ReconcileRuntime extends AwsRuntime {
  delay: Queue;
  cache: AwsCache;
  recent: RecentReconciles;
  triage: Triage;
}

/** `snapshot` is absent if the cluster is gone, or if connecting to it has ended in `failure`. */
export type ReconcileOne = (
  context: ReconcileContext,
  job: Job,
  cluster: { snapshot?: ClusterSnapshot; failure?: Error },
) => Promise<FollowUp[]>;

function messagesFor({ work, correlationId }: Job, next: FollowUp[], now: number): QueueMessage[] {
  const messages = next.map(({ at, ...request }) => laterRequest({ ...request, correlationId }, at, now));
  if (detailsOf(work).missedNodes) messages.push(nodesChanged('targets', correlationId, now));
  return uniqBy(messages, ({ body }) => body);
}

/** Gives a function that waits until all `count` callers have come, or for one second. */
function meetingPoint(count: number, clock: Clock): () => Promise<void> {
  const allCame = new AbortController();
  setMaxListeners(0, allCame.signal);
  return async () => (--count > 0 ? clock.sleep(SECOND, allCame.signal) : allCame.abort());
}

export async function runBatch(
  runtime: ReconcileRuntime,
  bodies: string[],
  ctx: CallContext,
  reconcileOne: ReconcileOne,
): Promise<BatchResult> {
  const { settings, cache, recent, delay, triage } = runtime;
  const { clock } = ctx;
  const began = clock.now();
  const result: BatchResult = bodies.map(() => undefined);
  const batch = readBatch(bodies, recent, runtime.log);
  if (batch.length === 0) return result;

  const [connection] = await Promise.allSettled([connect(runtime, ctx)]);
  const cluster = connection.status === 'fulfilled' ? connection.value : undefined;
  const failure = connection.status === 'rejected' ? (connection.reason as Error) : undefined;
  const line = cluster && creationLine(cluster.kube, settings, began, triage.limiter.isCrowded);
  const jobs = await jobsOf(batch, cluster, began, line);
  const { putOff, isPrepaid } = triage.decide(jobs, bodies.length);
  forgetBefore(cache, Math.max(...jobs.map(({ work }) => work.freshSince ?? 0)), clock);
  const inventory = openInventory(runtime, triage.limiter.pace(ctx, isPrepaid), cache);
  const snapshot = cluster && new ClusterSnapshot(settings, cluster, inventory);
  // SQS delays by whole seconds, so follow-ups that leave together come back as one batch, and share its listings.
  const awaitTheOthers = meetingPoint(jobs.length - putOff.size, clock);

  const requeue = async (job: Job, messages: QueueMessage[], log: Log): Promise<boolean> => {
    try {
      await delay.send(messages, withoutDeadline(ctx));
      return true;
    } catch (error) {
      log.error(`Could not requeue: ${messageOf(error)}`, errorFields(error));
      for (const place of job.places) result[place] = asFailure(error);
      return false;
    }
  };
  const run = async (job: Job): Promise<unknown> => {
    const { owner, work, correlationId } = job;
    const log = withFields(runtime.log, { key: messageGroupOf(owner), correlationId });
    const at = putOff.get(job);
    if (at !== undefined) {
      const origin = job.origin === 'turn' ? undefined : job.origin;
      const again = { ...job, origin, putOffAt: job.putOffAt ?? began };
      return requeue(job, [laterRequest(again, at, clock.now())], log);
    }
    const context = { owner, work, settings, inventory, log };
    const next = await reconcileOne(context, job, { snapshot, failure }).catch((error: unknown) =>
      logged(context, thrown(context, error)),
    );
    triage.finish(job);
    await awaitTheOthers();
    const isQueued = await requeue(job, messagesFor(job, next, clock.now()), log);
    return isQueued && recent.record(job.key, work.kind, began);
  };
  await Promise.all(jobs.map(run));
  return result;
}
