import { difference, differenceBy, uniq } from 'es-toolkit';
import {
  isActive,
  targetLabel,
  type ObservedListener,
  type ObservedState,
  type ObservedTargetGroup,
  PROXY_PROTOCOL,
  type RegisteredTarget,
  transportsOf,
} from '../../model/aws.ts';
import {
  type DesiredListener,
  type DesiredState,
  type DesiredTargetGroup,
  findTargetGroup,
  type TargetsByArn,
  type WantedTargets,
} from '../../model/desired.ts';
import { canTakeOver, isHealthy, liveTargets } from '../../model/health.ts';
import { sameOwner } from '../../model/owner-tags.ts';
import { TAG } from '../../model/tags.ts';

/** Matches each wanted port with what AWS has, and decides whether its listener may move yet. */

export interface Route {
  listener: DesiredListener;
  desired: DesiredTargetGroup;
  /** The listener and the desired target group, if they exist. */
  existing?: ObservedListener;
  found?: ObservedTargetGroup;
  /** The target group that the listener forwards to now. */
  current?: ObservedTargetGroup;
  /** Whether `current` must go on serving, because the desired target group cannot yet. */
  isWarming: boolean;
}

export function ownListeners(want: DesiredState, { loadBalancer }: ObservedState): ObservedListener[] {
  return loadBalancer?.listeners?.filter(({ tags }) => sameOwner(tags, want.loadBalancer.tags)) ?? [];
}

function healthyZones(
  targets: RegisteredTarget[],
  wanted: WantedTargets | undefined,
): (string | undefined)[] {
  return uniq(targets.filter(isHealthy).map(({ id }) => wanted?.answering.get(id)));
}

/** Whether the desired target group serves wherever the current one does, as far as it has targets there. */
function hasWarmedUp(
  { desired, found }: Route,
  predecessors: RegisteredTarget[],
  old?: WantedTargets,
): boolean {
  const successors = liveTargets(found?.targets, desired.wanted);
  const covered = new Set(desired.wanted.targets.map(({ id }) => desired.wanted.answering.get(id)));
  const cold = difference(healthyZones(predecessors, old), healthyZones(successors, desired.wanted));
  // The pods would get garbage, or miss a header that they expect.
  const lacksProxyProtocol =
    desired.attributes[PROXY_PROTOCOL] === 'true' && found?.attributes?.[PROXY_PROTOCOL] !== 'true';
  return (
    canTakeOver(successors, predecessors) &&
    !cold.some((zone) => zone && covered.has(zone)) &&
    !lacksProxyProtocol
  );
}

function mustWait(route: Route, targets: TargetsByArn): boolean {
  const { listener, desired, existing, found, current } = route;
  if (!existing || !current || current === found || current.tags[TAG.port] !== desired.role) return false;
  const stillWanted = transportsOf(existing.protocol).some((each) =>
    transportsOf(listener.protocol).includes(each),
  );
  const old = targets.get(current.arn);
  // The targets that it is about to get may be healthy before the successor's are.
  const coming = differenceBy(old?.targets ?? [], current.targets?.filter(isActive) ?? [], targetLabel);
  const predecessors = liveTargets(
    [...(current.targets ?? []), ...coming.map((each) => ({ ...each, state: 'initial' }))],
    old,
  );
  return stillWanted && predecessors.length > 0 && !hasWarmedUp(route, predecessors, old);
}

export function routesOf(want: DesiredState, have: ObservedState, targets: TargetsByArn): Route[] {
  const own = ownListeners(want, have);
  return want.listeners.flatMap((listener) => {
    const desired = want.targetGroups.find(({ role }) => role === listener.role);
    if (!desired) return [];
    const existing = own.find(({ port }) => port === listener.port);
    const found = findTargetGroup(have.targetGroups, desired);
    const current = have.targetGroups.find(({ arn }) => arn === existing?.targetGroupArn);
    const route = { listener, desired, existing, found, current, isWarming: false };
    return { ...route, isWarming: have.loadBalancer?.state !== 'provisioning' && mustWait(route, targets) };
  });
}
