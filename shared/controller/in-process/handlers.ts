import { emptyCache } from '../../aws/cache.ts';
import type { Clock } from '../../core/clock.ts';
import type { RecordMetric } from '../../core/deployment.ts';
import type { CallContext } from '../../core/retry.ts';
import type { AwsRuntime } from '../../cluster/connect.ts';
import type { BatchResult, Bus, Queue } from '../../queue/ports.ts';
import { RecentReconciles } from '../reconcile/recent.ts';
import { reconcile } from '../reconcile/reconcile.ts';
import { route } from '../route/route.ts';
import { sweep } from '../sweep/sweep.ts';
import { watch } from '../watch/watch.ts';

/** Stand-ins for EventBridge and SQS. */
export interface Ports {
  bus: Bus;
  work: Queue;
  delay: Queue;
}

export interface Handlers {
  watch(ctx: CallContext): Promise<void>;
  route(bodies: string[], ctx: CallContext): Promise<BatchResult>;
  /** `worker` tells apart the invocations that run at once, as Lambda's instances would be. */
  reconcile(bodies: string[], ctx: CallContext, worker: number): Promise<BatchResult>;
  sweep(correlationId: string, ctx: CallContext): Promise<void>;
}

export interface LocalRuntime extends AwsRuntime {
  clock: Clock;
  metric: RecordMetric;
}

/** In one process the handlers share one cache. */
export function localHandlers(base: LocalRuntime, ports: Ports): Handlers {
  const runtime = { ...base, ...ports, cache: emptyCache(base.clock), recent: new RecentReconciles() };
  return {
    watch: (ctx) => watch(runtime, ctx),
    route: (bodies, ctx) => route(runtime, bodies, ctx),
    reconcile: (bodies, ctx) => reconcile(runtime, bodies, ctx),
    sweep: (correlationId, ctx) => sweep(runtime, correlationId, ctx),
  };
}
