import { SECOND } from './clock.ts';
import { connect } from './cluster.ts';
import { SERVICES } from './kube/api.ts';
import { delayedMessage, hintMessage } from './messages.ts';
import { EVENT } from './model/deployment.ts';
import { parseEvent } from './model/events.ts';
import { asFailure, messageOf } from './model/failure.ts';
import { parseDelayed, Refusal, type Delayed, type Hint } from './model/hints.ts';
import { followsNodes, fullName, isWanted } from './model/service.ts';
import { once } from './once.ts';
import type { Budget } from './retry.ts';
import type { BatchResult, Message, Queue, Runtime } from './runtime.ts';

export interface RouteRuntime extends Runtime {
  work: Queue;
  delay: Queue;
}

/** Bad input is logged and dropped: trying it again would only hold up the good. */
function refusing<T>({ log }: RouteRuntime, what: string, parse: () => T): T | undefined {
  try {
    return parse();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    log.warn(`Refused ${what}: ${error.message}`);
    return undefined;
  }
}

/** Turns an event from the bus into a hint. */
export async function routeEvent(runtime: RouteRuntime, input: unknown, budget: Budget): Promise<void> {
  const event = refusing(runtime, 'an event', () => parseEvent(input, runtime.settings.clusterName));
  if (!event || event['detail-type'] === EVENT.sweep) return;
  const now = budget.clock.now();
  const correlationId = event.id;
  runtime.log.debug(event['detail-type'], { ...event.detail, correlationId });

  if (event['detail-type'] === EVENT.nodes) {
    // All the node events of one second come out of the delay queue with one cause, and so merge.
    const { scope } = event.detail;
    const due = (Math.floor(now / SECOND) + 1) * SECOND;
    return runtime.delay.send(
      [delayedMessage((cause) => ({ v: 1, type: 'nodes', scope, correlationId, cause }), due, now)],
      budget,
    );
  }
  const { detail } = event;
  const hint: Hint = {
    v: 1,
    service: fullName(detail),
    scope: 'scope' in detail ? detail.scope : 'full',
    correlationId,
  };
  // Two overlapping runs of `watch` publish each change, with the same version.
  const cause = detail.resourceVersion
    ? `version ${'uid' in detail ? detail.uid : ''} ${detail.resourceVersion}`
    : `event ${event.id}`;
  await runtime.work.send([hintMessage(hint, cause, now)], budget);
}

/** The Services that have instance targets, and the cluster key for the rules on a new node's group. */
async function keysFollowingNodes(runtime: RouteRuntime, budget: Budget): Promise<(string | undefined)[]> {
  const services = (await (await connect(runtime, budget))?.kube.list(SERVICES)) ?? [];
  const wanted = services.filter((service) => isWanted(service, runtime.settings));
  const following = wanted.filter(followsNodes).map(fullName);
  return following.length > 0 ? [undefined, ...following] : [];
}

/** Moves what is due from the delay queue to the FIFO queue. */
export async function routeDelayed(
  runtime: RouteRuntime,
  bodies: string[],
  budget: Budget,
): Promise<BatchResult> {
  const keys = once(() => keysFollowingNodes(runtime, budget));
  const toMessages = async (delayed: Delayed): Promise<Message[]> => {
    if (delayed.type === 'hint') return [hintMessage(delayed.hint, delayed.cause, budget.clock.now())];
    const { scope, correlationId, cause } = delayed;
    const services = await keys();
    return services.map((service) =>
      hintMessage(
        { v: 1, service, scope: service ? scope : 'full', correlationId },
        cause,
        budget.clock.now(),
      ),
    );
  };

  const parsed = bodies.map((body) => refusing(runtime, 'a delayed message', () => parseDelayed(body)));
  const built = await Promise.allSettled(parsed.map(async (delayed) => (delayed ? toMessages(delayed) : [])));
  const messages = built.flatMap((each) => (each.status === 'fulfilled' ? each.value : []));
  const distinct = new Map(messages.map((message) => [message.deduplicationId, message]));
  const [sent] = await Promise.allSettled([runtime.work.send([...distinct.values()], budget)]);

  return built.map((each, place) => {
    const outcome = each.status === 'rejected' ? each : sent;
    if (!parsed[place] || outcome.status === 'fulfilled') return undefined;
    runtime.log.warn(`Could not route a delayed message: ${messageOf(outcome.reason)}`);
    return asFailure(outcome.reason);
  });
}
