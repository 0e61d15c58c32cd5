import { once, uniqBy } from 'es-toolkit';
import { SECOND } from '../core/clock.ts';
import { EVENT } from '../core/deployment.ts';
import { asFailure, errorFields, messageOf } from '../core/failure.ts';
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

/** Turns an event from the bus into a hint. */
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
    return runtime.delay.send(
      [delayedMessage((cause) => ({ v: 1, type: 'nodes', scope, correlationId, cause }), due, now)],
      ctx,
    );
  }
  const { detail } = event;
  const request: ReconcileRequest = {
    v: 1,
    service: fullName(detail),
    scope: 'scope' in detail ? detail.scope : 'full',
    correlationId,
  };
  // Two overlapping runs of `watch` publish each change, with the same version.
  const cause = detail.resourceVersion
    ? `version ${'uid' in detail ? detail.uid : ''} ${detail.resourceVersion}`
    : `event ${event.id}`;
  await runtime.work.send([requestMessage(request, cause, now)], ctx);
}

/** The Services that have instance targets, and the cluster key for the rules on a new node's group. */
async function ownersFollowingNodes(
  runtime: RouteRuntime,
  ctx: CallContext,
): Promise<(string | undefined)[]> {
  const services = (await (await connect(runtime, ctx))?.kube.list(SERVICES)) ?? [];
  const wanted = services.filter((service) => isWanted(service, runtime.settings));
  const following = wanted.filter(followsNodes).map(fullName);
  return following.length > 0 ? [undefined, ...following] : [];
}

/** Moves what is due from the delay queue to the FIFO queue. */
export async function routeDelayed(
  runtime: RouteRuntime,
  bodies: string[],
  ctx: CallContext,
): Promise<BatchResult> {
  const keys = once(() => ownersFollowingNodes(runtime, ctx));
  const toMessages = async (delayed: DelayedMessage): Promise<QueueMessage[]> => {
    if (delayed.type === 'hint') return [requestMessage(delayed.hint, delayed.cause, ctx.clock.now())];
    const { scope, correlationId, cause } = delayed;
    const services = await keys();
    return services.map((service) =>
      requestMessage(
        { v: 1, service, scope: service ? scope : 'full', correlationId },
        cause,
        ctx.clock.now(),
      ),
    );
  };

  const parsed = bodies.map((body) => dropIfBad(runtime, 'a delayed message', () => parseDelayed(body)));
  const built = await Promise.allSettled(parsed.map(async (delayed) => (delayed ? toMessages(delayed) : [])));
  const messages = built.flatMap((each) => (each.status === 'fulfilled' ? each.value : []));
  const distinct = uniqBy(messages, ({ deduplicationId }) => deduplicationId);
  const [sent] = await Promise.allSettled([runtime.work.send(distinct, ctx)]);

  return built.map((each, place) => {
    const outcome = each.status === 'rejected' ? each : sent;
    if (!parsed[place] || outcome.status === 'fulfilled') return undefined;
    runtime.log.warn(
      `Could not route a delayed message: ${messageOf(outcome.reason)}`,
      errorFields(outcome.reason),
    );
    return asFailure(outcome.reason);
  });
}
