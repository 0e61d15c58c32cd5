import { DescribeStacksCommand, type CloudFormationClient } from '@aws-sdk/client-cloudformation';
import {
  DescribeAlarmsCommand,
  GetMetricStatisticsCommand,
  type CloudWatchClient,
} from '@aws-sdk/client-cloudwatch';
import { GetQueueAttributesCommand, type SQSClient } from '@aws-sdk/client-sqs';
import { MINUTE } from '../clock.ts';
import { METRIC, METRIC_NAMESPACE } from '../model/deployment.ts';
import { hasCode, messageOf } from '../model/failure.ts';
import type { Budget } from '../retry.ts';
import { allPages, call } from './call.ts';

/** What `berth doctor` reads of a deployed stack. */

export interface StackClients {
  cloudFormation: CloudFormationClient;
  cloudWatch: CloudWatchClient;
  sqs: SQSClient;
}

type Access = Budget & StackClients;

export interface Stack {
  name: string;
  status: string;
  statusReason?: string;
  createdAt: number;
  outputs: Partial<Record<string, string>>;
}

export async function describeStack(aws: Access, name: string): Promise<Stack | undefined> {
  try {
    const { Stacks: [stack] = [] } = await call(
      aws,
      aws.cloudFormation,
      new DescribeStacksCommand({ StackName: name }),
    );
    return (
      stack && {
        name,
        status: stack.StackStatus ?? 'UNKNOWN',
        statusReason: stack.StackStatusReason,
        createdAt: stack.CreationTime?.getTime() ?? 0,
        outputs: Object.fromEntries(
          (stack.Outputs ?? []).map(({ OutputKey = '', OutputValue }) => [OutputKey, OutputValue]),
        ),
      }
    );
  } catch (error) {
    // CloudFormation has no code of its own for this.
    if (hasCode(error, 'ValidationError') && messageOf(error).includes('does not exist')) return undefined;
    throw error;
  }
}

/** The minute in which `watch` last reported, if it has in the last hour. */
export async function lastHeartbeat(aws: Access, clusterName: string): Promise<number | undefined> {
  const now = aws.clock.now();
  const command = new GetMetricStatisticsCommand({
    Namespace: METRIC_NAMESPACE,
    MetricName: METRIC.watchAlive,
    Dimensions: [{ Name: 'cluster', Value: clusterName }],
    StartTime: new Date(now - 60 * MINUTE),
    EndTime: new Date(now + MINUTE),
    Period: 60,
    Statistics: ['Sum'],
  });
  const { Datapoints = [] } = await call(aws, aws.cloudWatch, command);
  const times = Datapoints.flatMap(({ Sum, Timestamp }) => (Sum && Timestamp ? Timestamp.getTime() : []));
  return times.length > 0 ? Math.max(...times) : undefined;
}

export async function countMessages(aws: Access, QueueUrl: string): Promise<number> {
  const command = new GetQueueAttributesCommand({
    QueueUrl,
    AttributeNames: ['ApproximateNumberOfMessages'],
  });
  return Number((await call(aws, aws.sqs, command)).Attributes?.ApproximateNumberOfMessages);
}

export interface Alarm {
  name: string;
  firing: boolean;
  description: string;
}

export async function describeAlarms(aws: Access, AlarmNames: string[]): Promise<Alarm[]> {
  const alarms = await allPages(async (NextToken) => {
    const page = await call(aws, aws.cloudWatch, new DescribeAlarmsCommand({ AlarmNames, NextToken }));
    return [page.MetricAlarms, page.NextToken];
  });
  return alarms.map(({ AlarmName = '', StateValue, AlarmDescription = '' }) => ({
    name: AlarmName,
    firing: StateValue === 'ALARM',
    description: AlarmDescription,
  }));
}
