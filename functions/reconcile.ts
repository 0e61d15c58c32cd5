import type { SQSEvent } from 'aws-lambda';
import { emptyCache } from '../shared/aws/cache.ts';
import { sqsQueue } from '../shared/aws/sqs.ts';
import { systemClock } from '../shared/core/clock.ts';
import { RecentReconciles } from '../shared/controller/reconcile/recent.ts';
import { reconcile } from '../shared/controller/reconcile/reconcile.ts';
import { processBatch, sqs } from './batch.ts';
import { clients } from './clients.ts';
import { lambda, runtime, wiring } from './environment.ts';

const reconciler = {
  ...runtime,
  clients,
  delay: sqsQueue(sqs, wiring().delayQueueUrl),
  cache: emptyCache(systemClock),
  recent: new RecentReconciles(),
};

export const handler = lambda((event: SQSEvent, ctx) =>
  processBatch(wiring().workQueueUrl, event, ctx, (bodies) => reconcile(reconciler, bodies, ctx)),
);
