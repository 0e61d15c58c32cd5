import type { ObservedGroup, RegisteredTarget } from './cloud.ts';
import type { Service } from './objects.ts';
import { refTo, type Ref, type Step } from './steps.ts';
import { TAG } from './tags.ts';
import { isActive, selectionOf, targetLabel, wantedTargets, type Backends, type Wanted } from './targets.ts';

/** Registers before it deregisters (safety rule 5). */
export function planTargets(on: Ref, registered: RegisteredTarget[] | undefined, wanted: Wanted): Step[] {
  if (!registered) return [];
  const active = registered.filter(isActive);
  const [have, want] = [new Set(active.map(targetLabel)), new Set(wanted.targets.map(targetLabel))];
  const missing = wanted.targets.filter((target) => !have.has(targetLabel(target)));
  const extra = active
    .filter((target) => !want.has(targetLabel(target)) && !wanted.undecided.includes(target.id))
    .map(({ id, port, zone }) => ({ id, port, zone }));
  const steps: Step[] = [];
  if (missing.length > 0) steps.push({ kind: 'register', on, targets: missing });
  if (extra.length > 0) steps.push({ kind: 'deregister', on, targets: extra });
  return steps;
}

export const NO_TARGETS: Wanted = { targets: [], undecided: [] };

/** A predecessor's group is not this Service's until it has been taken over, and a retained one stays as it is. */
export function isFollowed({ tags }: ObservedGroup, service: Service): boolean {
  return tags[TAG.serviceUid] === service.uid && !(TAG.retained in tags);
}

/** A predecessor's node port may be somebody else's by now. */
function isStray({ tags, targetType, port }: ObservedGroup, { uid, spec }: Service): boolean {
  return (
    tags[TAG.serviceUid] !== uid &&
    targetType === 'instance' &&
    !spec.ports.some(({ nodePort }) => nodePort === port)
  );
}

/** Keeps existing groups in step with the nodes or pods, whatever the Service asks for now (safety rule 6). */
export function planFollowing(groups: ObservedGroup[], service: Service, backends: Backends): Step[] {
  return groups.flatMap((group) => {
    const on = refTo('target-group', group);
    if (isStray(group, service)) return planTargets(on, group.targets, NO_TARGETS);
    if (!isFollowed(group, service)) return [];
    return planTargets(on, group.targets, wantedTargets(selectionOf(group), service, backends));
  });
}
