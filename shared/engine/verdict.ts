// Says how a full reconcile has left an owner.
import { partition } from 'es-toolkit';
import { type Applied, isRefusedSetting } from '../aws/apply.ts';
import { RESTORED } from '../aws/load-balancers.ts';
import { MINUTE } from '../core/clock.ts';
import { Failure } from '../core/failure.ts';
import { listSome } from '../core/text.ts';
import type { LoadBalancer } from '../model/aws.ts';
import {
  concerning,
  diagnostic,
  type Diagnostic,
  isBlocking,
  type RejectionCode,
  waitsForHealth,
} from '../model/diagnostic.ts';
import { type Group, isBound, isFilled } from '../model/group.ts';
import type { Intent } from '../model/intent.ts';
import { clusterWaitOf } from '../model/plan.ts';
import { shortened, type Status } from '../model/status.ts';
import { detailsOf } from '../model/work.ts';
import type { Reach } from '../targets/reach.ts';
import { type Assessment, frontOf } from './assess.ts';
import { mayStillLag, now, type ReconcileContext } from './context.ts';
import { retryOf } from './follow-ups.ts';
import { NOT_LISTED } from './guards.ts';
import { OVERDUE_MS } from './health-poll.ts';
import { failed, followedBy, hasRetriedTooLong, type Outcome } from './outcome.ts';
import { rejection } from './rejection.ts';

export interface Findings {
  assessment: Assessment;
  applied: Applied;
  reach: Reach;
}

const UNLISTED: Outcome = { kind: 'waiting', cause: NOT_LISTED };

export function provisioning({ name }: LoadBalancer): Outcome {
  return { kind: 'waiting', cause: concerning('Provisioning', name, `NLB ${name} is provisioning.`) };
}

export const nodeRulesRefused = (message: string): Diagnostic => diagnostic('NodeRulesRefused', message);

/** The owner waits for the cluster's own reconcile. If that reconcile has said why it cannot help, so does the owner. */
export function waitForCluster(
  { work }: ReconcileContext,
  { facts: { reported } }: Intent,
  cause: Diagnostic,
): Outcome {
  const known =
    detailsOf(work).obstacle ?? (reported?.cause?.code === 'NodeRulesRefused' ? reported.message : undefined);
  return known ? { kind: 'refused', cause: nodeRulesRefused(known) } : { kind: 'waiting', cause };
}

function whoServes(own: LoadBalancer | undefined, targetGroups: Group[]): string {
  const kindOf = ({ type }: LoadBalancer): string => (type === 'application' ? 'ALB' : 'NLB');
  const groups = targetGroups
    .filter((each) => isBound(each) && isFilled(each))
    .map(({ name, front }) => (front ? `${name} (${kindOf(front)} ${front.name})` : name));
  const fills = `It fills the target ${groups.length > 1 ? 'groups' : 'group'} ${listSome(groups)}.`;
  if (!own) return fills;
  return `The ${own.scheme} NLB ${own.name} serves this Service.${groups.length > 0 ? ` ${fills}` : ''}`;
}

/** Events expire, so the condition carries the warnings too. */
export function servingStatus(
  own: LoadBalancer | undefined,
  targetGroups: Group[],
  warnings: Diagnostic[],
): Status {
  const notes = warnings.map(({ code, message }) => (code === 'Moving' ? message : `Warning: ${message}`));
  return {
    state: 'Serving',
    message: shortened([whoServes(own, targetGroups), ...notes].join(' ')),
    diagnostics: warnings,
  };
}

