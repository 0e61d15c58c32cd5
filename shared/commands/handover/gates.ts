import type { V1Pod } from '@kubernetes/client-node';
import { ignoring } from '../../core/failure.ts';
import { type Kind, type Kube, pathOf, PODS } from '../../kube/api.ts';
import { selectorText, timestamp } from '../../model/kubernetes.ts';
import type { Service } from '../../model/service.ts';
import type { LiveHandover } from './handover.ts';

interface GatedPod {
  name: string;
  uid: string;
  gates: string[];
  closed: string[];
}

const GATED_PODS: Kind<GatedPod> = {
  ...PODS,
  decode: ({ metadata, spec, status }: V1Pod) => {
    const gates = (spec?.readinessGates ?? []).map(({ conditionType }) => conditionType);
    const isOpen = (gate: string): boolean =>
      !!status?.conditions?.some((each) => each.type === gate && each.status === 'True');
    const closed = gates.filter((gate) => !isOpen(gate));
    return { name: metadata?.name ?? '', uid: metadata?.uid ?? '', gates, closed };
  },
};

async function podsOf(kube: Kube, { namespace, selector }: Service): Promise<GatedPod[]> {
  const labelSelector = selectorText(selector);
  return labelSelector ? kube.list(GATED_PODS, { namespace, labelSelector }) : [];
}

export async function hasGate(kube: Kube, service: Service, prefix: string): Promise<boolean> {
  return (await podsOf(kube, service)).some(({ gates }) => gates.some((gate) => gate.startsWith(prefix)));
}

/** A readiness gate that no controller tends any more would keep its pod unready for ever. */
export async function openGates(
  { kube, service, ctx, log }: LiveHandover,
  isStranded: (gate: string) => boolean,
): Promise<void> {
  for (const { name, uid, closed } of await podsOf(kube, service)) {
    const lastTransitionTime = timestamp(ctx.clock.now());
    const message = 'The controller of this gate no longer serves the Service.';
    const conditions = closed
      .filter(isStranded)
      .map((type) => ({ type, status: 'True', reason: 'HandedOver', message, lastTransitionTime }));
    if (conditions.length === 0) continue;
    const path = `${pathOf(PODS, service.namespace, name)}/status`;
    const body = { metadata: { uid }, status: { conditions } };
    // The pod may have gone, or been replaced by a pod of the same name.
    await ignoring(['404', '422'], kube.request('PATCH', path, body));
    log.info(`open the readiness gate of pod ${name}`);
  }
}
