import { difference } from 'es-toolkit';
import { isDeepStrictEqual } from 'node:util';
import {
  type Listener,
  type ListenerSettings,
  MAX_LISTENERS,
  type ObservedListener,
  type ObservedState,
} from '../../model/aws.ts';
import { describeBackend } from '../../model/describe.ts';
import type { DesiredListener, DesiredState } from '../../model/desired.ts';
import { type Diagnostic, diagnostic } from '../../model/diagnostic.ts';
import { moveTime } from '../../model/moves.ts';
import { sameOwner } from '../../model/owner-tags.ts';
import type { Plan, Wait } from '../../model/plan.ts';
import { type Ref, refTo, type Step } from '../../model/steps.ts';
import { ownListeners, type Route } from './routes.ts';
import { planSettings } from './tags-and-attributes.ts';
import { chooseWarmUps, type WarmUp } from './warm-up.ts';

function listenerRef({ protocol, port, arn }: ListenerSettings & { arn?: string }): Ref {
  return { kind: 'listener', name: `${protocol}:${port}`, id: arn };
}

/** The part that one call sets. Further certificates have calls of their own. */
function settingsOf(listener: ListenerSettings): ListenerSettings {
  const { port, protocol, certificates, sslPolicy, alpnPolicy } = listener;
  return protocol === 'TLS'
    ? { port, protocol, certificates: certificates.slice(0, 1), sslPolicy, alpnPolicy: alpnPolicy ?? 'None' }
    : { port, protocol, certificates: [] };
}

const removal = (listener: Listener): Step => ({ kind: 'delete', on: listenerRef(listener) });

/** AWS's default quota, which leaves out the default certificate. */
const MAX_LISTED_CERTIFICATES = 25;

/**
 * AWS serves the default certificate only if none in the list matches the name. Where there is a list, the
 * default must be in it too, or an ECDSA certificate would shadow an RSA one for the same name.
 */
function planCertificates(on: Ref, have: string[], want: string[]): { adds: Step[]; removes: Step[] } {
  const listsDefault = want.length > 1 && want.length <= MAX_LISTED_CERTIFICATES;
  const added = difference(listsDefault ? want : want.slice(1), have.slice(1));
  const removed = want.length > 0 ? difference(have.slice(1), want) : [];
  return {
    adds: added.length > 0 ? [{ kind: 'add-certificates', on, certificates: added }] : [],
    removes: removed.length > 0 ? [{ kind: 'remove-certificates', on, certificates: removed }] : [],
  };
}

interface Forwarding {
  targetGroup: Ref;
  standby?: Ref;
}

function forwardsTo(have: Listener, { targetGroup, standby }: Forwarding): boolean {
  const exist = targetGroup.id !== undefined && (!standby || standby.id !== undefined);
  return exist && have.targetGroupArn === targetGroup.id && have.standbyArn === standby?.id;
}

function planListener(
  loadBalancer: Ref,
  have: ObservedListener | undefined,
  want: DesiredListener,
  to: Forwarding,
): Step[] {
  const on = listenerRef(have ?? want);
  const settings = settingsOf(want);
  const { adds, removes } = planCertificates(on, have?.certificates ?? [], want.certificates);
  const rest = [...removes, ...planSettings(on, have, want)];
  if (!have) {
    const { targetGroup } = to;
    return [
      { kind: 'create-listener', on, loadBalancer, targetGroup, settings, tags: want.tags },
      ...adds,
      ...rest,
    ];
  }
  const isRight = forwardsTo(have, to) && isDeepStrictEqual(settingsOf(have), settings);
  const modify: Step[] = isRight
    ? []
    : [{ kind: 'modify-listener', on, ...to, from: settingsOf(have), to: settings }];
  // A default certificate that is still wanted joins the list before another takes its place.
  return have.protocol === 'TLS' ? [...adds, ...modify, ...rest] : [...modify, ...adds, ...rest];
}

/** Safety rule 7: a listener that somebody else made is never changed, even on a port that the Service wants. */
export function foreignListenerInTheWay(want: DesiredState, have: ObservedState): Diagnostic | undefined {
  const { loadBalancer } = have;
  const foreign = loadBalancer?.listeners?.filter(({ tags }) => !sameOwner(tags, want.loadBalancer.tags));
  const taken = want.listeners.find(({ port }) => foreign?.some((each) => each.port === port));
  if (!taken) return undefined;
  const message = `Port ${taken.port} of ${loadBalancer?.name} has a listener that berth did not make.`;
  return diagnostic('ForeignListener', `${message} Delete it, and berth makes its own.`);
}

