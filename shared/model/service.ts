import { digest } from '../core/text.ts';
import type { Service, ServiceName } from './kubernetes.ts';

export const FINALIZER = 'berth/load-balancer';
export const READY_CONDITION = 'berth/Ready';
export const DIAGNOSTICS_CONDITION = 'berth/Diagnostics';
export const BINDINGS_CONDITION = 'berth/TargetGroups';
export const RETRIED_CONDITION = 'berth/Retried';
export const READINESS_GATE = 'berth/target-healthy';
export const TARGET_GROUPS_ANNOTATION = 'berth/target-groups';
export const RETRY_ANNOTATION = 'berth/retry';

/** Whether an NLB that berth has for the Service is to stay. */
export function wantsLoadBalancer(service: Service, settings: { loadBalancerClass: string }): boolean {
  const { type, loadBalancerClass } = service.spec;
  return type === 'LoadBalancer' && loadBalancerClass === settings.loadBalancerClass && !service.terminating;
}

export function namesTargetGroups({ annotations }: Service): boolean {
  return Boolean(annotations[TARGET_GROUPS_ANNOTATION]?.trim());
}

/** Whether berth serves the Service, with an NLB of its own or in somebody else's target groups. */
export function isWanted(service: Service, settings: { loadBalancerClass: string }): boolean {
  const hasNoClass = service.spec.type === 'ClusterIP' || service.spec.type === 'NodePort';
  return (
    wantsLoadBalancer(service, settings) || (hasNoClass && namesTargetGroups(service) && !service.terminating)
  );
}

/** The value of `berth/retry`, as much of it as the condition holds. */
export function retryAskedOf({ annotations }: Service): string | undefined {
  return annotations[RETRY_ANNOTATION]?.trim().slice(0, 256) || undefined;
}

export function awaitsRetry(service: Service): boolean {
  return (retryAskedOf(service) ?? service.retried) !== service.retried;
}

export function holdsFinalizer(service: Service): boolean {
  return service.finalizers.includes(FINALIZER);
}

/** Whether berth has written to a Service. One that was invalid from the start has a condition and no finalizer. */
export function isClaimed(service: Service): boolean {
  return holdsFinalizer(service) || service.ready !== undefined || service.bound !== undefined;
}

/** Whether the controller has to hear of a Service that it does not serve. */
export function needsAttention(service: Service): boolean {
  return isClaimed(service) || service.handover !== undefined;
}

export function isReady(service: Service): boolean {
  return service.ready?.status === 'True';
}

export function fullName({ namespace, name }: ServiceName): string {
  return `${namespace}/${name}`;
}

/** As kubectl and the API take it. */
export function selectorText(selector: Service['selector']): string {
  return Object.entries(selector)
    .map((term) => term.join('='))
    .sort()
    .join(',');
}

const LABEL = '[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?';
export const DNS_LABEL = new RegExp(`^${LABEL}$`);
export const FULL_NAME = new RegExp(`^(${LABEL})/(${LABEL})$`);

/** Reads `namespace/name`, as found in a tag or a reconcile request. */
export function parseFullName(text: string): ServiceName | undefined {
  const [, namespace, name] = FULL_NAME.exec(text) ?? [];
  return namespace && name ? { namespace, name } : undefined;
}

/** Changes when, and only when, something that berth reads changes. Services have no `generation`. */
export function revision(service: Service): string {
  const annotations = Object.entries(service.annotations).sort(([a], [b]) => (a < b ? -1 : 1));
  const handover = service.handover ? [service.handover.stage] : [];
  return digest([service.uid, service.terminating, service.spec, annotations, ...handover], 10);
}
