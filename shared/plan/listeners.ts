import { difference } from 'es-toolkit';
import { isDeepStrictEqual } from 'node:util';
import type { Listener, ListenerSettings, ObservedListener, ObservedState } from '../model/aws.ts';
import { type DesiredListener, type DesiredState, findTargetGroup } from '../model/desired.ts';
import { type Diagnostic, diagnostic } from '../model/diagnostic.ts';
import { sameOwner } from '../model/owner-tags.ts';
import { type Ref, refTo, type Step } from '../model/steps.ts';
import { planSettings } from './tags-and-attributes.ts';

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

function planCertificates(on: Ref, have: string[], want: string[]): Step[] {
  const added = difference(want.slice(1), have.slice(1));
  const removed = want.length > 0 ? difference(have.slice(1), want) : [];
  const steps: Step[] = [];
  if (added.length > 0) steps.push({ kind: 'add-certificates', on, certificates: added });
  if (removed.length > 0) steps.push({ kind: 'remove-certificates', on, certificates: removed });
  return steps;
}

function planListener(
  loadBalancer: Ref,
  have: ObservedListener | undefined,
  want: DesiredListener,
  targetGroup: Ref,
): Step[] {
  const on = listenerRef(have ?? want);
  const settings = settingsOf(want);
  const steps: Step[] = [];
  if (!have) {
    steps.push({ kind: 'create-listener', on, loadBalancer, targetGroup, settings, tags: want.tags });
  } else if (
    !targetGroup.id ||
    have.targetGroupArn !== targetGroup.id ||
    !isDeepStrictEqual(settingsOf(have), settings)
  ) {
    steps.push({ kind: 'modify-listener', on, targetGroup, from: settingsOf(have), to: settings });
  }
  return [
    ...steps,
    ...planCertificates(on, have?.certificates ?? [], want.certificates),
    ...planSettings(on, have, want),
  ];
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

export function planListeners(want: DesiredState, observed: ObservedState): Step[] {
  const { loadBalancer: have, targetGroups } = observed;
  const loadBalancer = refTo('load-balancer', have ?? want.loadBalancer);
  const own = have?.listeners?.filter(({ tags }) => sameOwner(tags, want.loadBalancer.tags)) ?? [];
  const changes = want.listeners.flatMap((listener) => {
    const desired = want.targetGroups.find(({ role }) => role === listener.role);
    if (!desired) return [];
    const found = findTargetGroup(targetGroups, desired);
    // Where the listeners were not read, a target group that is attached shows that its listener is there.
    if (have && !have.listeners && found?.loadBalancerArns.includes(have.arn)) return [];
    const targetGroup = refTo('target-group', found ?? desired);
    const existing = own.find(({ port }) => port === listener.port);
    // A dual-stack NLB's listener cannot be changed to carry UDP, but with source NAT a new one can.
    const udpWithNat = want.loadBalancer.ipv6SourceNat && listener.protocol.endsWith('UDP');
    return udpWithNat && existing && existing.protocol !== listener.protocol
      ? [removal(existing), ...planListener(loadBalancer, undefined, listener, targetGroup)]
      : planListener(loadBalancer, existing, listener, targetGroup);
  });
  const removals = own.filter((each) => !want.listeners.some(({ port }) => port === each.port)).map(removal);
  // New listeners come first, unless AWS's fixed limit leaves no room for them.
  return want.listeners.length + removals.length > 50 ? [...removals, ...changes] : [...changes, ...removals];
}

const removal = (listener: Listener): Step => ({ kind: 'delete', on: listenerRef(listener) });