/** Points a port's listener at the desired target group. */
function planFinal(
  loadBalancer: Ref,
  want: DesiredState,
  { listener, desired, existing, found }: Route,
): Step[] {
  const to = { targetGroup: refTo('target-group', found ?? desired) };
  // A dual-stack NLB's listener cannot be changed to carry UDP, but with source NAT a new one can.
  const udpWithNat = want.loadBalancer.ipv6SourceNat && listener.protocol.endsWith('UDP');
  return udpWithNat && existing && existing.protocol !== listener.protocol
    ? [removal(existing), ...planListener(loadBalancer, undefined, listener, to)]
    : planListener(loadBalancer, existing, listener, to);
}

/** Keeps a port's listener on its current target group, and has AWS check the successor. */
function planWarming(
  loadBalancer: Ref,
  route: Route,
  warmUp: WarmUp,
  { from, to }: { from: Ref; to: Ref },
): Step[] {
  const { listener, existing } = route;
  const forwarding = { targetGroup: from, standby: warmUp.kind === 'standby' ? to : undefined };
  // A new certificate need not wait for the move. A new protocol has to.
  const asItIs = { ...listener, ...existing, attributes: {}, defaults: {} };
  const kept = planListener(
    loadBalancer,
    existing,
    existing?.protocol === listener.protocol ? listener : asItIs,
    forwarding,
  );
  if (warmUp.kind !== 'listener') return kept;
  // Its protocol matters only to its creation, which proves that AWS accepts the final one.
  return warmUp.existing
    ? kept
    : [...kept, ...planListener(loadBalancer, undefined, warmUp.listener, { targetGroup: to })];
}

function moveMessage({ desired }: Route, { kind }: WarmUp, to: Ref): string {
  const move = `Port ${desired.role} is moving to target group ${to.name} (${describeBackend(desired.backend)})`;
  return kind === 'no-room'
    ? `${move}, which needs a temporary listener. The NLB has no room for one: remove a port, or undo the edit.`
    : `${move}. The old one serves until the new one is healthy.`;
}

export function planListeners(
  want: DesiredState,
  observed: ObservedState,
  routes: Route[],
  now: number,
): Plan {
  const { loadBalancer: have, securityGroup } = observed;
  const loadBalancer = refTo('load-balancer', have ?? want.loadBalancer);
  const own = ownListeners(want, observed);
  const rules = [securityGroup, want.securityGroup, ...want.userSecurityGroups].flatMap(
    (each) => each?.ingress ?? [],
  );
  const warmUps = chooseWarmUps(routes, have?.listeners ?? [], own, rules);

  const waitingFor: Wait[] = [];
  const changes = routes.flatMap((route) => {
    const { desired, found, current } = route;
    // Where the listeners were not read, a target group that is attached shows that its listener is there.
    if (have && !have.listeners && found?.loadBalancerArns.includes(have.arn)) return [];
    const [warmUp, final] = [warmUps.get(route), planFinal(loadBalancer, want, route)];
    if (!warmUp || !current) return final;
    const since = moveTime(found?.tags ?? {}, 'warming-since') ?? now;
    const move = { since, from: refTo('target-group', current), to: refTo('target-group', found ?? desired) };
    const steps = planWarming(loadBalancer, route, warmUp, move);
    const temporary = warmUp.kind === 'listener' && warmUp.existing ? [removal(warmUp.existing)] : [];
    const rest = final.filter((step) => !steps.some((each) => isDeepStrictEqual(each, step)));
    const deferred: Step[] = [...rest, ...temporary, { kind: 'delete', on: move.from }];
    waitingFor.push({
      ...diagnostic(
        warmUp.kind === 'no-room' ? 'MoveStalled' : 'Moving',
        moveMessage(route, warmUp, move.to),
      ),
      deferred,
      awaited: [move.to],
      move,
    });
    return steps;
  });

  const inUse = [...warmUps.values()].flatMap((each) => (each.kind === 'listener' && each.existing) || []);
  const unwanted = difference(own, inUse).filter(
    ({ port }) => !want.listeners.some((each) => each.port === port),
  );
  // New listeners come first, unless AWS's fixed limit leaves no room for them. Even then, a temporary
  // listener stays until its port has moved: a target group that no listener names loses its health.
  const creates = changes.filter(({ kind }) => kind === 'create-listener').length;
  const isFull = (have?.listeners?.length ?? 0) + creates > MAX_LISTENERS;
  const early = unwanted.filter(
    ({ targetGroupArn }) => isFull && !routes.some(({ found }) => found?.arn === targetGroupArn),
  );
  return {
    steps: [...early.map(removal), ...changes, ...difference(unwanted, early).map(removal)],
    waitingFor,
  };
}
