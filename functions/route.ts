import type { SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { sqsQueue } from '../shared/aws/sqs.ts';
import { route } from '../shared/controller/route/route.ts';
import { processBatch, sqs } from './batch.ts';
import { lambda, runtime, wiring, type Handler } from './environment.ts';

const router = {
  ...runtime,
  work: sqsQueue(sqs, wiring().workQueueUrl),
  delay: sqsQueue(sqs, wiring().delayQueueUrl),
};

const isBatch = (event: unknown): event is SQSEvent =>
  Array.isArray((event as Partial<SQSEvent> | null)?.Records);

export const handler: Handler<unknown, SQSBatchResponse | undefined> = lambda(async (event, ctx) => {
  if (isBatch(event)) {
    return processBatch(wiring().delayQueueUrl, event, ctx, (bodies) => route(router, bodies, ctx));
  }
  // Format 1's rule invoked this function directly, and its last events can arrive after an upgrade.
  const [failure] = await route(router, [JSON.stringify(event)], ctx);
  if (failure) throw failure;
  return undefined;
});
