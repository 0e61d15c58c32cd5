import { differenceBy, intersectionBy } from 'es-toolkit';
import { SECOND } from '../core/clock.ts';
import { isActive, type RegisteredTarget, targetLabel } from '../model/aws.ts';
import { type BoundGroup, isFilled } from '../model/binding.ts';
import { NO_TARGETS, type TargetsByArn, type WantedTargets } from '../model/desired.ts';
import { type Diagnostic, diagnostic } from '../model/diagnostic.ts';
import { isHealthy, mayBeHealthy } from '../model/health.ts';
import type { Service } from '../model/kubernetes.ts';
import { type BackendState, endpointsOf, isMultiCluster, wantedTargets } from './wanted.ts';

/** What bound target groups should hold, given what berth found in them. */

const active = ({ targets = [] }: BoundGroup): RegisteredTarget[] => targets.filter(isActive);

function servesOwn(group: BoundGroup, wanted: WantedTargets): boolean {
  return intersectionBy(active(group), wanted.targets, targetLabel).some(isHealthy);
}

/** The targets that are neither wanted nor on their way out of this Service. */
function foundIn(group: BoundGroup, wanted: WantedTargets, { slices }: BackendState): RegisteredTarget[] {
  const own = new Set([
    ...wanted.targets.map(({ id }) => id),
    ...endpointsOf(slices).map(({ address }) => address),
  ]);
  return active(group).filter(({ id }) => !own.has(id));
}

/** Undefined if nothing may be written. What berth found goes only once its own targets are healthy. */
export function boundTargets(
  group: BoundGroup,
  service: Service,
  backends: BackendState,
): WantedTargets | undefined {
  const { state, backend, mixed } = group.binding;
  if (state === 'withdrawn') return undefined;
  if (state === 'dropped') return mixed ? { ...NO_TARGETS, spared: backends.others } : NO_TARGETS;

  const wanted = wantedTargets(backend, service, backends);
  if (!mixed || isMultiCluster(service)) return wanted;
  const found = foundIn(group, wanted, backends);
  if (!servesOwn(group, wanted)) return { ...wanted, spared: new Set(found.map(({ id }) => id)) };
  // As with any predecessors, the first healthy successor does not get all their traffic.
  const working = found.filter(mayBeHealthy).map(({ id }) => [id, undefined] as const);
  return { ...wanted, answering: new Map([...working, ...wanted.answering]) };
}

export function targetsOfBound(groups: BoundGroup[], service: Service, backends: BackendState): TargetsByArn {
  return new Map(
    groups.flatMap((group) => {
      const wanted = boundTargets(group, service, backends);
      return wanted ? [[group.arn, wanted] as const] : [];
    }),
  );
}

/** A target that was registered just before its group was dropped may take this long to be listed. */
const LISTED_WITHIN_MS = 14 * SECOND;

/** Brings the bindings up to date with the targets that were read. A dropped group that is done with is left out. */
export function withProgress(
  groups: BoundGroup[],
  service: Service,
  backends: BackendState,
  now: number,
): BoundGroup[] {
  const wantedIn = ({ binding }: BoundGroup): WantedTargets =>
    wantedTargets(binding.backend, service, backends);
  const awaitsSuccessor = (group: BoundGroup): boolean => {
    const successors = groups.filter(
      ({ binding }) =>
        binding.state === 'named' && binding.backend.servicePort === group.binding.backend.servicePort,
    );
    if (successors.length === 0 || !servesOwn(group, wantedIn(group))) return false;
    return !successors.some((each) => servesOwn(each, wantedIn(each)));
  };

  return groups.flatMap((group): BoundGroup | [] => {
    const { binding, targets } = group;
    if (!targets) return group;
    if (isFilled(group)) {
      const mixed =
        binding.mixed && differenceBy(active(group), wantedIn(group).targets, targetLabel).length > 0;
      return { ...group, binding: { ...binding, mixed: mixed || isMultiCluster(service) } };
    }
    if (binding.state === 'withdrawn') return group;
    // Safety rule 10: a port's old group serves until its new one does.
    if (awaitsSuccessor(group)) {
      return { ...group, binding: { ...binding, state: 'kept', droppedAt: undefined } };
    }
    const spared = boundTargets(group, service, backends)?.spared;
    const { droppedAt = now } = binding;
    const isEmptied = now - droppedAt >= LISTED_WITHIN_MS && active(group).every(({ id }) => spared?.has(id));
    return isEmptied ? [] : { ...group, binding: { ...binding, droppedAt } };
  });
}

/** Where the Service has no target at all, nothing else says why those that berth found are still there. */
export function foundTargetWarnings(
  groups: BoundGroup[],
  service: Service,
  backends: BackendState,
): Diagnostic[] {
  return groups.filter(isFilled).flatMap((group) => {
    const wanted = boundTargets(group, service, backends);
    if (!wanted?.spared?.size || wanted.targets.length > 0 || isMultiCluster(service)) return [];
    const message = `Target group ${group.name} keeps the targets that berth found there, until this Service has a healthy one.`;
    return diagnostic('LastTargetsKept', message);
  });
}
