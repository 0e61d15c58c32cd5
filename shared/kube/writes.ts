import { ignoring } from '../core/failure.ts';
import { digest } from '../core/text.ts';
import { HANDOVER_CONDITION } from '../model/handover.ts';
import type { BindingRecord, Handover, Pod, Service } from '../model/kubernetes.ts';
import {
  awaitsRetry,
  BINDINGS_CONDITION,
  DIAGNOSTICS_CONDITION,
  FINALIZER,
  holdsFinalizer,
  READINESS_GATE,
  READY_CONDITION,
  RETRIED_CONDITION,
  RETRY_ANNOTATION,
  retryAskedOf,
} from '../model/service.ts';
import { idsOf, type ServiceStatus } from '../model/status.ts';
import { type Kube, pathOf, PODS, SERVICES } from './api.ts';

/**
 * Everything berth writes to Kubernetes. The status subresource can change finalizers but not a spec, so
 * berth needs no right to write Services. Each patch names the uid, and so never lands on a successor.
 */

function patchService(kube: Kube, service: Service, metadata: object, status?: object): Promise<unknown> {
  const path = `${pathOf(SERVICES, service.namespace, service.name)}/status`;
  return kube.request('PATCH', path, { metadata: { uid: service.uid, ...metadata }, status });
}

const removal = (type: string): object => ({ type, $patch: 'delete' });

export function timestamp(now: number): string {
  return new Date(now).toISOString().replace(/\.\d+Z$/, 'Z');
}

export async function addFinalizer(kube: Kube, service: Service): Promise<void> {
  if (!holdsFinalizer(service)) await patchService(kube, service, { finalizers: [FINALIZER] });
}

/** Takes berth's finalizer and condition off, and leaves everybody else's. */
export async function releaseService(kube: Kube, service: Service): Promise<void> {
  const conditions = [READY_CONDITION, DIAGNOSTICS_CONDITION, BINDINGS_CONDITION, RETRIED_CONDITION].map(
    removal,
  );
  const status = (service.ready ?? service.bound) && { conditions };
  const metadata = { '$deleteFromPrimitiveList/finalizers': [FINALIZER] };
  await ignoring(['404'], patchService(kube, service, metadata, status));
}

/** Without a `hostname`, the one that is there stays. */
export async function setStatus(
  kube: Kube,
  service: Service,
  { reason, message, diagnostics }: ServiceStatus,
  lastTransitionTime: string,
  hostname?: string,
): Promise<void> {
  const type = DIAGNOSTICS_CONDITION;
  const ids = idsOf(diagnostics).join(' ');
  const now = timestamp(kube.ctx.clock.now());
  const status = reason === 'Serving' ? 'True' : 'False';
  const conditions = [
    { type: READY_CONDITION, status, reason, message, lastTransitionTime },
    diagnostics[0]
      ? { type, status: 'True', reason: diagnostics[0].code, message: ids, lastTransitionTime: now }
      : removal(type),
    ...(awaitsRetry(service)
      ? [
          {
            type: RETRIED_CONDITION,
            status: 'True',
            reason: 'Retried',
            message: retryAskedOf(service),
            lastTransitionTime: now,
          },
        ]
      : []),
  ];
  const loadBalancer = hostname === undefined ? undefined : { ingress: [{ hostname }] };
  await patchService(kube, service, {}, { conditions, loadBalancer });
}

/** The finalizer comes in the same write, so that a Service which has one and no record is known to have an NLB. */
export async function setBindingRecord(
  kube: Kube,
  service: Service,
  record: BindingRecord | undefined,
): Promise<void> {
  const [type, lastTransitionTime] = [BINDINGS_CONDITION, timestamp(kube.ctx.clock.now())];
  const condition = record
    ? { type, status: 'True', reason: 'Recorded', message: JSON.stringify(record), lastTransitionTime }
    : removal(type);
  // The name that it has published is that of a load balancer which it is leaving.
  const loadBalancer =
    service.hostname && service.bound?.alone && !record?.alone ? { ingress: null } : undefined;
  await patchService(kube, service, { finalizers: [FINALIZER] }, { conditions: [condition], loadBalancer });
}

/** Sets or removes the handover's condition. Fails with 409 if the Service has changed since it was read. */
export async function setHandover(
  kube: Kube,
  service: Service,
  next: Pick<Handover, 'stage' | 'record'> | undefined,
): Promise<void> {
  const { handover, resourceVersion } = service;
  const since = handover && handover.stage === next?.stage ? handover.since : kube.ctx.clock.now();
  const type = HANDOVER_CONDITION;
  const condition = next
    ? { type, status: 'True', reason: next.stage, message: next.record, lastTransitionTime: timestamp(since) }
    : removal(type);
  await patchService(kube, service, { resourceVersion }, { conditions: [condition] });
}

/** Only an operator has the right to this one. */
export async function requestRetry(
  kube: Kube,
  { namespace, name, uid }: Service,
  value: string,
): Promise<void> {
  const metadata = { uid, annotations: { [RETRY_ANNOTATION]: value } };
  await kube.request(
    'PATCH',
    pathOf(SERVICES, namespace, name),
    { metadata },
    'application/merge-patch+json',
  );
}

export async function setGate(
  kube: Kube,
  pod: Pod,
  { open, reason, message }: { open: boolean; reason: string; message: string },
): Promise<void> {
  const lastTransitionTime = timestamp(kube.ctx.clock.now());
  const conditions = [
    { type: READINESS_GATE, status: open ? 'True' : 'False', reason, message, lastTransitionTime },
  ];
  const path = `${pathOf(PODS, pod.namespace, pod.name)}/status`;
  // The version keeps a gate that another Service's reconcile has just opened from being closed again.
  const metadata = { uid: pod.uid, resourceVersion: open ? undefined : pod.resourceVersion };
  // The pod may have gone, or been replaced by one of the same name.
  await ignoring(
    ['404', '422', ...(open ? [] : ['409'])],
    kube.request('PATCH', path, { metadata, status: { conditions } }),
  );
}

export interface ServiceEvent {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
  /** The same words on the same occasion make one Event, however many reconciles say them. */
  occasion?: string;
}

/** Resolves to false if the Event was there already. */
export async function createEvent(kube: Kube, service: Service, event: ServiceEvent): Promise<boolean> {
  const { type, reason, message, occasion } = event;
  const { namespace, name, uid } = service;
  const now = timestamp(kube.ctx.clock.now());
  const created = kube.request('POST', pathOf({ api: '/api/v1', plural: 'events' }, namespace), {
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
  return (await ignoring(['409'], created)) !== undefined;
}
