import type { Applied } from '../aws/apply.ts';
import type { Diagnostic } from '../model/diagnostic.ts';
import { heldTargets } from '../model/health.ts';
import type { Service } from '../model/kubernetes.ts';
import type { TargetState } from '../targets/states.ts';
import { attemptOf, type LiveContext, requeue } from './context.ts';
import type { Awaited, AwaitedGroup } from './outcome.ts';
import { warn } from '../sources/service/report.ts';

/** What follows a change of targets, in a full reconcile and in a cheap one alike. */

/** Looks again for an instance that is not running yet for about two minutes. After that, sweeps do. */
const RECHECKS = 7;

export function recheckTargets(
  context: LiveContext,
  service: Service,
  { refused, failure, failed, done }: Applied,
  states: TargetState[],
): void {
  // ELB may refuse a new instance for a moment. What it has refused before waits for the sweeps.
  const isNews = context.request.retry !== undefined || !isKnownRefusal(service);
  const undecided = states.some(
    ({ backend, wanted }) => backend.targetType === 'instance' && wanted.undecided.length > 0,
  );
  if (!failure && (undecided || (refused.length > 0 && isNews)) && attemptOf(context) < RECHECKS) {
    requeue(context, 'targets');
  }
  // At the quota, the targets that have just left make room for those that were turned away.
  const atQuota = failed.some((each) => each.failure.kind === 'blocked' && each.step.kind === 'register');
  if (atQuota && done.some(({ kind }) => kind === 'deregister')) requeue(context, 'full');
}

function isKnownRefusal({ diagnosed }: Service): boolean {
  return ['NoUsableTarget', 'TargetsRefused', 'MoveStalled'].includes(diagnosed?.code ?? '');
}

/** The Event's reason is the diagnostic's code. A move that is going well is no cause for a Warning. */
export async function warnOfTargets(
  context: LiveContext,
  service: Service,
  warnings: Diagnostic[],
): Promise<void> {
  for (const { code, message } of warnings) {
    if (code !== 'Moving') await warn(context, service, code, message);
  }
}

export function awaitedAfter(
  { done, targetGroups }: Applied,
  states: TargetState[],
  forGates: AwaitedGroup[],
): Awaited {
  const groups = states.flatMap(({ on, registered, wanted }) => {
    const arn = on.id ?? targetGroups.get(on.name);
    return arn ? { arn, registered, holds: heldTargets(registered, wanted).length > 0 } : [];
  });
  return { groups: [...groups, ...forGates], changed: done.length > 0 };
}
