// The reasons for which berth plans less than an owner asks for. Every reader of a plan gets them, through `assess`.
import { intersectionBy } from 'es-toolkit';
import { ClusterSnapshot } from '../cluster/snapshot.ts';
import { desiredState } from '../load-balancer/desired-state.ts';
import { foreignListenerInTheWay } from '../load-balancer/plan/listeners.ts';
import { nameInTheWay } from '../load-balancer/read-names.ts';
import { soleGroupOf } from '../model/aws.ts';
import type { DesiredState } from '../model/desired.ts';
import { combined, diagnostic, type Diagnostic, isDiagnostic } from '../model/diagnostic.ts';
import { isBound, type ObservedState } from '../model/group.ts';
import { boundSpecs, type Intent } from '../model/intent.ts';
import type { Plan } from '../model/plan.ts';
import type { Observation } from './observe.ts';

export const NOT_LISTED = diagnostic('NotListed', "The Service's NLB is not listed");

/** The intent without its load balancer. What exists then keeps serving as it was, and its targets follow. */
export function withoutLoadBalancer(intent: Intent): Intent {
  return { ...intent, loadBalancer: undefined, listeners: [], targetGroups: boundSpecs(intent) };
}

/** What AWS should hold, or why the owner cannot have that. Undefined if the owner asks for no load balancer. */
export async function desiredOrRefusal(
  snapshot: ClusterSnapshot,
  intent: Intent,
  seen: Observation,
): Promise<DesiredState | Diagnostic | undefined> {
  const { settings, cluster, inventory } = snapshot;
  if (!intent.loadBalancer) return combined(intent.errors);
  const desired = desiredState(intent, intent.loadBalancer, { ...seen, settings, cluster });
  if (isDiagnostic(desired)) return desired;
  return (
    foreignListenerInTheWay(desired, seen.observed) ??
    (await nameInTheWay(inventory, desired, seen.observed)) ??
    desired
  );
}

/** berth writes no target in the groups of an NLB that another controller has taken over. */
export function withoutOwnTargets(observed: ObservedState): ObservedState {
  return {
    ...observed,
    targetGroups: observed.targetGroups.map((each) =>
      isBound(each) ? each : { ...each, wanted: undefined },
    ),
  };
}

/**
 * Whether some of the tags that a handover has written do not show yet. berth would make a second NLB, or take a
 * listener off a target group that it does not know to be serving.
 */
function isPartlySeen(
  { handover, listeners }: Intent,
  { loadBalancer, targetGroups }: ObservedState,
  refusal?: Diagnostic,
): boolean {
  if (!handover) return false;
  if (!loadBalancer || refusal?.code === 'ForeignListener') return true;
  const wanted = intersectionBy(loadBalancer.listeners ?? [], listeners, ({ port }) => port);
  return wanted.some((listener) => !targetGroups.some(({ arn }) => arn === soleGroupOf(listener)));
}

/** Holds a plan back while the listings that it was made from may be incomplete. */
export function unlessUnlisted(
  plan: Plan,
  intent: Intent,
  observed: ObservedState,
  refusal: Diagnostic | undefined,
  trustsListings: boolean,
): Plan {
  if (isPartlySeen(intent, observed, refusal)) {
    return { steps: [], waitingFor: [{ ...NOT_LISTED, deferred: [] }] };
  }
  // A listing that lags must not lead to a second NLB.
  const { ownHostname, reported } = intent.facts;
  const hadOne = ownHostname !== undefined || reported?.state === 'Provisioning';
  if (trustsListings || !hadOne || observed.loadBalancer || refusal || !intent.loadBalancer) return plan;
  return { steps: [], waitingFor: [{ ...NOT_LISTED, deferred: plan.steps }, ...plan.waitingFor] };
}

export function isUnlisted({ waitingFor }: Plan): boolean {
  return waitingFor.some(({ code }) => code === NOT_LISTED.code);
}
