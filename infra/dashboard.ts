import { Stack } from 'aws-cdk-lib';
import {
  AlarmStatusWidget,
  Dashboard,
  GraphWidget,
  LogQueryWidget,
  type Alarm,
  type IMetric,
} from 'aws-cdk-lib/aws-cloudwatch';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { METRIC } from '../shared/core/deployment.ts';
import { berthMetric } from './alarms.ts';
import type { Configuration } from './configuration.ts';
import type { Queues } from './queues.ts';

function graph(title: string, left: IMetric[]): GraphWidget {
  return new GraphWidget({ title, left, width: 8, leftYAxis: { min: 0, showUnits: false } });
}

export function createDashboard(
  scope: Construct,
  configuration: Configuration,
  watched: { alarms: Alarm[]; functions: Record<string, LambdaFunction>; queues: Queues | undefined },
): void {
  const { alarms, queues } = watched;
  const functions = Object.entries(watched.functions);
  const findings = [METRIC.orphans, METRIC.brakeEngaged, ...(queues ? [METRIC.unreadyServices] : [])];

  const dashboard = new Dashboard(scope, 'Dashboard', {
    // Dashboards belong to the account, not to a region.
    dashboardName: `${configuration.name}-${Stack.of(scope).region}`,
  });
  dashboard.addWidgets(new AlarmStatusWidget({ title: 'Alarms', alarms, width: 24, height: 3 }));
  dashboard.addWidgets(
    graph(
      'Found by sweeps',
      findings.map((metric) => berthMetric(metric, configuration, 'Maximum')),
    ),
    graph(
      'Invocations',
      functions.map(([label, fn]) => fn.metricInvocations({ label })),
    ),
    graph(
      'Errors',
      functions.map(([label, fn]) => fn.metricErrors({ label })),
    ),
  );
  if (queues) {
    const waiting = Object.entries({ work: queues.work, delay: queues.delay });
    const dead = Object.entries({ work: queues.workDeadLetters, other: queues.deadLetters });
    dashboard.addWidgets(
      graph(
        'Reconcile requests waiting',
        waiting.map(([label, queue]) => queue.metricApproximateNumberOfMessagesVisible({ label })),
      ),
      graph(
        'Oldest reconcile request, in seconds',
        waiting.map(([label, queue]) => queue.metricApproximateAgeOfOldestMessage({ label })),
      ),
      graph(
        'Dead letters',
        dead.map(([label, queue]) => queue.metricApproximateNumberOfMessagesVisible({ label })),
      ),
    );
  }
  dashboard.addWidgets(
    new LogQueryWidget({
      title: 'Warnings and errors',
      logGroupNames: functions.map(([, fn]) => fn.logGroup.logGroupName),
      queryLines: [
        'fields @timestamp, level, key, message',
        "filter level in ['WARN', 'ERROR']",
        'sort @timestamp desc',
        'limit 50',
      ],
      width: 24,
    }),
  );
}
