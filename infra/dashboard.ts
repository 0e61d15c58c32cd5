import { Stack } from 'aws-cdk-lib';
import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import type { GraphWidget, Metric } from 'aws-cdk-lib/aws-cloudwatch';
import type { Function as LambdaFunction } from 'aws-cdk-lib/aws-lambda';

import type { Construct } from 'constructs';
import { identity, keyBy } from 'es-toolkit';
import { METRIC } from '../shared/core/deployment.ts';
import { age, berthMetric, waiting } from './alarms.ts';
import type { Parts } from './triggers.ts';

/** One line for each entry of `sources`, labelled with the entry's key. */
function graph<T>(title: string, sources: Record<string, T>, metricOf: (source: T) => Metric): GraphWidget {
  const left = Object.entries(sources).map(([label, source]) => metricOf(source).with({ label }));
  return new cloudwatch.GraphWidget({ title, left, width: 8, leftYAxis: { min: 0, showUnits: false } });
}

export function createDashboard(
  scope: Construct,
  { configuration, controller }: Parts,
  functions: Record<string, LambdaFunction>,
  alarms: cloudwatch.Alarm[],
): void {
  const findings = [
    METRIC.orphans,
    METRIC.brakeEngaged,
    ...(controller ? [METRIC.servicesDown, METRIC.unreadyServices] : []),
  ];

  const dashboard = new cloudwatch.Dashboard(scope, 'Dashboard', {
    // Dashboards belong to the account, not to a region.
    dashboardName: `${configuration.name}-${Stack.of(scope).region}`,
  });
  dashboard.addWidgets(new cloudwatch.AlarmStatusWidget({ title: 'Alarms', alarms, width: 24, height: 3 }));
  dashboard.addWidgets(
    graph('Findings', keyBy(findings, identity), (name) => berthMetric(name, configuration, 'Maximum')),
    graph('Invocations', functions, (fn) => fn.metricInvocations()),
    graph('Errors', functions, (fn) => fn.metricErrors()),
  );
  if (controller) {
    const { work, delay, workDeadLetters, deadLetters } = controller.queues;

    dashboard.addWidgets(
      graph('Reconcile requests waiting', { work, delay }, waiting),
      graph('Oldest reconcile request, in seconds', { work, delay }, age),
      graph('Dead letters', { work: workDeadLetters, other: deadLetters }, waiting),
    );
  }
  dashboard.addWidgets(
    new cloudwatch.LogQueryWidget({
      title: 'Warnings and errors',
      logGroupNames: Object.values(functions).map((fn) => fn.logGroup.logGroupName),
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
