import type { SQSEvent } from 'aws-lambda';
import { sqsQueue } from '../shared/aws/sqs.ts';
import { route } from '../shared/controller/route/route.ts';
import { processBatch, sqs } from './batch.ts';
import { lambda, runtime, wiring } from './environment.ts';

const router = {
  ...runtime,
  work: sqsQueue(sqs, wiring().workQueueUrl),
  delay: sqsQueue(sqs, wiring().delayQueueUrl),
};

export const handler = lambda((event: SQSEvent, ctx) =>
  processBatch(wiring().delayQueueUrl, event, ctx, (bodies) => route(router, bodies, ctx)),
);
