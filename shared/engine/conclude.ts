// What follows the writes of a full reconcile: Events, readiness gates, the verdict and the follow-ups.
import { compact } from 'es-toolkit';
import type { Applied } from '../aws/apply.ts';
import { awaitsRecord } from '../bindings/progress.ts';
import { isBound } from '../model/group.ts';
import { isAdopted } from '../model/origin.ts';
import { clusterWaitOf } from '../model/plan.ts';
import { detailsOf, type FollowUp, type Result } from '../model/work.ts';
import { directRulesOf, hasOtherDirectRules } from '../node-rules/read-senders.ts';
import type { TargetState } from '../targets/states.ts';
import { type Assessment, frontOf, reachOf } from './assess.ts';
import { type LiveContext, now } from './context.ts';
import { announceSteps, warn, warnOfReach } from './events.ts';
import { clusterReconcile, recheckTargets, retryOf, whenDrained } from './follow-ups.ts';
import { awaitedAfter } from './health-poll.ts';
import { followedBy, resultOf } from './outcome.ts';
import { withGates } from './readiness-gates.ts';
import { outcomeOf } from './verdict.ts';

/** Whether the owner may have left direct rules behind, for the cluster's reconcile to revoke. */
async function mayHaveSpareRules(
  { snapshot }: LiveContext,
  { owned, observed, admissions, plan }: Assessment,
): Promise<boolean> {
  const hasDirectRules =
    directRulesOf(admissions).length > 0 ||
    owned.loadBalancers.some(isAdopted) ||
    observed.targetGroups.some(isBound);
  return hasDirectRules && (plan.steps.length > 0 || hasOtherDirectRules(snapshot, admissions));
}

async function followUpsAfter(
  context: LiveContext,
  assessment: Assessment,
  applied: Applied,
  states: TargetState[],
): Promise<FollowUp[]> {
  const { intent, plan, observed } = assessment;
  const { done, refused, failure } = applied;
  const isUnrecorded =
    !failure && refused.length === 0 && observed.targetGroups.some((each) => awaitsRecord(each, done));
  // The cluster's reconcile has just run if it names an obstacle.
  const needsCluster =
    !detailsOf(context.work).obstacle &&
    (clusterWaitOf(plan) ?? (await mayHaveSpareRules(context, assessment)));
  return [
    ...compact([needsCluster && clusterReconcile(context), isUnrecorded && retryOf(context, 'full')]),
    ...recheckTargets(context, intent, applied, states),
    // Draining starts once the listener has moved.
    ...(failure || clusterWaitOf(plan) ? [] : whenDrained(context, plan)),
  ];
}

export async function conclude(
  started: LiveContext,
  assessment: Assessment,
  applied: Applied,
): Promise<Result> {
  // A plan that takes several invocations is not in trouble, so its retries start afresh.
  const isCutShort = applied.done.length > 0 && now(started) >= started.inventory.aws.deadline;
  const context = isCutShort ? { ...started, work: { ...started.work, retry: undefined } } : started;
  const { intent, plan, refusal, warnings, backends } = assessment;

  await announceSteps(context, intent, applied);
  for (const { message } of warnings) await warn(context, intent.owner, 'Advice', message);
  const reach = reachOf(assessment, applied);
  // Until the NLB is active and the nodes admit it, the targets' health says nothing.
  const isChecked =
    (!clusterWaitOf(plan) || refusal) &&
    (applied.loadBalancer ?? frontOf(assessment))?.state.startsWith('active');
  if (isChecked) await warnOfReach(context, intent, reach);

  const verdict = followedBy(
    outcomeOf(context, { assessment, applied, reach }),
    ...(await followUpsAfter(context, assessment, applied, reach.states)),
  );
  const awaited = isChecked ? awaitedAfter(applied, reach.awaited) : undefined;
  const outcome = await withGates(context, intent, backends, reach.states, { ...verdict, awaited });
  return resultOf(context, outcome, intent.facts.reported);
}
