import type { Clients } from '../aws/clients.ts';
import { emptyMemory } from '../aws/memory.ts';
import type { Clock } from '../clock.ts';
import { RecentPasses } from '../reconcile/recent.ts';
import { reconcile } from '../reconcile/reconcile.ts';
import type { Budget } from '../retry.ts';
import { routeDelayed, routeEvent } from '../route.ts';
import type { BatchResult, Bus, Queue, RecordMetric, Runtime } from '../runtime.ts';
import { sweep } from '../sweep/sweep.ts';
import { watch } from '../watch/watch.ts';

/** What EventBridge and SQS are to the deployed functions. */
export interface Ports {
  bus: Bus;
  work: Queue;
  delay: Queue;
}

/** The four functions. `route` has two triggers. */
export interface Handlers {
  watch(budget: Budget): Promise<void>;
  routeEvent(event: unknown, budget: Budget): Promise<void>;
  routeDelayed(bodies: string[], budget: Budget): Promise<BatchResult>;
  /** `worker` tells apart the invocations that run at once, as Lambda's instances would be. */
  reconcile(bodies: string[], budget: Budget, worker: number): Promise<BatchResult>;
  sweep(correlationId: string, budget: Budget): Promise<void>;
}

export interface LocalRuntime extends Runtime {
  clients: Pick<Clients, 'ec2' | 'elb' | 'classic' | 'eks' | 'sts'>;
  clock: Clock;
  metric: RecordMetric;
}

/** The handlers in one process, where they share what they remember. */
export function localHandlers(base: LocalRuntime, ports: Ports): Handlers {
  const runtime = { ...base, ...ports, memory: emptyMemory(base.clock), recent: new RecentPasses() };
  return {
    watch: (budget) => watch(runtime, budget),
    routeEvent: (event, budget) => routeEvent(runtime, event, budget),
    routeDelayed: (bodies, budget) => routeDelayed(runtime, bodies, budget),
    reconcile: (bodies, budget) => reconcile(runtime, bodies, budget),
    sweep: (correlationId, budget) => sweep(runtime, correlationId, budget),
  };
}
