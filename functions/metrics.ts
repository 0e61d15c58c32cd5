import { Metrics, MetricUnit } from '@aws-lambda-powertools/metrics';
import { METRIC_NAMESPACE, type RecordMetric } from '../shared/core/deployment.ts';
import { runtime } from './environment.ts';

const metrics = new Metrics({ namespace: METRIC_NAMESPACE });
// The alarms name exactly this dimension, and Powertools adds one of its own.
metrics.clearDefaultDimensions();
metrics.setDefaultDimensions({ cluster: runtime.settings.clusterName });

/** Written at once, so that a run which fails later still counts. */
export const metric: RecordMetric = (name, value) => {
  metrics.addMetric(name, MetricUnit.Count, value).publishStoredMetrics();
};
