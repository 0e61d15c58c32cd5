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
function settingsOf({
  port,
  protocol,
  certificates,
  sslPolicy,
  alpnPolicy,
}: ListenerSettings): ListenerSettings {
  return protocol === 'TLS'
    ? { port, protocol, certificates: certificates.slice(0, 1), sslPolicy, alpnPolicy: alpnPolicy ?? 'None' }
    : { port, protocol, certificates: [] };
}

function planCertificates(on: Ref, have: string[], want: string[]): Step[] {
  const [extraNow, extraWanted] = [have.slice(1), want.slice(1)];
  const added = extraWanted.filter((each) => !extraNow.includes(each));
  const removed = want.length > 0 ? extraNow.filter((each) => !want.includes(each)) : [];
  const steps: Step[] = [];
  if (added.length > 0) steps.push({ kind: 'add-certificates', on, certificates: added });
  if (removed.length > 0) steps.push({ kind: 'remove-certificates', on, certificates: removed });
  return steps;
}

function planListener(
  loadBalancer: Ref,
  have: ObservedListener | undefined,
  want: DesiredListener,
  group: Ref,
): Step[] {
  const on = listenerRef(have ?? want);
  const settings = settingsOf(want);
  const steps: Step[] = [];
  if (!have) {
    steps.push({ kind: 'create-listener', on, loadBalancer, group, settings, tags: want.tags });
  } else if (
    !group.id ||
    have.targetGroupArn !== group.id ||
    JSON.stringify(settingsOf(have)) !== JSON.stringify(settings)
  ) {
    steps.push({ kind: 'modify-listener', on, group, from: settingsOf(have), to: settings });
  }
  return [
    ...steps,
    ...planCertificates(on, have?.certificates ?? [], want.certificates),
    ...planSettings(on, have, want),
  ];
}

/** Safety rule 7: a listener that somebody else made is never changed, even on a port that the Service wants. */
export function foreignListenerInTheWay(
  want: DesiredState,
  { loadBalancer }: ObservedState,
): Diagnostic | undefined {
  const foreign = loadBalancer?.listeners?.filter(({ tags }) => !sameOwner(tags, want.loadBalancer.tags));
  const taken = want.listeners.find(({ port }) => foreign?.some((each) => each.port === port));
  const remedy = 'Delete it, and berth makes its own.';
  return (
    taken &&
    diagnostic(
      'ForeignListener',
      `Port ${taken.port} of ${loadBalancer?.name} has a listener that berth did not make. ${remedy}`,
    )
  );
}

export function planListeners(
  want: DesiredState,
  { loadBalancer: have, targetGroups }: ObservedState,
): Step[] {
  const loadBalancer = refTo('load-balancer', have ?? want.loadBalancer);
  const own = have?.listeners?.filter(({ tags }) => sameOwner(tags, want.loadBalancer.tags)) ?? [];
  const changes = want.listeners.flatMap((listener) => {
    const spec = want.targetGroups.find(({ role }) => role === listener.role);
    if (!spec) return [];
    const found = findTargetGroup(targetGroups, spec);
    // Where the listeners were not read, a group that is attached shows that its listener is there.
    if (have && !have.listeners && found?.loadBalancerArns.includes(have.arn)) return [];
    const group = refTo('target-group', found ?? spec);
    const existing = own.find(({ port }) => port === listener.port);
    // A dual-stack NLB's listener cannot be changed to carry UDP, but with source NAT a new one can.
    const takesUpUdp =
      existing && existing.protocol !== listener.protocol && listener.protocol.endsWith('UDP');
    return takesUpUdp && want.loadBalancer.ipv6SourceNat
      ? [removal(existing), ...planListener(loadBalancer, undefined, listener, group)]
      : planListener(loadBalancer, existing, listener, group);
  });
  const removals = own.filter((each) => !want.listeners.some(({ port }) => port === each.port)).map(removal);
  // New listeners come first, unless AWS's fixed limit leaves no room for them.
  return want.listeners.length + removals.length > 50 ? [...removals, ...changes] : [...changes, ...removals];
}

const removal = (listener: Listener): Step => ({ kind: 'delete', on: listenerRef(listener) });
