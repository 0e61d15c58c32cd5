import {
  type CloudWatchClient,
  GetMetricDataCommand,
  type MetricDataQuery,
} from '@aws-sdk/client-cloudwatch';
import { chunk, groupBy, sum } from 'es-toolkit';
import { MINUTE, SECOND } from '../core/clock.ts';
import type { CallContext } from '../core/retry.ts';
import type { Balancer } from '../model/resources.ts';
import { allPages } from './call.ts';

export const TRAFFIC_DAYS = 7;
const DAY = 24 * 60 * MINUTE;
const QUERIES_IN_A_CALL = 500;

export interface Traffic {
  /** New connections of an NLB, or requests of the other types. */
  count: number;
  /** Whether any connection was open. A long connection adds nothing to the count, and neither does a redirect. */
  active: boolean;
}

/** By type: the namespace, the metric that counts, and the one that shows open connections. */
const METRICS: Record<string, string[] | undefined> = {
  network: ['AWS/NetworkELB', 'NewFlowCount', 'ActiveFlowCount'],
  application: ['AWS/ApplicationELB', 'RequestCount', 'ActiveConnectionCount'],
  classic: ['AWS/ELB', 'RequestCount'],
};

function queriesFor({ id, type }: Balancer, index: number): MetricDataQuery[] {
  const [Namespace, ...names] = METRICS[type] ?? [];
  const dimension =
    type === 'classic'
      ? { Name: 'LoadBalancerName', Value: id }
      : { Name: 'LoadBalancer', Value: id.replace(/^.*?:loadbalancer\//, '') };
  return names.map((MetricName, position) => ({
    Id: `m${index}_${position}`,
    MetricStat: {
      Metric: { Namespace, MetricName, Dimensions: [dimension] },
      Period: DAY / SECOND,
      Stat: 'Sum',
    },
  }));
}

/** By id. ELB publishes only while traffic flows, so no data counts as none. What CloudWatch withholds is left out. */
export async function readTraffic(
  ctx: CallContext,
  client: CloudWatchClient,
  balancers: Balancer[],
): Promise<Map<string, Traffic>> {
  const now = ctx.clock.now();
  const span = { StartTime: new Date(now - TRAFFIC_DAYS * DAY), EndTime: new Date(now) };
  const series = [];
  for (const MetricDataQueries of chunk(balancers.flatMap(queriesFor), QUERIES_IN_A_CALL)) {
    const pages = await allPages(ctx, client, GetMetricDataCommand, { ...span, MetricDataQueries });
    series.push(...pages.flatMap((page) => page.MetricDataResults ?? []));
  }
  const results = groupBy(series, ({ Id = '' }) => Id);

  const traffic = new Map<string, Traffic>();
  for (const [index, { id }] of balancers.entries()) {
    const both = [0, 1].map((position) => results[`m${index}_${position}`] ?? []);
    const withheld = both
      .flat()
      .some(({ StatusCode }) => StatusCode === 'Forbidden' || StatusCode === 'InternalError');
    const [count = 0, open = 0] = both.map((parts) => sum(parts.flatMap(({ Values = [] }) => Values)));
    if (both.flat().length > 0 && !withheld) traffic.set(id, { count, active: count + open > 0 });
  }
  return traffic;
}
