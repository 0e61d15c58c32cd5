import { BatchProcessor, EventType, processPartialResponse } from '@aws-lambda-powertools/batch';
import type { SQSBatchResponse, SQSEvent, SQSRecord } from 'aws-lambda';
import type { BatchHandler } from '../shared/queue/ports.ts';

const processor = new BatchProcessor(EventType.SQS);

/** Hands over the whole batch, whose messages share their reads, and tells SQS which ones to deliver again. */
export async function processBatch(event: SQSEvent, handle: BatchHandler): Promise<SQSBatchResponse> {
  const result = await handle(event.Records.map(({ body }) => body));
  const settle = (record: SQSRecord): void => {
    const error = result[event.Records.indexOf(record)];
    if (error) throw error;
  };
  return processPartialResponse(event, settle, processor, { throwOnFullBatchFailure: false });
}
