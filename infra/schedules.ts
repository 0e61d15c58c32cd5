import { Duration, Stack } from 'aws-cdk-lib';
import { Rule, RuleTargetInput, Schedule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { SWEEP_EVERY_SECONDS, WATCH_EVERY_SECONDS } from '../shared/core/deployment.ts';
import { EVENTBRIDGE, type Parts } from './triggers.ts';

const DAY_SECONDS = 24 * 60 * 60;
const EMPTY_BATCH = RuleTargetInput.fromObject({ Records: [] });

/** CloudFormation starts a name that it generates with at least this much of the stack's name. */
const STACK_NAME_IN_RULE_NAME = 24;

/**
 * A schedule fires as soon as it exists, but CDK's permission for it cites its ARN, and so comes later. This
 * permission covers that first run.
 */
function admitInAdvance(fn: IFunction): void {
  let stack = Stack.of(fn);
  while (stack.nestedStackParent) stack = stack.nestedStackParent;
  const resource = `rule/${stack.stackName.slice(0, STACK_NAME_IN_RULE_NAME)}*`;
  fn.addPermission('FirstRun', {
    principal: EVENTBRIDGE,
    sourceArn: stack.formatArn({ service: 'events', resource }),
  });
}

/** Call this last: the schedules wait for all that is in `scope` so far, such as the access entries. */
export function startSchedules(scope: Construct, { configuration, sweep, controller }: Parts): void {
  const needed = scope.node.children;
  const every = (seconds: number, id: string, functions: IFunction[], event?: RuleTargetInput): void => {
    const period = Duration.seconds(seconds);
    for (const fn of functions) admitInAdvance(fn);
    const targets = functions.map((fn) => new LambdaFunction(fn, { maxEventAge: period, event }));
    new Rule(scope, id, { schedule: Schedule.rate(period), targets }).node.addDependency(...needed);
  };

  every(SWEEP_EVERY_SECONDS, 'SweepSchedule', [sweep]);
  if (!controller) return;
  const { watch, route, reconcile } = controller;
  every(WATCH_EVERY_SECONDS, 'WatchSchedule', [watch]);
  // After 14 idle days Lambda takes a function out of its VPC, and its next invocation fails.
  if (configuration.subnetIds) every(DAY_SECONDS, 'KeepActive', [route, reconcile], EMPTY_BATCH);
}
