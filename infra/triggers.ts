import { Duration } from 'aws-cdk-lib';
import { EventBus, Rule, Schedule, type RuleProps } from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import {
  EVENT,
  EVENT_SOURCE,
  RECONCILE_CONCURRENCY,
  SWEEP_EVERY_SECONDS,
  WATCH_EVERY_SECONDS,
} from '../shared/core/deployment.ts';
import type { Configuration } from './configuration.ts';
import { allow } from './policies.ts';
import type { Queues } from './queues.ts';

/** Lets EventBridge invoke a function. The function that it returns adds one rule. */
function invokedByRules(
  fn: IFunction,
  limits: { seconds: number; retries: number },
  deadLetters: IQueue | undefined,
): (scope: Construct, id: string, props: RuleProps) => Rule {
  const maxEventAge = Duration.seconds(limits.seconds);
  if (deadLetters) {
    fn.addToRolePolicy(allow('LambdaDeadLetters', ['sqs:SendMessage'], [deadLetters.queueArn]));
  }
  fn.configureAsyncInvoke({
    maxEventAge,
    retryAttempts: limits.retries,
    // SqsDestination would also grant two reads that Lambda does not make.
    onFailure: deadLetters && { bind: () => ({ destination: deadLetters.queueArn }) },
  });
  return (scope, id, props) =>
    new Rule(scope, id, {
      ...props,
      targets: [new LambdaFunction(fn, { maxEventAge, deadLetterQueue: deadLetters })],
    });
}

/** The bus goes by its literal name, as moto's CloudFormation needs, so each rule must be told to wait for it. */
function onBus(bus: EventBus, name: string, detailType: string[]): RuleProps {
  const eventBus = EventBus.fromEventBusName(bus, detailType.join(), name);
  return { eventBus, eventPattern: { source: [EVENT_SOURCE], detailType } };
}

function every(seconds: number): RuleProps {
  return { schedule: Schedule.rate(Duration.seconds(seconds)) };
}

export interface ControllerParts {
  bus: EventBus;
  queues: Queues;
  watch: IFunction;
  route: IFunction;
  reconcile: IFunction;
}

export function triggerSweep(
  scope: Construct,
  { name, settings, kubeconfigSecretArn }: Configuration,
  sweep: IFunction,
  controller: ControllerParts | undefined,
): void {
  // The next sweep is the retry.
  const limits = { seconds: SWEEP_EVERY_SECONDS, retries: 0 };
  const rule = invokedByRules(sweep, limits, controller?.queues.deadLetters);
  rule(scope, 'SweepSchedule', every(SWEEP_EVERY_SECONDS));
  if (controller) {
    const requests = onBus(controller.bus, name, [EVENT.sweep]);
    rule(scope, 'SweepRequests', requests).node.addDependency(controller.bus);
  }
  if (kubeconfigSecretArn) return;

  // Any cluster's deletion matches. The sweep asks EKS about its own, so a spare one does no harm.
  rule(scope, 'ClusterDeletion', {
    eventPattern: {
      source: ['aws.eks'],
      detailType: ['EKS Cluster Deletion Started', 'EKS Cluster Deletion Succeeded'],
    },
  });
  rule(scope, 'ClusterDeletionCall', {
    eventPattern: {
      source: ['aws.eks'],
      detailType: ['AWS API Call via CloudTrail'],
      detail: {
        eventSource: ['eks.amazonaws.com'],
        eventName: ['DeleteCluster'],
        requestParameters: { name: [settings.clusterName] },
      },
    },
  });
}

export function triggerController(scope: Construct, { name }: Configuration, parts: ControllerParts): void {
  const { bus, queues, watch, route, reconcile } = parts;

  // One retry restarts a crashed run after a minute; later than that, the next run is as good.
  const watchRule = invokedByRules(watch, { seconds: WATCH_EVERY_SECONDS, retries: 1 }, queues.deadLetters);
  watchRule(scope, 'WatchSchedule', every(WATCH_EVERY_SECONDS));

  // A sweep has covered whatever an older event was about.
  const routeRule = invokedByRules(route, { seconds: SWEEP_EVERY_SECONDS, retries: 2 }, queues.deadLetters);
  const changes = onBus(bus, name, [EVENT.service, EVENT.endpoints, EVENT.nodes]);
  routeRule(scope, 'Changes', changes).node.addDependency(bus);

  consume(route, queues.delay);
  consume(reconcile, queues.work, RECONCILE_CONCURRENCY);
}

function consume(fn: IFunction, queue: IQueue, maxConcurrency?: number): void {
  const polling = ['sqs:DeleteMessage', 'sqs:GetQueueAttributes', 'sqs:ReceiveMessage'];
  fn.addToRolePolicy(allow('LambdaPolling', polling, [queue.queueArn]));
  fn.addEventSourceMapping('Queue', {
    eventSourceArn: queue.queueArn,
    batchSize: 10,
    reportBatchItemFailures: true,
    maxConcurrency,
  });
}
