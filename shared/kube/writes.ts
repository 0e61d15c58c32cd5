import { hasCode } from '../model/failure.ts';
import { digest } from '../model/names.ts';
import type { Condition, Pod, Service } from '../model/objects.ts';
import { FINALIZER, READINESS_GATE, READY_CONDITION } from '../model/service.ts';
import { pathOf, PODS, SERVICES, type Kube } from './api.ts';

/**
 * Everything berth writes to Kubernetes. The status subresource can change finalizers but not a spec, so
 * berth needs no right to write Services. Each patch names the uid, and so never lands on a successor.
 */

function patchService(kube: Kube, service: Service, metadata: object, status?: object): Promise<unknown> {
  const path = `${pathOf(SERVICES, service.namespace, service.name)}/status`;
  return kube.request('PATCH', path, { metadata: { uid: service.uid, ...metadata }, status });
}

export function timestamp(now: number): string {
  return new Date(now).toISOString().replace(/\.\d+Z$/, 'Z');
}

export async function addFinalizer(kube: Kube, service: Service): Promise<void> {
  await patchService(kube, service, { finalizers: [FINALIZER] });
}

/** Takes berth's finalizer and condition off, and leaves everybody else's. */
export async function releaseService(kube: Kube, service: Service): Promise<void> {
  const status = service.ready && { conditions: [{ type: READY_CONDITION, $patch: 'delete' }] };
  try {
    await patchService(kube, service, { '$deleteFromPrimitiveList/finalizers': [FINALIZER] }, status);
  } catch (error) {
    if (!hasCode(error, '404')) throw error;
  }
}

/** Without a `hostname`, the one that is there stays. */
export async function setStatus(
  kube: Kube,
  service: Service,
  condition: Condition,
  hostname?: string,
): Promise<void> {
  const loadBalancer = hostname === undefined ? undefined : { ingress: [{ hostname }] };
  await patchService(kube, service, {}, { conditions: [condition], loadBalancer });
}

export async function openGate(kube: Kube, pod: Pod, reason: string, message: string): Promise<void> {
  const lastTransitionTime = timestamp(kube.budget.clock.now());
  const conditions = [{ type: READINESS_GATE, status: 'True', reason, message, lastTransitionTime }];
  try {
    await kube.request('PATCH', `${pathOf(PODS, pod.namespace, pod.name)}/status`, {
      metadata: { uid: pod.uid },
      status: { conditions },
    });
  } catch (error) {
    // The pod has gone, or been replaced by one of the same name.
    if (!hasCode(error, '404', '422')) throw error;
  }
}

export interface ServiceEvent {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
  /** The same words on the same occasion make one Event, however many passes say them. */
  occasion?: string;
}

/** Resolves to false if the Event was there already. */
export async function createEvent(
  kube: Kube,
  service: Service,
  { type, reason, message, occasion }: ServiceEvent,
): Promise<boolean> {
  const { namespace, name, uid } = service;
  const now = timestamp(kube.budget.clock.now());
  try {
    await kube.request('POST', pathOf({ api: '/api/v1', plural: 'events' }, namespace), {
      apiVersion: 'v1',
      kind: 'Event',
      metadata: { namespace, name: `${name}.${digest([uid, reason, message, occasion], 16)}` },
      involvedObject: { apiVersion: 'v1', kind: 'Service', namespace, name, uid },
      source: { component: 'berth' },
      reportingComponent: 'berth',
      type,
      reason,
      message,
      count: 1,
      firstTimestamp: now,
      lastTimestamp: now,
    });
    return true;
  } catch (error) {
    if (hasCode(error, '409')) return false;
    throw error;
  }
}