function outcomeOfTraffic(context: ReconcileContext, { assessment, applied, reach }: Findings): Outcome {
  const {
    plan: { waitingFor },
    warnings,
    observed,
  } = assessment;
  const blocking = reach.faults.find(isBlocking);
  if (blocking) return { kind: 'refused', cause: blocking };
  const cause = reach.faults[0] ?? waitingFor.find(waitsForHealth);
  if (cause) {
    const closed = warnings.find(({ code }) => code === 'NoNodeSecurityGroup');
    return {
      kind: 'waiting',
      cause: closed ? { ...cause, message: `${cause.message} ${closed.message}` } : cause,
    };
  }
  // The old target group serves during a move, so the owner stays Serving unless the move is overdue.
  for (const { move } of waitingFor) {
    const stalled = reach.warnings.find(({ subject }) => subject === move?.to.name);
    if (move && stalled && now(context) - move.since >= OVERDUE_MS) {
      return { kind: 'waiting', cause: stalled, since: move.since };
    }
  }
  const loadBalancer = applied.loadBalancer ?? observed.loadBalancer;
  return {
    kind: 'serving',
    status: servingStatus(loadBalancer, observed.targetGroups, [...reach.warnings, ...warnings]),
  };
}

/** The hostname is published only once it resolves, because resolvers remember that a name did not. */
function outcomeOfState(context: ReconcileContext, findings: Findings): Outcome {
  const { assessment, applied } = findings;
  const clusterWait = clusterWaitOf(assessment.plan);
  if (clusterWait) return waitForCluster(context, assessment.intent, clusterWait);
  const loadBalancer = applied.loadBalancer ?? frontOf(assessment);
  if (!loadBalancer) return UNLISTED;
  const { name, state, stateReason = 'it gives no reason', dnsName } = loadBalancer;
  if (state === 'provisioning') return provisioning(loadBalancer);
  if (state !== 'failed') return { ...outcomeOfTraffic(context, findings), hostname: dnsName };
  const message = `AWS could not set up NLB ${name}: ${stateReason}. Delete it, and berth makes another.`;
  return { kind: 'refused', cause: concerning('LoadBalancerFailed', name, message) };
}

/** Whether AWS says that a request does not fit the NLB, which a lagging listing may have shown in an earlier state. */
function mayComeOfLag(context: ReconcileContext, { observed }: Assessment, { code }: Failure): boolean {
  if (code !== 'InvalidConfigurationRequest' || !observed.loadBalancer) return false;
  // The retries of a new NLB may have been spent on waiting for it to be listed.
  return mayStillLag(context) || now(context) - observed.loadBalancer.createdAt < MINUTE;
}

function outcomeOfFailure(
  context: ReconcileContext,
  assessment: Assessment,
  code: RejectionCode,
  failure: Failure,
): Outcome {
  const { intent } = assessment;
  if (failure.kind !== 'invalid') return failed(failure);
  if (intent.facts.reported?.state !== 'Invalid' && mayComeOfLag(context, assessment, failure)) {
    return failed(new Failure('not-visible', failure.message, failure));
  }
  return { kind: 'refused', cause: rejection(code, failure.message, intent, context.settings), failure };
}

export function outcomeOf(context: ReconcileContext, findings: Findings): Outcome {
  const { assessment, applied } = findings;
  const { refusal, rejectedSetting, groupProblem, desired } = assessment;
  const [[setting], [other]] = partition(applied.failed, isRefusedSetting);
  if (other) {
    const code = other.failure.code === RESTORED ? 'SubnetRejected' : 'RejectedByAws';
    return refusal ? failed(other.failure) : outcomeOfFailure(context, assessment, code, other.failure);
  }
  if (refusal) return { kind: 'refused', cause: refusal };

  const outcome = outcomeOfState(context, findings);
  const standing = rejectedSetting ?? groupProblem;
  const sideFault: Outcome | undefined = setting
    ? outcomeOfFailure(context, assessment, 'SettingRejected', setting.failure)
    : standing && { kind: 'refused', cause: standing };
  if (!sideFault) return outcome;
  // The condition names the setting or the target group. Everything that does not depend on it goes on.
  if (outcome === UNLISTED && !desired) return sideFault;
  const needsRetry =
    outcome.kind === 'waiting' &&
    !waitsForHealth(outcome.cause) &&
    !outcome.since &&
    !hasRetriedTooLong(context);
  return followedBy({ ...sideFault, hostname: outcome.hostname }, needsRetry && retryOf(context, 'full'));
}
