// Runs a batch's reconciles side by side, on one reading of AWS, and queues their follow-ups.
import { setMaxListeners } from 'node:events';
import { uniqBy } from 'es-toolkit';
import { type AwsCache, forgetBefore } from '../../aws/cache.ts';
import { type AwsRuntime, connect, openInventory } from '../../cluster/connect.ts';
import { ClusterSnapshot } from '../../cluster/snapshot.ts';
import { type Clock, SECOND } from '../../core/clock.ts';
import { asFailure, errorFields, messageOf } from '../../core/failure.ts';
import { withFields } from '../../core/log.ts';
import { type CallContext, withoutDeadline } from '../../core/retry.ts';
import type { ReconcileContext } from '../../engine/context.ts';
import { logged, thrown } from '../../engine/outcome.ts';
import { detailsOf, type FollowUp } from '../../model/work.ts';
import { followUpMessage, nodesChanged } from '../../queue/messages.ts';
import type { BatchResult, Queue, QueueMessage } from '../../queue/ports.ts';
import { messageGroupOf } from '../../queue/requests.ts';
import { type Job, jobsOf, readBatch } from './jobs.ts';
import { RecentReconciles } from './recent.ts';

export interface ReconcileRuntime extends AwsRuntime {
  delay: Queue;
  cache: AwsCache;
  recent: RecentReconciles;
}

/** `snapshot` is absent if the cluster is gone, or if connecting to it has ended in `failure`. */
export type ReconcileOne = (
  context: ReconcileContext,
  job: Job,
  cluster: { snapshot?: ClusterSnapshot; failure?: Error },
) => Promise<FollowUp[]>;

function messagesFor({ work, correlationId }: Job, next: FollowUp[], now: number): QueueMessage[] {
  const messages = next.map((each) => followUpMessage(each, correlationId, now));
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
  const { settings, cache, recent, delay } = runtime;
  const { clock } = ctx;
  const began = clock.now();
  const result: BatchResult = bodies.map(() => undefined);
  const batch = readBatch(bodies, recent, runtime.log);
  if (batch.length === 0) return result;

  const [connection] = await Promise.allSettled([connect(runtime, ctx)]);
  const cluster = connection.status === 'fulfilled' ? connection.value : undefined;
  const failure = connection.status === 'rejected' ? (connection.reason as Error) : undefined;
  const jobs = await jobsOf(batch, cluster, began);
  forgetBefore(cache, Math.max(...jobs.map(({ work }) => work.freshSince ?? 0)), clock);
  const inventory = openInventory(runtime, ctx, cache);
  const snapshot = cluster && new ClusterSnapshot(settings, cluster, inventory);
  // SQS delays by whole seconds, so follow-ups that leave together come back as one batch, and share its listings.
  const awaitTheOthers = meetingPoint(jobs.length, clock);

  const run = async (job: Job): Promise<void> => {
    const { owner, work, correlationId } = job;
    const log = withFields(runtime.log, { key: messageGroupOf(owner), correlationId });
    const context = { owner, work, settings, inventory, log };
    const next = await reconcileOne(context, job, { snapshot, failure }).catch((error: unknown) =>
      logged(context, thrown(context, error)),
    );
    await awaitTheOthers();
    try {
      await delay.send(messagesFor(job, next, clock.now()), withoutDeadline(ctx));
      recent.record(job.key, work.kind, began);
    } catch (error) {
      log.error(`Could not requeue: ${messageOf(error)}`, errorFields(error));
      for (const place of job.places) result[place] = asFailure(error);
    }
  };
  await Promise.all(jobs.map(run));
  return result;
}
