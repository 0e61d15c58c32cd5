// Says how a full reconcile has left an owner.
import { compact, partition } from 'es-toolkit';
import { type Applied, type FailedStep, isRefusedSetting } from '../aws/apply.ts';
import { RESTORED } from '../aws/load-balancers.ts';
import { MINUTE } from '../core/clock.ts';
import { Failure } from '../core/failure.ts';
import { listSome } from '../core/text.ts';
import type { LoadBalancer } from '../model/aws.ts';
import {
  combined,
  concerning,
  diagnostic,
  type Diagnostic,
  isBlocking,
  waitsForHealth,
} from '../model/diagnostic.ts';
import { isBound, isFilled, type ObservedState } from '../model/group.ts';
import { selectorText } from '../model/kubernetes.ts';
import { clusterWaitOf } from '../model/plan.ts';
import { isRefusal, shortened, type Status } from '../model/status.ts';
import { podStateOf } from '../model/vitals.ts';
import { detailsOf } from '../model/work.ts';
import { stateOf } from '../targets/backends.ts';
import type { Reach } from '../targets/reach.ts';
import { type Assessment, frontOf, reachOf } from './assess.ts';
import { mayStillLag, now, type OwnerContext } from './context.ts';
import { retryOf } from './follow-ups.ts';
import { NOT_LISTED } from './guards.ts';
import { OVERDUE_MS } from './health-poll.ts';
import { failed, followedBy, hasRetriedTooLong, type Outcome } from './outcome.ts';
import { rejection } from './rejection.ts';

/** An assessment whose plan has been applied. `observed` includes an NLB that the plan has created. */
export type Findings = Assessment & { applied: Applied; reach: ReturnType<typeof reachOf> };

export const UNLISTED: Outcome = { kind: 'waiting', cause: NOT_LISTED };

export const CREATION_THROTTLED = diagnostic(
  'CreationThrottled',
  "Waiting for its turn: ELB's rate limit allows the account one new NLB every five seconds.",
);

export function provisioning({ name }: LoadBalancer): Outcome {
  return { kind: 'waiting', cause: concerning('Provisioning', name, `NLB ${name} is provisioning.`) };
}

export const nodeRulesRefused = (message: string): Diagnostic => diagnostic('NodeRulesRefused', message);

/** The owner waits for the cluster's own reconcile. If that reconcile has said why it cannot help, so does the owner. */
export function waitForCluster({ work, intent }: OwnerContext, cause: Diagnostic): Outcome {
  const { reported } = intent.facts;
  const known =
    detailsOf(work).obstacle ?? (reported?.cause?.code === 'NodeRulesRefused' ? reported.message : undefined);
  return known ? { kind: 'refused', cause: nodeRulesRefused(known) } : { kind: 'waiting', cause };
}

function whoServes({ loadBalancer: own, targetGroups }: ObservedState): string {
  const kindOf = ({ type }: LoadBalancer): string => (type === 'application' ? 'ALB' : 'NLB');
  const groups = targetGroups
    .filter((each) => isBound(each) && isFilled(each))
    .map(({ name, front }) => (front ? `${name} (${kindOf(front)} ${front.name})` : name));
  const fills = `It fills the target ${groups.length > 1 ? 'groups' : 'group'} ${listSome(groups)}.`;
  if (!own) return fills;
  return `The ${own.scheme} NLB ${own.name} serves this Service.${groups.length > 0 ? ` ${fills}` : ''}`;
}

function whoAnswers({ intent: { workload }, backends }: Assessment): string[] {
  const { slices, pending } = stateOf(backends, workload);
  if (podStateOf(slices, pending) !== 'none') return [];
  const selector = selectorText(workload.selector);
  return [`It has no ${selector ? `pods with the labels ${selector}` : 'endpoints'}, so nothing answers.`];
}

/** Events expire, so the condition carries the warnings too. */
export function servingStatus(assessment: Assessment, reach: Reach): Status {
  const warnings = [...reach.warnings, ...assessment.warnings];
  const notes = warnings.map(({ code, message }) => (code === 'Moving' ? message : `Warning: ${message}`));
  const message = shortened([whoServes(assessment.observed), ...whoAnswers(assessment), ...notes].join(' '));
  return { state: 'Serving', message, diagnostics: warnings };
}

