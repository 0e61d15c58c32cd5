import { emptyCache } from '../../aws/cache.ts';
import { Limiter } from '../../aws/limiter.ts';
import type { AwsRuntime } from '../../cluster/connect.ts';
import type { Clock } from '../../core/clock.ts';
import type { RecordMetric } from '../../core/deployment.ts';
import type { CallContext } from '../../core/retry.ts';
import type { BatchResult, Bus, Queue } from '../../queue/ports.ts';
import { RecentReconciles } from '../reconcile/recent.ts';
import { reconcile } from '../reconcile/reconcile.ts';
import { Triage } from '../reconcile/triage.ts';
import { route } from '../route/route.ts';
import { sweep, SweepMemory } from '../sweep/sweep.ts';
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

/** The handlers share one cache and one limiter. `processes` is how many such sets divide berth's share of the rate limit. */
export function localHandlers(base: LocalRuntime, ports: Ports, processes = 1): Handlers {
  const { clock, settings } = base;
  const triage = new Triage(clock, new Limiter(clock, settings, processes));
  const [cache, recent, memory] = [emptyCache(clock), new RecentReconciles(), new SweepMemory()];
  const runtime = { ...base, ...ports, cache, recent, memory, triage };
  return {
    watch: (ctx) => watch(runtime, ctx),
    route: (bodies, ctx) => route(runtime, bodies, ctx),
    reconcile: (bodies, ctx) => reconcile(runtime, bodies, ctx),
    sweep: (correlationId, ctx) => sweep(runtime, correlationId, ctx),
  };
}
