// Observes and plans for one owner. The reconciler, the drift check, `plan`, `status` and the dry runs all call this.
import { withProgress } from '../bindings/progress.ts';
import { readBindings } from '../bindings/read.ts';
import { ClusterSnapshot } from '../cluster/snapshot.ts';
import { planOwner } from '../load-balancer/plan/plan.ts';
import { takenByAnother } from '../load-balancer/read-names.ts';
import { applicableWarnings, stateWarnings } from '../load-balancer/warnings.ts';
import type { LoadBalancer } from '../model/aws.ts';
import type { DesiredState } from '../model/desired.ts';
import { type Diagnostic, isDiagnostic } from '../model/diagnostic.ts';
import { type Group, isBound } from '../model/group.ts';
import type { Intent } from '../model/intent.ts';
import { backendGroupName } from '../model/names.ts';
import { findBackendGroup } from '../model/owner-tags.ts';
import { NO_PLAN, type Plan } from '../model/plan.ts';
import { refTo, type Step } from '../model/steps.ts';
import { planTargetSync } from '../targets/plan.ts';
import { judgeReach, type Reach } from '../targets/reach.ts';
import { withRegistered, withTargets } from '../targets/read-backends.ts';
import { type Done, NOTHING_DONE, type TargetState, targetStates } from '../targets/states.ts';
import { withWanted } from '../targets/wanted.ts';
import { desiredOrRefusal, unlessUnlisted, withoutLoadBalancer, withoutOwnTargets } from './guards.ts';
import { type Depth, type Observation, observe } from './observe.ts';
import { standingRejection } from './rejection.ts';

export interface Assessment extends Observation {
  intent: Intent;
  /** Absent if there is a refusal, or if the owner is to have no NLB. */
  desired?: DesiredState;
  /** Why the owner cannot have what it asks for. The plan then only keeps it serving as it was. */
  refusal?: Diagnostic;
  /** A setting that AWS has rejected. The plan leaves the settings as they are, and does the rest. */
  rejectedSetting?: Diagnostic;
  plan: Plan;
}

export interface AssessOptions {
  depth?: Depth;
  /** Whether berth has retried for long enough to believe that an NLB which no listing shows is gone. */
  trustsListings?: boolean;
}

export async function assess(
  snapshot: ClusterSnapshot,
  asked: Intent,
  { depth = 'full', trustsListings = false }: AssessOptions = {},
): Promise<Assessment> {
  const { settings, cluster, inventory } = snapshot;
  const now = inventory.aws.clock.now();
  const standing = standingRejection(asked, settings, now);
  const [rejectedSetting, rejected] =
    standing?.code === 'SettingRejected' ? [standing] : [undefined, standing];
  const intent = rejected ? withoutLoadBalancer(asked) : asked;

  const seen = await observe(snapshot, intent, depth);
  const taken = takenByAnother(seen.owned, intent);
  const observed = taken ? withoutOwnTargets(seen.observed) : seen.observed;
  const answer = taken ?? rejected ?? (await desiredOrRefusal(snapshot, intent, seen));
  const [refusal, desired] = answer && isDiagnostic(answer) ? [answer] : [undefined, answer];
  const planned = planOwner({
    ...seen,
    observed,
    desired,
    backendGroup: refTo(
      'security-group',
      findBackendGroup(seen.securityGroups, cluster) ?? { name: backendGroupName(cluster) },
    ),
    keepsSettings: !!rejectedSetting,
    keepsAdopted: intent.handover?.keepsAdopted,
    now,
  });
  return {
    ...seen,
    intent: asked,
    observed,
    desired,
    refusal,
    rejectedSetting,
    plan:
      intent.mode === 'serve' ? unlessUnlisted(planned, intent, observed, refusal, trustsListings) : NO_PLAN,
    warnings: [
      ...applicableWarnings(intent, observed),
      ...seen.warnings,
      ...(desired ? stateWarnings(intent, desired, observed, seen.backends) : []),
    ],
  };
}

/** For an owner that asks for nothing: the steps that empty its bound groups, and the groups that are not done with yet. */
export async function assessLeaving(
  snapshot: ClusterSnapshot,
  intent: Intent,
): Promise<{ steps: Step[]; left: Group[] }> {
  const { inventory } = snapshot;
  const groups = await withTargets(inventory, (await readBindings(snapshot, intent)).groups);
  const backends = await withRegistered(snapshot, new Map(), groups);
  return {
    steps: planTargetSync(withWanted(groups, backends)),
    left: withProgress(groups, backends, inventory.aws.clock.now()),
  };
}

/** The load balancer that clients use: the owner's own NLB, or else that of its first bound target group. */
export function frontOf({ observed, desired }: Assessment): LoadBalancer | undefined {
  if (observed.loadBalancer || desired) return observed.loadBalancer;
  return observed.targetGroups.find(({ care, front }) => care !== 'empty' && front)?.front;
}

/** Whether connections get through, once the steps that are `done` of a full assessment's plan have taken effect. */
export function reachOf(
  { desired, observed, backends, plan: { waitingFor } }: Assessment,
  done: Done = NOTHING_DONE,
): Reach & { states: TargetState[] } {
  // Of an NLB's groups that are no longer desired, only those that serve during a move count.
  const counts = (group: Group): boolean =>
    !desired ||
    isBound(group) ||
    waitingFor.some(({ move }) => move?.from.some(({ id }) => id === group.arn));
  const groups = observed.targetGroups.map((each) => (counts(each) ? each : { ...each, wanted: undefined }));
  const states = targetStates(desired?.targetGroups ?? [], groups, done, (desired ?? observed).loadBalancer);
  return { ...judgeReach(backends, states, { waitingFor, refused: done.refused }), states };
}
