import { Metrics, MetricUnit } from '@aws-lambda-powertools/metrics';
import { uniq } from 'es-toolkit';
import { METRIC_NAMESPACE, metricDimensions, type RecordMetric } from '../shared/core/deployment.ts';
import { deployment, runtime } from './environment.ts';

const metrics = new Metrics({ namespace: METRIC_NAMESPACE });
// The alarms name their dimensions exactly, and Powertools adds one of its own.
metrics.clearDefaultDimensions();

const { clusterName } = runtime.settings;
const stacks = uniq([undefined, deployment.metricStack]);

/** Written at once, so that a run which fails later still counts. */
export const metric: RecordMetric = (name, value) => {
  for (const stack of stacks) {
    metrics.addDimensions(metricDimensions(clusterName, stack));
    metrics.addMetric(name, MetricUnit.Count, value).publishStoredMetrics();
  }
};
