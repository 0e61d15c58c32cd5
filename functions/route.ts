import { SQSClient } from '@aws-sdk/client-sqs';
import type { SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { CLIENT_OPTIONS } from '../shared/aws/clients.ts';
import { sqsQueue } from '../shared/aws/sqs.ts';
import { routeDelayed, routeEvent } from '../shared/route/route.ts';
import { processBatch } from './batch.ts';
import { lambda, runtime, wiring, type Handler } from './environment.ts';

const sqs = new SQSClient(CLIENT_OPTIONS);
const router = {
  ...runtime,
  work: sqsQueue(sqs, wiring().workQueueUrl),
  delay: sqsQueue(sqs, wiring().delayQueueUrl),
};

const isBatch = (event: unknown): event is SQSEvent =>
  Array.isArray((event as Partial<SQSEvent> | null)?.Records);

export const handler: Handler<unknown, SQSBatchResponse | void> = lambda(async (event, ctx) =>
  isBatch(event)
    ? processBatch(event, (bodies) => routeDelayed(router, bodies, ctx))
    : routeEvent(router, event, ctx),
);
