import { timestamp } from '../../kube/writes.ts';
import type { Service } from '../../model/kubernetes.ts';
import { awaitsRetry } from '../../model/service.ts';
import { isRefusal } from '../../model/status.ts';

/** A change of the annotation `berth/retry` has a Service tried again as if nothing had gone wrong before. */

/** The Service without its refusal, and so without the waits that had run out and the rejections that stood. */
export function forRetry(service: Service, now: number): Service {
  if (!awaitsRetry(service) || !service.ready || !isRefusal(service.ready.reason)) return service;
  const ready = { ...service.ready, reason: 'Waiting', lastTransitionTime: timestamp(now) };
  return { ...service, ready, diagnosticIds: [], diagnosed: undefined };
}