function outcomeOfTraffic(context: OwnerContext, findings: Findings): Outcome {
  const { plan, warnings, reach } = findings;
  const { waitingFor } = plan;
  const blocking = reach.faults.find(isBlocking);
  if (blocking) return { kind: 'refused', cause: blocking };
  const cause = reach.faults[0] ?? waitingFor.find(waitsForHealth);
  if (cause) {
    const closed = warnings.find(({ code }) => code === 'NoNodeSecurityGroup');
    return { kind: 'waiting', cause: combined(compact([cause, closed])) ?? cause };
  }
  // The old target group serves during a move, so the owner stays Serving unless the move is overdue.
  for (const { move } of waitingFor) {
    const stalled = reach.warnings.find(({ subject }) => subject === move?.to.name);
    if (move && stalled && now(context) - move.since >= OVERDUE_MS) {
      return { kind: 'waiting', cause: stalled, since: move.since };
    }
  }
  return { kind: 'serving', status: servingStatus(findings, reach) };
}

/** The hostname is published only once it resolves, because resolvers remember that a name did not. */
function outcomeOfState(context: OwnerContext, findings: Findings): Outcome {
  const clusterWait = clusterWaitOf(findings.plan);
  if (clusterWait) return waitForCluster(context, clusterWait);
  const loadBalancer = frontOf(findings);
  if (!loadBalancer) return UNLISTED;
  const { name, state, stateReason = 'it gives no reason', dnsName } = loadBalancer;
  if (state === 'provisioning') return provisioning(loadBalancer);
  if (state !== 'failed') return { ...outcomeOfTraffic(context, findings), hostname: dnsName };
  const message = `AWS could not set up NLB ${name}: ${stateReason}. Delete it, and berth makes another.`;
  return { kind: 'refused', cause: concerning('LoadBalancerFailed', name, message) };
}

/** Whether AWS says that a request does not fit the NLB, which a lagging listing may have shown in an earlier state. */
function mayComeOfLag(context: OwnerContext, { observed, applied }: Findings, { code }: Failure): boolean {
  if (code !== 'InvalidConfigurationRequest' || !observed.loadBalancer || applied.loadBalancer) return false;
  // Waiting for a new NLB to be listed may have used up the retries, so go by its age too.
  return mayStillLag(context) || now(context) - observed.loadBalancer.createdAt < MINUTE;
}

function outcomeOfFailure(context: OwnerContext, findings: Findings, step: FailedStep): Outcome {
  const { failure } = step;
  const { published, reported } = context.intent.facts;
  // Throttling says nothing about what has blocked the owner.
  const isFirstNlb = step.step.kind === 'create-load-balancer' && !published && !isRefusal(reported?.state);
  if (isFirstNlb && failure.kind === 'throttled') return { kind: 'waiting', cause: CREATION_THROTTLED };
  if (failure.kind !== 'invalid') return failed(failure);
  if (reported?.state !== 'Invalid' && mayComeOfLag(context, findings, failure)) {
    return failed(new Failure('not-visible', failure.message, failure));
  }
  const ofStep = failure.code === RESTORED ? 'SubnetRejected' : 'RejectedByAws';
  const code = isRefusedSetting(step) ? 'SettingRejected' : ofStep;
  return { kind: 'refused', cause: rejection(context, code, failure.message), failure };
}

export function outcomeOf(context: OwnerContext, findings: Findings): Outcome {
  const { applied, refusal, rejectedSetting, groupProblem, desired } = findings;
  const [[setting], [other]] = partition(applied.failed, isRefusedSetting);
  if (other) return refusal ? failed(other.failure) : outcomeOfFailure(context, findings, other);
  if (refusal) return { kind: 'refused', cause: refusal };

  const outcome = outcomeOfState(context, findings);
  const standing = rejectedSetting ?? groupProblem;
  const sideFault: Outcome | undefined = setting
    ? outcomeOfFailure(context, findings, setting)
    : standing && { kind: 'refused', cause: standing };
  if (!sideFault) return outcome;
  // The condition names the setting or the target group. Everything that does not depend on it goes on.
  if (outcome === UNLISTED && !desired) return sideFault;
  const isWaiting = outcome.kind === 'waiting' && !waitsForHealth(outcome.cause) && !outcome.since;
  const needsRetry = isWaiting && !hasRetriedTooLong(context);
  return followedBy({ ...sideFault, hostname: outcome.hostname }, needsRetry && retryOf(context, 'full'));
}
