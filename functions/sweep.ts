import { EC2Client } from '@aws-sdk/client-ec2';
import { ElasticLoadBalancingClient } from '@aws-sdk/client-elastic-load-balancing';
import { ElasticLoadBalancingV2Client } from '@aws-sdk/client-elastic-load-balancing-v2';
import { SQSClient } from '@aws-sdk/client-sqs';
import { STSClient } from '@aws-sdk/client-sts';
import { CLIENT_OPTIONS } from '../shared/aws/clients.ts';
import { sqsQueue } from '../shared/aws/sqs.ts';
import { sweep } from '../shared/sweep/sweep.ts';
import { eks, lambda, runtime, wiring, type Handler } from './environment.ts';
import { metric } from './metrics.ts';

const sweeper = {
  ...runtime,
  metric,
  clients: {
    ec2: new EC2Client(CLIENT_OPTIONS),
    elb: new ElasticLoadBalancingV2Client(CLIENT_OPTIONS),
    classic: new ElasticLoadBalancingClient(CLIENT_OPTIONS),
    sts: new STSClient(CLIENT_OPTIONS),
    eks,
  },
  work:
    runtime.settings.mode === 'controller'
      ? sqsQueue(new SQSClient(CLIENT_OPTIONS), wiring().workQueueUrl)
      : undefined,
};

export const handler: Handler<unknown> = lambda((event, ctx, { awsRequestId }) =>
  sweep(sweeper, awsRequestId, ctx, event),
);
