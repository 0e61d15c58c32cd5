// Which changes of nodes and pods matter to a Service. `watch`, `route` and the sweep go by this.
import { annotationOf, targetTypeOf } from '../../annotations/read.ts';
import type { TargetType } from '../../model/aws.ts';
import { isBoundAlone, type Service } from '../../model/service.ts';
import { isUnsettled } from '../../model/status.ts';

export function asksFor(service: Service): TargetType {
  return targetTypeOf({
    type: annotationOf(service, 'type'),
    targetType: annotationOf(service, 'targetType'),
  });
}

/** Whether one of the Service's target groups, own or bound, has targets of this type. */
export function hasTargetsOf(service: Service, type: TargetType): boolean {
  const hasBound = service.bound?.groups.some(({ targetType }) => targetType === type) ?? false;
  return hasBound || (!isBoundAlone(service) && asksFor(service) === type);
}

/** About how many of the Service's target groups a change of nodes touches. */
export function groupsOnNodes(service: Service): number {
  const bound = service.bound?.groups.filter(({ targetType }) => targetType === 'instance').length ?? 0;
  return isBoundAlone(service) ? Math.max(bound, 1) : bound + service.spec.ports.length;
}

export function followsNodes(service: Service): boolean {
  return isUnsettled(service.reported) || hasTargetsOf(service, 'instance');
}

export function followsPods(service: Service): boolean {
  return isUnsettled(service.reported) || hasTargetsOf(service, 'ip');
}
