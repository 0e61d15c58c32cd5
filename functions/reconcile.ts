import type { SQSEvent } from 'aws-lambda';
import { emptyCache } from '../shared/aws/cache.ts';
import { Limiter } from '../shared/aws/limiter.ts';
import { sqsQueue } from '../shared/aws/sqs.ts';
import { RecentReconciles } from '../shared/controller/reconcile/recent.ts';
import { reconcile } from '../shared/controller/reconcile/reconcile.ts';
import { Triage } from '../shared/controller/reconcile/triage.ts';
import { systemClock } from '../shared/core/clock.ts';
import { CONCURRENCY } from '../shared/core/deployment.ts';
import { processBatch, sqs } from './batch.ts';
import { clients } from './clients.ts';
import { lambda, runtime, wiring } from './environment.ts';

const reconciler = {
  ...runtime,
  clients,
  delay: sqsQueue(sqs, wiring().delayQueueUrl),
  cache: emptyCache(systemClock),
  recent: new RecentReconciles(),
  triage: new Triage(systemClock, new Limiter(systemClock, runtime.settings, CONCURRENCY.reconcile)),
};

export const handler = lambda((event: SQSEvent, ctx) =>
  processBatch(wiring().workQueueUrl, event, ctx, (bodies) => reconcile(reconciler, bodies, ctx)),
);
