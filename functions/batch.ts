import { BatchProcessor, EventType, processPartialResponse } from '@aws-lambda-powertools/batch';
import { SQSClient } from '@aws-sdk/client-sqs';
import type { SQSBatchResponse, SQSEvent, SQSRecord } from 'aws-lambda';
import { CLIENT_OPTIONS } from '../shared/aws/clients.ts';
import { showAfter } from '../shared/aws/sqs.ts';
import { SECOND } from '../shared/core/clock.ts';
import { asFailure, errorFields, messageOf } from '../shared/core/failure.ts';
import { type CallContext, withoutDeadline } from '../shared/core/retry.ts';
import { redeliverySeconds } from '../shared/queue/backoff.ts';
import type { BatchHandler } from '../shared/queue/ports.ts';
import { runtime } from './environment.ts';

export const sqs = new SQSClient(CLIENT_OPTIONS);

const processor = new BatchProcessor(EventType.SQS);

/** Less than what is left of the reserve once a function's other calls have been ended. */
const HASTEN_WITHIN_MS = 3 * SECOND;

/** Without this, a failed message hides for the queue's visibility timeout, which is minutes. */
async function hasten(queueUrl: string, failed: SQSRecord[], ctx: CallContext): Promise<void> {
  const messages = failed.map(({ receiptHandle, attributes }) => ({
    receiptHandle,
    seconds: redeliverySeconds(Number(attributes.ApproximateReceiveCount)),
  }));
  const hurried = { ...withoutDeadline(ctx), signal: AbortSignal.timeout(HASTEN_WITHIN_MS) };
  await showAfter(hurried, sqs, queueUrl, messages).catch((error: unknown) =>
    runtime.log.warn(`Could not bring a retry forward: ${messageOf(error)}`, errorFields(error)),
  );
}

/** Hands over the whole batch, whose messages share their reads, and tells SQS which ones to deliver again. */
export async function processBatch(
  queueUrl: string,
  event: SQSEvent,
  ctx: CallContext,
  handle: BatchHandler,
): Promise<SQSBatchResponse> {
  const { Records } = event;
  const result = await handle(Records.map(({ body }) => body)).catch((error: unknown) => {
    runtime.log.error(`A batch failed: ${messageOf(error)}`, errorFields(error));
    return Records.map(() => asFailure(error));
  });
  const failed = Records.filter((_, index) => result[index]);
  if (failed.length > 0) await hasten(queueUrl, failed, ctx);
  const settle = (record: SQSRecord): void => {
    const error = result[Records.indexOf(record)];
    if (error) throw error;
  };
  return processPartialResponse(event, settle, processor, { throwOnFullBatchFailure: false });
}
