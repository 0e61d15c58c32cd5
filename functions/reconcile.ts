import { EC2Client } from '@aws-sdk/client-ec2';
import { ElasticLoadBalancingV2Client } from '@aws-sdk/client-elastic-load-balancing-v2';
import { SQSClient } from '@aws-sdk/client-sqs';
import { STSClient } from '@aws-sdk/client-sts';
import type { SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { CLIENT_OPTIONS } from '../shared/aws/clients.ts';
import { emptyCache } from '../shared/aws/cache.ts';
import { sqsQueue } from '../shared/aws/sqs.ts';
import { systemClock } from '../shared/core/clock.ts';
import { RecentReconciles } from '../shared/reconcile/recent.ts';
import { reconcile } from '../shared/reconcile/reconcile.ts';
import { processBatch } from './batch.ts';
import { eks, lambda, runtime, wiring, type Handler } from './environment.ts';

const reconciler = {
  ...runtime,
  clients: {
    ec2: new EC2Client(CLIENT_OPTIONS),
    elb: new ElasticLoadBalancingV2Client(CLIENT_OPTIONS),
    sts: new STSClient(CLIENT_OPTIONS),
    eks,
  },
  delay: sqsQueue(new SQSClient(CLIENT_OPTIONS), wiring().delayQueueUrl),
  cache: emptyCache(systemClock),
  recent: new RecentReconciles(),
};

export const handler: Handler<SQSEvent, SQSBatchResponse> = lambda((event, ctx) =>
  processBatch(event, (bodies) => reconcile(reconciler, bodies, ctx)),
);
