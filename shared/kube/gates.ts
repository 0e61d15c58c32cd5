import { ignoring } from '../core/failure.ts';
import { type Pod, READINESS_GATE, timestamp } from '../model/kubernetes.ts';
import { Kube, pathOf, PODS } from './api.ts';

export async function setGate(
  kube: Kube,
  pod: Pick<Pod, 'namespace' | 'name' | 'uid' | 'resourceVersion'>,
  { open, reason, message }: { open: boolean; reason: string; message: string },
  type: string = READINESS_GATE,
): Promise<void> {
  const lastTransitionTime = timestamp(kube.ctx.clock.now());
  const conditions = [{ type, status: open ? 'True' : 'False', reason, message, lastTransitionTime }];
  const path = `${pathOf(PODS, pod.namespace, pod.name)}/status`;
  // The version stops berth from closing a gate that another Service's reconcile has just opened.
  const metadata = { uid: pod.uid, resourceVersion: open ? undefined : pod.resourceVersion };
  // The pod may have gone, or been replaced by one of the same name.
  await ignoring(
    ['404', '422', ...(open ? [] : ['409'])],
    kube.request('PATCH', path, { metadata, status: { conditions } }),
  );
}
