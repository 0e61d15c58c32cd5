import { defaultAttributes } from './attributes.ts';
import type { ListenerSettings, ObservedGroup, ObservedListener } from './cloud.ts';
import type { DesiredListener } from './desired.ts';
import { planSettings } from './plan-settings.ts';
import { refTo, type Ref, type Step } from './steps.ts';

export function listenerRef({ protocol, port, arn }: ListenerSettings & { arn?: string }): Ref {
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

export function planListener(
  loadBalancer: Ref,
  have: ObservedListener | undefined,
  want: DesiredListener,
  existingGroup: ObservedGroup | undefined,
): Step[] {
  const on = listenerRef(have ?? want);
  const group = refTo('target-group', existingGroup ?? want.group);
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
    // Only a TCP listener has attributes to restore.
    ...planSettings(on, have, want, want.protocol.startsWith('TCP') ? defaultAttributes('listener') : {}),
  ];
}
