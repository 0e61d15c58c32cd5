import { compact, isEqual, pick, uniq, uniqBy } from 'es-toolkit';
import { listSome } from '../../core/text.ts';
import { CONDITION, type Notes, OBSERVED, observedMessage, readObserved } from '../../kube/conditions.ts';
import { MAX_LISTENERS } from '../../model/aws.ts';
import { combined, type Diagnostic } from '../../model/diagnostic.ts';
import {
  GATEWAY_GROUP,
  type GatewayClass,
  type GatewayRecord,
  type GatewayRoute,
  type GatewayStatus,
  hostnameIn,
  type ObservedCondition,
  type ParentStatus,
} from '../../model/gateway.ts';
import { type Condition, fullName, type ServiceName } from '../../model/kubernetes.ts';
import type { PortStatus } from '../../model/status.ts';
import { namesGateway, type Parent } from './attachment.ts';
import { resolveBackends } from './backends.ts';
import { fails, holds, isOwnCondition, merged, unless } from './conditions.ts';
import { type JudgedListener, type Objection, whyUnserved } from './listeners.ts';
import type { GatewayPort } from './ports.ts';
import { NO_PARAMETERS, type Translation } from './translate.ts';

// The statuses of a GatewayClass, a Gateway and its routes. `Accepted` and `ResolvedRefs` follow from the objects
// alone, so no failed call can clear them. `berth/Ready` says whether connections get through.

/** What a reconcile has found in AWS. Whatever is absent stays as the Gateway's status has it. */
export interface Progress extends Notes {
  hostname?: string;
  /** `berth/Ready` and `berth/Diagnostics`. */
  conditions?: Condition[];
  ports?: PortStatus[];
  record: GatewayRecord;
}

export function classConditions(gatewayClass: GatewayClass, now: number): ObservedCondition[] {
  const objection = gatewayClass.hasParameters
    ? { reason: 'InvalidParameters', message: NO_PARAMETERS }
    : undefined;
  return merged(gatewayClass.conditions, [unless('Accepted', objection)], gatewayClass, now);
}

const NO_ROOM = {
  reason: 'TooManyListeners',
  message: `AWS allows an NLB ${MAX_LISTENERS} listeners, and older routes have them all. Use a second Gateway.`,
};
const NO_BACKEND = {
  reason: 'NoBackend',
  message: 'The port is closed, because its route has no valid backend with a weight above 0.',
};
const NOT_YET = { reason: 'NoListener', message: 'berth has yet to make the listener.' };

/** The reasons of `berth/Ready` with which a listener is not `Programmed`. */
const UNPROGRAMMED = ['Invalid', NO_ROOM.reason, NOT_YET.reason];

function whyFrozen({ message }: Diagnostic): Objection {
  return { reason: 'Invalid', message: `${message} Until then, the port stays as it was.` };
}

/** What is in the way of a listener that has a route, as far as the objects tell. */
export function whyInvalid(listener: JudgedListener, port: GatewayPort): Objection | undefined {
  const invalid = combined(port.errors);
  if (port.displaced?.listener === listener) {
    const message = `TCP and UDP on port ${port.port} share one listener of the NLB, so both routes need the same backends and target ports. Of two routes with a valid backend, the older is served.`;
    return { reason: 'Invalid', message };
  }
  if (invalid) return whyFrozen(invalid);
  return port.isLeftOut ? NO_ROOM : undefined;
}

/** Undefined for a valid listener without a route. */
function readiness(
  { gateway, ports }: Translation,
  listener: JudgedListener,
  progress: Progress,
): Condition | undefined {
  const unserved = whyUnserved(listener);
  if (unserved) return fails(CONDITION.ready, { ...unserved, reason: 'Invalid' });
  const port = ports.find(({ winners, displaced }) =>
    [...winners, displaced].some((each) => each?.listener === listener),
  );
  if (!port) return undefined;
  const objection = whyInvalid(listener, port) ?? (port.listener ? undefined : NO_BACKEND);
  if (objection) return fails(CONDITION.ready, objection);

  const found = progress.ports?.find((each) => each.port === listener.port);
  if (found?.refusal) return fails(CONDITION.ready, whyFrozen(found.refusal));
  if (found) {
    const [fault] = found.faults;
    if (fault) return fails(CONDITION.ready, { reason: fault.code, message: fault.message });
    return holds(CONDITION.ready, 'Serving', combined([...found.warnings, ...port.warnings])?.message);
  }
  const before = gateway.status.listeners
    ?.find(({ name }) => name === listener.name)
    ?.conditions.find(({ type }) => type === CONDITION.ready);
  const hasNewPort =
    before?.observedGeneration !== gateway.generation &&
    !Object.values(progress.record.portOf ?? {}).includes(listener.port);
  const isOutdated =
    !before ||
    hasNewPort ||
    ([...UNPROGRAMMED, NO_BACKEND.reason].includes(before.reason ?? '') && before.reason !== NOT_YET.reason);
  return isOutdated ? fails(CONDITION.ready, NOT_YET) : pick(before, ['type', 'status', 'reason', 'message']);
}

function whyUnprogrammed(
  { refusal }: Translation,
  hostname: string | undefined,
  own: Condition[],
): Objection | undefined {
  const [ready, cause] = [CONDITION.ready, CONDITION.diagnostics].map((name) =>
    own.find(({ type }) => type === name),
  );
  const { reason, message = 'berth has yet to make the NLB.' } = ready ?? {};
  // The NLB does without a setting or a listener that AWS has rejected.
  if (refusal ?? (reason === 'Invalid' && cause?.reason !== 'SettingRejected')) {
    return { reason: 'Invalid', message: refusal?.message ?? message };
  }
  return hostname && reason !== 'Provisioning' ? undefined : { reason: 'Pending', message };
}

