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

export const handler: Handler<SQSEvent, SQSBatchResponse> = lambda((event, ctx) =>
  processBatch(wiring().delayQueueUrl, event, ctx, (bodies) => route(router, bodies, ctx)),
);
