import { Duration } from 'aws-cdk-lib';
import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { type AlarmKey, ALARMS } from '../shared/core/alarms.ts';
import {
  METRIC,
  METRIC_NAMESPACE,
  metricDimensions,
  SWEEP_EVERY_SECONDS,
  WATCH_EVERY_SECONDS,
} from '../shared/core/deployment.ts';
import type { Configuration } from './configuration.ts';
import type { ControllerParts } from './triggers.ts';

const SWEEP_PERIOD = Duration.seconds(SWEEP_EVERY_SECONDS);

export function berthMetric(
  name: string,
  { settings, metricStack }: Configuration,
  statistic: string,
  period = SWEEP_PERIOD,
): cloudwatch.Metric {
  return new cloudwatch.Metric({
    namespace: METRIC_NAMESPACE,
    metricName: name,
    dimensionsMap: metricDimensions(settings.clusterName, metricStack),
    statistic,
    period,
  });
}

/** Each key is the end of an alarm's name, and a heading of the runbook in docs/operating.md. */
type Alarms = Partial<Record<AlarmKey, cloudwatch.AlarmProps>>;

function absent(metric: cloudwatch.IMetric, evaluationPeriods: number): cloudwatch.AlarmProps {
  return {
    metric,
    evaluationPeriods,
    threshold: 1,
    comparisonOperator: cloudwatch.ComparisonOperator.LESS_THAN_THRESHOLD,
    treatMissingData: cloudwatch.TreatMissingData.BREACHING,
  };
}

/** A missing sample keeps the state: a sweep that fails has not shown that the trouble is over. */
function present(
  metric: cloudwatch.IMetric,
  evaluationPeriods: number,
  threshold = 1,
): cloudwatch.AlarmProps {
  return { metric, evaluationPeriods, threshold, treatMissingData: cloudwatch.TreatMissingData.IGNORE };
}

function sweepAlarms(configuration: Configuration, sweep: IFunction): Alarms {
  const successes = new cloudwatch.MathExpression({
    expression: 'runs - errors',
    usingMetrics: { runs: sweep.metricInvocations(), errors: sweep.metricErrors() },
    label: 'Successful sweeps',
    period: SWEEP_PERIOD,
  });
  return {
    'sweep-failing': absent(successes, 3),
    'brake-engaged': present(berthMetric(METRIC.brakeEngaged, configuration, 'Maximum'), 1),
    'orphans-remain': present(berthMetric(METRIC.orphans, configuration, 'Minimum'), 8),
  };
}

function controllerAlarms(configuration: Configuration, { queues }: ControllerParts): Alarms {
  const alive = berthMetric(METRIC.watchAlive, configuration, 'Sum', Duration.seconds(WATCH_EVERY_SECONDS));
  const greater = (
    label: string,
    first: cloudwatch.IMetric,
    second: cloudwatch.IMetric,
  ): cloudwatch.IMetric =>
    new cloudwatch.MathExpression({
      expression: 'MAX([first, second])',
      usingMetrics: { first, second },
      label,
    });
  // An idle queue stops reporting, and an idle queue is fine.
  const idleIsFine = { treatMissingData: cloudwatch.TreatMissingData.NOT_BREACHING };
  const deadLetters = greater(
    'Dead letters',
    queues.workDeadLetters.metricApproximateNumberOfMessagesVisible(),
    queues.deadLetters.metricApproximateNumberOfMessagesVisible(),
  );
  const age = greater(
    'Seconds in a queue',
    queues.work.metricApproximateAgeOfOldestMessage(),
    queues.delay.metricApproximateAgeOfOldestMessage(),
  );
  return {
    'watcher-silent': absent(alive, 3),
    'dead-letters': { ...present(deadLetters, 1), ...idleIsFine },
    'queue-old': { ...present(age, 1, 900), ...idleIsFine },
    'services-unready': present(berthMetric(METRIC.unreadyServices, configuration, 'Minimum'), 1),
  };
}

export function createAlarms(
  scope: Construct,
  configuration: Configuration,
  sweep: IFunction,
  controller: ControllerParts | undefined,
): cloudwatch.Alarm[] {
  const { name, alarmTopicArn } = configuration;
  const alarms = {
    ...(controller && controllerAlarms(configuration, controller)),
    ...sweepAlarms(configuration, sweep),
  };
  return Object.entries(alarms).map(([key, props]) => {
    const alarm = new cloudwatch.Alarm(scope, key, {
      ...props,
      alarmName: `${name}-${key}`,
      alarmDescription: `${ALARMS[key as AlarmKey]} Runbook: docs/operating.md#${key} in berth.`,
    });
    if (alarmTopicArn) {
      const notify = { bind: () => ({ alarmActionArn: alarmTopicArn }) };
      alarm.addAlarmAction(notify);
      alarm.addOkAction(notify);
    }
    return alarm;
  });
}