function listenerConditions(
  listener: JudgedListener,
  ready: Condition | undefined,
  ofGateway: Objection | undefined,
): Condition[] {
  const { unsupported, conflict, noCertificate, invalidKinds } = listener;
  const own = UNPROGRAMMED.includes(ready?.reason ?? '') && {
    reason: ready?.reason === NOT_YET.reason ? 'Pending' : 'Invalid',
    message: ready?.message ?? '',
  };
  return compact([
    unless('Accepted', unsupported ?? (conflict && { ...conflict, reason: 'PortUnavailable' })),
    conflict
      ? holds('Conflicted', conflict.reason, conflict.message)
      : fails('Conflicted', { reason: 'NoConflicts', message: '' }),
    unless('ResolvedRefs', invalidKinds ?? noCertificate),
    unless('Programmed', own || ofGateway),
    ready,
  ]);
}

function acceptance({ refusal, listeners }: Translation): Condition {
  const invalid = listeners.filter(whyUnserved).map(({ name }) => name);
  if (refusal || invalid.length === 0) return unless('Accepted', refusal);
  return holds('Accepted', 'ListenersNotValid', `These listeners are not served: ${listSome(invalid)}.`);
}

/** `present` is the status that the Gateway has now, which others may have written to since it was translated. */
export function gatewayStatus(
  translation: Translation,
  progress: Progress,
  present: GatewayStatus,
  now: number,
): Required<GatewayStatus> {
  const { gateway, listeners, parents, intent } = translation;
  const before = readObserved(present.conditions);
  // An earlier reconcile's write may have arrived since this one read the Gateway.
  const published = before.record ? hostnameIn(present) : intent.facts.ownHostname;
  const { hostname = published, record, vitals = before.vitals, retried = before.retried } = progress;
  const stays = ({ type }: Condition): boolean =>
    progress.conditions ? type === CONDITION.move : type !== OBSERVED;
  const kept = present.conditions?.filter((each) => isOwnCondition(each) && stays(each)) ?? [];
  const own = uniqBy([...(progress.conditions ?? []), ...kept], ({ type }) => type);
  const unprogrammed = whyUnprogrammed(translation, hostname, own);
  const conditions = [
    acceptance(translation),
    unless('Programmed', unprogrammed),
    ...own,
    holds(OBSERVED, 'Recorded', observedMessage(record, { vitals, retried })),
  ];
  return {
    addresses: hostname ? [{ type: 'Hostname', value: hostname }] : [],
    conditions: merged(present.conditions, conditions, gateway, now),
    listeners: listeners.map((listener) => ({
      name: listener.name,
      supportedKinds: listener.supportedKinds.map((kind) => ({ group: GATEWAY_GROUP, kind })),
      attachedRoutes: uniq(parents.flatMap((each) => (each.listeners.includes(listener) ? each.route : [])))
        .length,
      conditions: merged(
        present.listeners?.find(({ name }) => name === listener.name)?.conditions,
        listenerConditions(listener, readiness(translation, listener, progress), unprogrammed),
        gateway,
        now,
      ),
    })),
  };
}

export function whyNotWinner(
  { winners }: Translation,
  route: GatewayRoute,
  listener: JudgedListener,
): Objection | undefined {
  const winner = winners.find((each) => each.listener === listener)?.route ?? route;
  const message = `An older route, ${fullName(winner)}, gets the connections of the listener ${listener.name}.`;
  return winner === route ? undefined : { reason: 'OlderRoute', message };
}

function parentConditions(
  translation: Translation,
  { route, listeners, refusal }: Parent,
  progress: Progress,
): Condition[] {
  const { routing, services } = translation;
  const objections = compact(resolveBackends(route, routing, services).map(({ objection }) => objection));
  const unresolved = objections[0] && {
    ...objections[0],
    message: uniq(objections.map(({ message }) => message)).join(' '),
  };
  const ofListeners = listeners.flatMap((listener) => {
    const lost = whyNotWinner(translation, route, listener);
    return lost ? fails(CONDITION.ready, lost) : (readiness(translation, listener, progress) ?? []);
  });
  return compact([
    unless('Accepted', refusal),
    unless('ResolvedRefs', unresolved),
    ofListeners.find(({ status }) => status !== 'True') ?? ofListeners[0],
  ]);
}

/** The entries that one controller has in a route's status for one Gateway. */
export function isEntryOf(
  { controllerName, parentRef }: ParentStatus,
  route: GatewayRoute,
  gateway: ServiceName,
  controller: string,
): boolean {
  return controllerName === controller && namesGateway(parentRef, route, gateway);
}

/** A route's `status.parents`. The entries of other controllers and other Gateways keep their places. */
export function routeParents(
  translation: Translation,
  progress: Progress,
  present: GatewayRoute,
  now: number,
): ParentStatus[] {
  const controllerName = progress.record.controller;
  const isOwn = (each: ParentStatus): boolean =>
    isEntryOf(each, present, translation.gateway, controllerName);
  const own = translation.parents
    .filter(({ route }) => route.uid === present.uid)
    .map((parent) => {
      const before = present.parents.find((each) => isOwn(each) && isEqual(each.parentRef, parent.ref));
      const conditions = merged(
        before?.conditions,
        parentConditions(translation, parent, progress),
        present,
        now,
      );
      return { parentRef: parent.ref, controllerName, conditions };
    });
  const replaced = present.parents.flatMap((each) => (isOwn(each) ? own.splice(0, 1) : each));
  return [...replaced, ...own];
}
