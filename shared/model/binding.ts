import { attempt } from 'es-toolkit';
import * as z from 'zod';
import type { LoadBalancer, ObservedTargetGroup } from './aws.ts';
import type { Backend } from './desired.ts';
import type { BindingRecord, Condition, Service, ServiceName } from './kubernetes.ts';
import { fullName, holdsFinalizer, namesTargetGroups, parseFullName } from './service.ts';
import type { Tags } from './tags.ts';

/** A bound target group belongs to somebody else, who lets berth keep its targets in step with a Service. */

/** The owner's consent. berth only ever reads this tag. */
export const ACCEPTS_TAG = 'berth/accepts';

export function consentFor(clusterName: string, service: ServiceName): string {
  return `${clusterName}/${fullName(service)}`;
}

/** The Service of this cluster that a target group accepts, if any. */
export function serviceAccepted(tags: Tags, clusterName: string): ServiceName | undefined {
  const [value = '', prefix] = [tags[ACCEPTS_TAG], `${clusterName}/`];
  return value.startsWith(prefix) ? parseFullName(value.slice(prefix.length)) : undefined;
}

/** The port of a backend with instance targets, once the Service has given up the node port. */
export const NO_PORT = 0;

export interface Binding {
  /**
   * `named`: the annotation asks for it. `kept`: it goes on as before, because what should replace it does not
   * work. `dropped`: it is to be emptied. `withdrawn`: its owner no longer consents, so nothing is written.
   */
  state: 'named' | 'kept' | 'dropped' | 'withdrawn';
  backend: Backend;
  /** Whether it may hold targets that berth did not register. */
  mixed: boolean;
  droppedAt?: number;
  /** The one that forwards to it. */
  loadBalancer?: LoadBalancer;
}

export type BoundGroup = ObservedTargetGroup & { binding: Binding };

export function isFilled({ binding }: BoundGroup): boolean {
  return binding.state === 'named' || binding.state === 'kept';
}

/** Whether a Service has bound target groups and no NLB of its own. Until that is recorded, the finalizer tells. */
export function isBoundAlone(service: Service): boolean {
  if (!namesTargetGroups(service)) return false;
  return service.spec.type !== 'LoadBalancer' || (service.bound?.alone ?? !holdsFinalizer(service));
}

/** Whether a reconcile has anything to do with bound target groups. */
export function hasBindings(service: Service): boolean {
  return namesTargetGroups(service) || service.bound !== undefined;
}

/** What the Service must remember of these groups. Undefined if there is nothing. */
export function recordOf(service: Service, groups: BoundGroup[], alone: boolean): BindingRecord | undefined {
  if (groups.length === 0 && !(service.bound && namesTargetGroups(service))) return undefined;
  const recorded = groups.map(({ arn, binding: { backend, mixed, droppedAt } }) => {
    const { servicePort: port, targetType, nodeLabels } = backend;
    return { arn, port, targetType, nodeLabels, mixed, droppedAt };
  });
  return { class: service.spec.loadBalancerClass, alone, groups: recorded };
}

export function isSameRecord(a: BindingRecord | undefined, b: BindingRecord | undefined): boolean {
  return JSON.stringify(a) === JSON.stringify(b);
}

const recordSchema = z.object({
  class: z.string().optional(),
  alone: z.boolean(),
  groups: z.array(
    z.object({
      arn: z.string(),
      port: z.int(),
      targetType: z.string(),
      nodeLabels: z.string().optional(),
      mixed: z.boolean(),
      droppedAt: z.number().optional(),
    }),
  ),
});

/** A record that cannot be read is written anew, from the annotation. */
export function recordIn({ message = '' }: Condition): BindingRecord | undefined {
  const [, json] = attempt((): unknown => JSON.parse(message));
  return recordSchema.safeParse(json).data;
}

/** Whether the record is that of a berth with another class setting, for which the Service still asks. */
export function isBoundByAnother({ bound, spec, terminating }: Service, ownClass: string): boolean {
  return (
    !terminating &&
    bound?.class !== undefined &&
    bound.class === spec.loadBalancerClass &&
    bound.class !== ownClass
  );
}
