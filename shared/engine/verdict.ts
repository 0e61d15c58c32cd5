import { partition } from 'es-toolkit';
import { type Applied, isRefusedSetting } from '../aws/apply.ts';
import { RESTORED } from '../aws/load-balancers.ts';
import { MINUTE } from '../core/clock.ts';
import { Failure } from '../core/failure.ts';
import type { LoadBalancer } from '../model/aws.ts';
import {
  type Diagnostic,
  diagnostic,
  isBlocking,
  type RejectionCode,
  waitsForHealth,
} from '../model/diagnostic.ts';
import type { Service } from '../model/kubernetes.ts';
import { revision } from '../model/service.ts';
import { servingStatus } from '../model/status.ts';
import { type Assessment, frontOf } from './assess.ts';
import type { Reach } from '../targets/reach.ts';
import { rejection } from './rejection.ts';
import { type LiveContext, mayStillLag, now, requestClusterReconcile, requeue } from './context.ts';
import { failed, type Outcome, OVERDUE_MS } from './outcome.ts';

/** Says how a full reconcile has left a Service. */

export const NOT_LISTED: Outcome = {
  kind: 'waiting',
  cause: diagnostic('NotListed', "The Service's NLB is not listed"),
};

export function provisioning({ name }: LoadBalancer): Outcome {
  return { kind: 'waiting', cause: diagnostic('Provisioning', `NLB ${name} is provisioning.`) };
}

export const nodeRulesRefused = (message: string): Diagnostic => diagnostic('NodeRulesRefused', message);

/** Asks the cluster's own reconcile for what the Service lacks. If that has said why it cannot, so does the Service. */
export function waitForCluster(
  context: LiveContext,
  { diagnosed, ready }: Service,
  cause: Diagnostic,
): Outcome {
  const { obstacle } = context.request;
  if (!obstacle) requestClusterReconcile(context);
  const known = obstacle ?? (diagnosed?.code === 'NodeRulesRefused' ? ready?.message : undefined);
  return known ? { kind: 'refused', cause: nodeRulesRefused(known) } : { kind: 'waiting', cause };
}

export interface Findings {
  assessment: Assessment;
  applied: Applied;
  reach: Reach;
  /** The outcome of waiting for the cluster's own reconcile, if the plan does. */
  waiting?: Outcome;
}

function outcomeOfTraffic(context: LiveContext, { assessment, applied, reach }: Findings): Outcome {
  const { waitingFor } = assessment.plan;
  const blocking = reach.faults.find(isBlocking);
  if (blocking) return { kind: 'refused', cause: blocking };
  const cause = reach.faults[0] ?? waitingFor.find(waitsForHealth);
  if (cause) {
    const closed = assessment.warnings.find(({ code }) => code === 'NoNodeSecurityGroup');
    return {
      kind: 'waiting',
      cause: closed ? { ...cause, message: `${cause.message} ${closed.message}` } : cause,
    };
  }
  // The old target group serves during a move, so the Service stays ready unless the move is overdue.
  for (const { move } of waitingFor) {
    const stalled = reach.warnings.find(({ field }) => field === move?.to.name);
    if (move && stalled && now(context) - move.since >= OVERDUE_MS) {
      return { kind: 'waiting', cause: stalled, since: move.since };
    }
  }
  const own = applied.loadBalancer ?? assessment.observed.loadBalancer;
  return {
    kind: 'serving',
    status: servingStatus(own, [...reach.warnings, ...assessment.warnings], assessment.bound),
  };
}

/** The name is published only once it resolves: resolvers remember that a name did not. */
function outcomeOfState(context: LiveContext, service: Service, findings: Findings): Outcome {
  const loadBalancer = findings.applied.loadBalancer ?? frontOf(findings.assessment);
  if (!loadBalancer) return NOT_LISTED;
  const { name, state, stateReason = 'it gives no reason', dnsName } = loadBalancer;
  if (state === 'provisioning') return provisioning(loadBalancer);
  // Kubernetes lets no other type of Service have one.
  const hostname = service.spec.type === 'LoadBalancer' ? dnsName : undefined;
  if (state !== 'failed') return { ...outcomeOfTraffic(context, findings), hostname };
  const message = `AWS could not set up NLB ${name}: ${stateReason}. Delete it, and berth makes another.`;
  return { kind: 'refused', cause: diagnostic('LoadBalancerFailed', message) };
}

/** Whether AWS says that a request does not fit the NLB, which a listing that lags may have shown as it was. */
function mayComeOfLag(context: LiveContext, { observed }: Assessment, { code }: Failure): boolean {
  if (code !== 'InvalidConfigurationRequest' || !observed.loadBalancer) return false;
  // The retries of a new NLB may have been spent on waiting for it to be listed.
  return mayStillLag(context) || now(context) - observed.loadBalancer.createdAt < MINUTE;
}

function rejected(
  context: LiveContext,
  service: Service,
  assessment: Assessment,
  code: RejectionCode,
  failure: Failure,
): Outcome {
  if (failure.kind !== 'invalid') return failed(failure);
  if (service.ready?.reason !== 'Invalid' && mayComeOfLag(context, assessment, failure)) {
    return failed(new Failure('not-visible', failure.message, failure));
  }
  // After a rollback, format 1 knows a rejection by this ending.
  const message = `${failure.message} (revision ${revision(service)})`;
  return { kind: 'refused', cause: rejection(code, message, service, context.settings), failure };
}

export function outcomeOf(context: LiveContext, service: Service, findings: Findings): Outcome {
  const { refusal, rejectedSetting, bindingProblem } = findings.assessment;
  const [[setting], [other]] = partition(findings.applied.failed, isRefusedSetting);
  if (other) {
    const code = other.failure.code === RESTORED ? 'SubnetRejected' : 'RejectedByAws';
    return refusal
      ? failed(other.failure)
      : rejected(context, service, findings.assessment, code, other.failure);
  }
  if (refusal) return { kind: 'refused', cause: refusal };
  const outcome = findings.waiting ?? outcomeOfState(context, service, findings);
  const sideFault = rejectedSetting ?? bindingProblem;
  const aboutSetting: Outcome | undefined = setting
    ? rejected(context, service, findings.assessment, 'SettingRejected', setting.failure)
    : sideFault && { kind: 'refused', cause: sideFault };
  if (!aboutSetting) return outcome;
  // The condition names the setting or the target group, while all that does not need it goes on.
  if (outcome === NOT_LISTED && !findings.assessment.desired) return aboutSetting;
  const isOverdue = now(context) - (context.request.retry?.since ?? NaN) >= OVERDUE_MS;
  if (outcome.kind === 'waiting' && !waitsForHealth(outcome.cause) && !outcome.since && !isOverdue) {
    requeue(context, 'full');
  }
  return { ...aboutSetting, hostname: outcome.hostname };
}
