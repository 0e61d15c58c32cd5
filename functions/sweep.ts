import { SQSClient } from '@aws-sdk/client-sqs';
import { CLIENT_OPTIONS } from '../shared/aws/clients.ts';
import { sqsQueue } from '../shared/aws/sqs.ts';
import { sweep, SweepMemory } from '../shared/controller/sweep/sweep.ts';
import { clients } from './clients.ts';
import { lambda, runtime, wiring } from './environment.ts';
import { metric } from './metrics.ts';

const hasQueue = runtime.settings.mode === 'controller';
const work = hasQueue ? sqsQueue(new SQSClient(CLIENT_OPTIONS), wiring().workQueueUrl) : undefined;
const sweeper = { ...runtime, metric, clients, work, memory: new SweepMemory() };

export const handler = lambda((event, ctx, { awsRequestId }) => sweep(sweeper, awsRequestId, ctx, event));
