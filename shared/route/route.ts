import { once, uniqBy } from 'es-toolkit';
import { SECOND } from '../core/clock.ts';
import { EVENT } from '../core/deployment.ts';
import { asFailure, errorFields } from '../core/failure.ts';
import type { CallContext } from '../core/retry.ts';
import { SERVICES } from '../kube/api.ts';
import { fullName, isWanted } from '../model/service.ts';
import { connect, type Runtime } from '../observe/cluster.ts';
import { BadMessage } from '../queue/bad-message.ts';
import { parseEvent } from '../queue/events.ts';
import { delayedMessage, requestMessage } from '../queue/messages.ts';
import type { BatchResult, Queue, QueueMessage } from '../queue/ports.ts';
import { type DelayedMessage, parseDelayed, type ReconcileRequest } from '../queue/requests.ts';
import { followsNodes } from '../service/targets.ts';

export interface RouteRuntime extends Runtime {
  work: Queue;
  delay: Queue;
}

/** Bad input is logged and dropped: trying it again would only hold up the good. */
function dropIfBad<T>({ log }: RouteRuntime, what: string, parse: () => T): T | undefined {
  try {
    return parse();
  } catch (error) {
    if (!(error instanceof BadMessage)) throw error;
    log.warn(`Refused ${what}: ${error.message}`);
    return undefined;
  }
}

/** Turns an event from the bus into a reconcile request. */
export async function routeEvent(runtime: RouteRuntime, input: unknown, ctx: CallContext): Promise<void> {
  const event = dropIfBad(runtime, 'an event', () => parseEvent(input, runtime.settings.clusterName));
  if (!event || event['detail-type'] === EVENT.sweep) return;
  const now = ctx.clock.now();
  const correlationId = event.id;
  runtime.log.debug(event['detail-type'], { ...event.detail, correlationId });

  if (event['detail-type'] === EVENT.nodes) {
    // All the node events of one second come out of the delay queue with one cause, and so merge.
    const { scope } = event.detail;
    const due = (Math.floor(now / SECOND) + 1) * SECOND;
    const build = (cause: string): DelayedMessage => ({ v: 1, type: 'nodes', scope, correlationId, cause });
    return runtime.delay.send([delayedMessage(build, due, now)], ctx);
  }
  const { detail } = event;
  const scope = 'scope' in detail ? detail.scope : 'full';
  const request: ReconcileRequest = { v: 1, service: fullName(detail), scope, correlationId };
  // Two overlapping runs of `watch` publish each change, with the same version.
  const cause = detail.resourceVersion
    ? `version ${'uid' in detail ? detail.uid : ''} ${detail.resourceVersion}`
    : `event ${event.id}`;
  await runtime.work.send([requestMessage(request, cause, now)], ctx);
}

/** The Services that have instance targets. */
async function servicesOnNodes(runtime: RouteRuntime, ctx: CallContext): Promise<string[]> {
  const services = (await (await connect(runtime, ctx))?.kube.list(SERVICES)) ?? [];
  return services.filter((each) => isWanted(each, runtime.settings) && followsNodes(each)).map(fullName);
}

/** Moves what is due from the delay queue to the FIFO queue. */
export async function routeDelayed(
  runtime: RouteRuntime,
  bodies: string[],
  ctx: CallContext,
): Promise<BatchResult> {
  const onNodes = once(() => servicesOnNodes(runtime, ctx));
  const toMessages = async (delayed: DelayedMessage): Promise<QueueMessage[]> => {
    if (delayed.type === 'hint') return [requestMessage(delayed.hint, delayed.cause, ctx.clock.now())];
    const { scope, correlationId, cause } = delayed;
    const services = await onNodes();
    const requests = services.map((service): ReconcileRequest => ({ v: 1, service, scope, correlationId }));
    // The cluster's own reconcile adds the rules to a new node's security group.
    if (requests.length > 0) requests.unshift({ v: 1, scope: 'full', correlationId });
    return requests.map((request) => requestMessage(request, cause, ctx.clock.now()));
  };

  const parsed = bodies.map((body) => dropIfBad(runtime, 'a delayed message', () => parseDelayed(body)));
  const built = await Promise.allSettled(parsed.map(async (delayed) => (delayed ? toMessages(delayed) : [])));
  const messages = built.flatMap((each) => (each.status === 'fulfilled' ? each.value : []));
  const distinct = uniqBy(messages, ({ deduplicationId }) => deduplicationId);
  const [sent] = await Promise.allSettled([runtime.work.send(distinct, ctx)]);

  return built.map((each, place) => {
    const outcome = each.status === 'rejected' ? each : sent;
    if (!parsed[place] || outcome.status === 'fulfilled') return undefined;
    const failure = asFailure(outcome.reason);
    runtime.log.warn(`Could not route a delayed message: ${failure.message}`, errorFields(failure));
    return failure;
  });
}
