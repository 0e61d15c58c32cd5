import type { V1Pod } from '@kubernetes/client-node';
import { difference } from 'es-toolkit';
import { type Kind, type Kube, PODS } from '../../kube/api.ts';
import { decodePod } from '../../kube/decode.ts';
import { setGate } from '../../kube/gates.ts';
import { type Pod, selectorText } from '../../model/kubernetes.ts';
import type { Service } from '../../model/service.ts';
import type { LiveHandover } from './handover.ts';

type GatedPod = Pod & { gates: string[]; opened: string[] };

const GATED_PODS: Kind<GatedPod> = {
  ...PODS,
  decode: (json: V1Pod) => ({
    ...decodePod(json),
    gates: json.spec?.readinessGates?.map(({ conditionType }) => conditionType) ?? [],
    opened: json.status?.conditions?.flatMap(({ type, status }) => (status === 'True' ? type : [])) ?? [],
  }),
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
  { kube, service, log }: LiveHandover,
  isStranded: (gate: string) => boolean,
): Promise<void> {
  const message = 'The controller of this gate no longer serves the Service.';
  for (const pod of await podsOf(kube, service)) {
    for (const gate of difference(pod.gates, pod.opened).filter(isStranded)) {
      await setGate(kube, pod, { open: true, reason: 'HandedOver', message }, gate);
      log.info(`open the readiness gate of pod ${pod.name}`);
    }
  }
}
