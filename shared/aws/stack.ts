import { type CloudFormationClient, DescribeStacksCommand } from '@aws-sdk/client-cloudformation';
import * as cloudWatch from '@aws-sdk/client-cloudwatch';
import { GetQueueAttributesCommand, type SQSClient } from '@aws-sdk/client-sqs';
import { MINUTE } from '../core/clock.ts';
import { METRIC, METRIC_NAMESPACE } from '../core/deployment.ts';
import { hasCode, messageOf } from '../core/failure.ts';
import type { CallContext } from '../core/retry.ts';
import { allPages, call } from './call.ts';

/** What `berth doctor` reads of a deployed stack. */

export interface StackClients {
  cloudFormation: CloudFormationClient;
  cloudWatch: cloudWatch.CloudWatchClient;
  sqs: SQSClient;
}

export type StackAccess = CallContext & StackClients;

export interface Stack {
  name: string;
  status: string;
  statusReason?: string;
  createdAt: number;
  outputs: Partial<Record<string, string>>;
}

export async function describeStack(aws: StackAccess, name: string): Promise<Stack | undefined> {
  const command = new DescribeStacksCommand({ StackName: name });
  const reply = await call(aws, aws.cloudFormation, command).catch((error: unknown) => {
    // CloudFormation has no error code for a missing stack.
    if (!hasCode(error, 'ValidationError') || !messageOf(error).includes('does not exist')) throw error;
  });
  const [stack] = reply?.Stacks ?? [];
  if (!stack) return undefined;
  const { StackStatus: status = 'UNKNOWN', StackStatusReason: statusReason, Outputs = [] } = stack;
  const outputs = Object.fromEntries(Outputs.map((each) => [each.OutputKey ?? '', each.OutputValue]));
  return { name, status, statusReason, createdAt: stack.CreationTime?.getTime() ?? 0, outputs };
}

/** The minute in which `watch` last reported, if it has in the last hour. */
export async function lastHeartbeat(
  aws: StackAccess,
  dimensions: Record<string, string>,
): Promise<number | undefined> {
  const now = aws.clock.now();
  const command = new cloudWatch.GetMetricStatisticsCommand({
    Namespace: METRIC_NAMESPACE,
    MetricName: METRIC.watchAlive,
    Dimensions: Object.entries(dimensions).map(([Name, Value]) => ({ Name, Value })),
    StartTime: new Date(now - 60 * MINUTE),
    EndTime: new Date(now + MINUTE),
    Period: 60,
    Statistics: ['Sum'],
  });
  const { Datapoints = [] } = await call(aws, aws.cloudWatch, command);
  const times = Datapoints.flatMap(({ Sum, Timestamp }) => (Sum && Timestamp ? Timestamp.getTime() : []));
  return times.length > 0 ? Math.max(...times) : undefined;
}

export async function countMessages(aws: StackAccess, QueueUrl: string): Promise<number> {
  const command = new GetQueueAttributesCommand({
    QueueUrl,
    AttributeNames: ['ApproximateNumberOfMessages'],
  });
  return Number((await call(aws, aws.sqs, command)).Attributes?.ApproximateNumberOfMessages);
}

export interface Alarm {
  name: string;
  firing: boolean;
}

export async function describeAlarms(aws: StackAccess, AlarmNames: string[]): Promise<Alarm[]> {
  const pages = await allPages(aws, aws.cloudWatch, cloudWatch.DescribeAlarmsCommand, { AlarmNames });
  const alarms = pages.flatMap((page) => page.MetricAlarms ?? []);
  return alarms.map(({ AlarmName = '', StateValue }) => ({
    name: AlarmName,
    firing: StateValue === 'ALARM',
  }));
}
