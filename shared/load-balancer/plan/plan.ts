import { partition, uniqBy, without } from 'es-toolkit';
import { listSome } from '../../core/text.ts';
import { hasNoGroups, isAttached, type ServiceResources } from '../../model/aws.ts';
import type { DesiredState } from '../../model/desired.ts';
import { diagnostic, type Diagnostic } from '../../model/diagnostic.ts';
import { isBound, type ObservedState } from '../../model/group.ts';
import { joined, type Phases, type Plan } from '../../model/plan.ts';
import {
  isOwnRecord,
  isSetting,
  type Ref,
  refTo,
  resourcesOf,
  standsAlone,
  type Step,
} from '../../model/steps.ts';
import { planUntag } from '../../model/tag-steps.ts';
import { TAG } from '../../model/tags.ts';
import { planTargetSync } from '../../targets/plan.ts';
import { restsOnPresumption } from '../presume.ts';
import {
  guestsSecurityGroups,
  planEndOfStay,
  planLeavingFormerHost,
  planLeftBehind,
  sharingWaits,
} from './guest.ts';
import { planListeners } from './listeners.ts';
import { planLoadBalancer } from './load-balancer.ts';
import { planDrained, planRetirement } from './retire.ts';
import { routesOf } from './routes.ts';
import { planSecurityGroup, planSurplusGroups } from './security-group.ts';
import { carriersOf, planReturn, planSubnets } from './subnets.ts';
import { checkWaits, planTargetGroups } from './target-groups.ts';

export interface PlanInput {
  /** Absent if the owner is to have no NLB, or is refused and keeps serving as it was (safety rule 6). */
  desired?: DesiredState;
  observed: ObservedState;
  /** All that carries the owner's tags, a surplus NLB included. */
  owned: ServiceResources;

  /** Has no id until the group exists. */
  backendGroup: Ref;
  /** The node security groups that lack a rule. */
  closedGroups: string[];
  /** AWS has rejected a setting, so the settings of what exists are left as they are. */
  keepsSettings?: boolean;
  /** The controller that made the adopted target groups has yet to let go of them. */
  keepsAdopted?: boolean;
  /** Whether the owner's NLB has moved to another Service, and is not coming back unless somebody moves it. */
  hasMovedAway?: boolean;
  now: number;
}

export const BACKEND_GROUP_PENDING = diagnostic(
  'BackendGroupPending',
  "Waiting for the cluster's backend security group.",
);

const REPOINTING: Step['kind'][] = ['modify-listener', 'set-health-check', 'set-security-groups', 'delete'];

/** Whether a step may send traffic or health checks to another port. Creating a temporary listener does. */
function repoints(step: Step, want: DesiredState | undefined): boolean {
  if (step.kind !== 'create-listener') return REPOINTING.includes(step.kind);
  return !want?.listeners.some(({ port }) => port === step.settings.port);
}

/** Whether a step may change the addresses from which packets reach the targets. */
function changesSenders({ kind, on }: Step): boolean {
  return (
    kind === 'set-subnets' ||
    kind === 'set-ip-address-type' ||
    (kind === 'set-attributes' && on.kind === 'target-group')
  );
}

/**
 * AWS forwards UDP to IPv4 targets only once the NLB has given up IPv6, and the NLB can do so only
 * once its IPv6 target groups are gone. So `lastSteps` come early if there is no such group. Otherwise new UDP ports
 * come after `lastSteps`.
 */
function aroundIpv6(
  want: DesiredState,
  have: ObservedState,
  lastSteps: Step[],
  listenerSteps: Step[],
  subnetsWait: boolean,
): Phases & { listenerSteps: Step[] } {
  const asUsual = { early: [], late: lastSteps, listenerSteps };
  if (have.loadBalancer?.ipAddressType !== 'dualstack' || want.loadBalancer.ipAddressType !== 'ipv4') {
    return asUsual;
  }
  if (
    !have.targetGroups.some((each) => !isBound(each) && each.ipAddressType === 'ipv6' && isAttached(each))
  ) {
    return subnetsWait ? asUsual : { early: lastSteps, late: [], listenerSteps };
  }
  const newUdp = listenerSteps.filter(
    (step) =>
      step.kind === 'create-listener' && step.settings.protocol.endsWith('UDP') && !repoints(step, want),
  );
  const [udp, others] = partition(listenerSteps, ({ on }) => newUdp.some((each) => each.on === on));
  return { early: [], late: [...lastSteps, ...udp], listenerSteps: others };
}

function planResources(want: DesiredState, input: PlanInput): Plan {
  const { observed: have, backendGroup, keepsSettings, now } = input;
  const own = [
    ...(want.securityGroup ? [refTo('security-group', have.securityGroup ?? want.securityGroup)] : []),
    ...want.userSecurityGroups.map((group) => refTo('security-group', group)),
    ...(want.usesBackendGroup ? [backendGroup] : []),
  ];
  const attached = uniqBy([...own, ...guestsSecurityGroups(have)], ({ id, name }) => id ?? name);
  const routes = routesOf(want, have);
  const securityGroup = planSecurityGroup(have.securityGroup, want.securityGroup);
  const subnets =
    have.loadBalancer && planSubnets(have.loadBalancer, want.loadBalancer, carriersOf(want, have, routes));
  // A zone that berth adds unasked comes last, so that AWS's refusal of it holds up nothing.
  const [growth, asked] = partition(
    subnets?.steps ?? [],
    (step) =>
      !!want.loadBalancer.grows &&
      !have.loadBalancer?.ipv6SourceNat &&
      step.kind === 'set-subnets' &&
      !step.ipv6SourceNat &&
      !step.restore,
  );
  const loadBalancer = planLoadBalancer(have.loadBalancer, want.loadBalancer, attached, asked);
  const listeners = planListeners(want, have, routes, now);
  const retirement = planRetirement(
    have.targetGroups.filter(
      ({ source }) => source === 'own' || (source === 'adopted' && !input.keepsAdopted),
    ),
    routes,
    now,
  );
  // Bound groups have only their targets planned. So do groups that are being replaced, which serve until the move.
  const configured = routes.flatMap(({ shares }) => shares.map(({ found }) => found));
  const others = have.targetGroups.filter(
    (each) => !configured.includes(each) && (isBound(each) || isAttached(each)),
  );

  // After a move, a group that the NLB does not need may be on the former NLB, or on its interfaces while they linger.
  const isGroupInUse =
    !want.securityGroup &&
    (input.owned.loadBalancers.some(
      (each) =>
        each.arn !== have.loadBalancer?.arn && each.securityGroups.includes(have.securityGroup?.id ?? ''),
    ) ||
      (hasNoGroups(have.loadBalancer) && retirement.waitingFor.length > 0));

  const waits = [...(subnets?.waitingFor ?? []), ...listeners.waitingFor];
  const { early, late, listenerSteps } = aroundIpv6(
    want,
    have,
    loadBalancer.late,
    listeners.steps,
    !!subnets?.waitingFor.length,
  );
  const steps = [
    ...planTargetSync(others),
    ...securityGroup.early,
    ...loadBalancer.early,
    ...early,
    ...planTargetGroups(routes, now),
    ...listenerSteps,
    ...(isGroupInUse ? [] : securityGroup.late),
    ...planEndOfStay(have),
    ...retirement.steps,
    ...(input.keepsAdopted ? [] : planSurplusGroups(input.owned.securityGroups, have)),
  ];
  // These steps come last, because an old listener or subnet may still need what they remove.
  (waits.at(-1)?.deferred ?? steps).push(...late);
  steps.push(...growth);
  const isKept = (step: Step): boolean =>
    !!keepsSettings && isSetting(step) && !!step.on.id && !isOwnRecord(step);
  return {
    steps: steps.filter((step) => !isKept(step) && !restsOnPresumption(step, have)),
    waitingFor: [...waits, ...retirement.waitingFor, ...checkWaits(want)],
  };
}

function planRefused({ observed, hasMovedAway, now }: PlanInput): Plan {
  const { targetGroups, loadBalancer } = observed;
  if (hasMovedAway) {
    return joined([{ steps: planTargetSync(targetGroups), waitingFor: [] }, planLeftBehind(observed, now)]);
  }
  const steps = [
    ...planTargetSync(targetGroups),
    ...planReturn(loadBalancer),
    ...planDrained(
      targetGroups.filter((each) => !isBound(each)),
      now,
    ),
  ];
  return { steps, waitingFor: [] };
}

/** The owner exists, so none of its resources is an orphan. The marks go first, since a later step may fail. */
function unmarkingFirst(owned: ServiceResources, planned: Step[]): Step[] {
  const rest = planned.flatMap((step): Step[] => {
    if (step.kind !== 'untag') return [step];
    const keys = without(step.keys, TAG.orphanedAt);
    return keys.length > 0 ? [{ ...step, keys }] : [];
  });
  return [...resourcesOf(owned).flatMap(({ on, tags }) => planUntag(on, tags, [TAG.orphanedAt])), ...rest];
}

/** The steps from the observed state to the desired state, in an order that never breaks a path in use. */
export function planOwner(input: PlanInput): Plan {
  const { desired, owned, backendGroup, closedGroups } = input;
  const { steps: changes, waitingFor: waits } = desired ? planResources(desired, input) : planRefused(input);
  const waitingFor = [...waits, ...sharingWaits(input.observed, changes, input.now)];
  const all = unmarkingFirst(owned, [...planLeavingFormerHost(input.observed, input.now), ...changes]);
  const deferFrom = (first: number, cause: Diagnostic): Plan => {
    const isDue = (step: Step, index: number): boolean => first < 0 || index < first || standsAlone(step);
    const [steps, deferred] = partition(all, isDue);
    return { steps, waitingFor: [{ ...cause, deferred }, ...waitingFor] };
  };
  if (desired?.usesBackendGroup && !backendGroup.id) return deferFrom(0, BACKEND_GROUP_PENDING);
  if (closedGroups.length === 0) return { steps: all, waitingFor };
  // Grant before use: no listener or health check is pointed at ports that the nodes do not admit yet.
  const firstRepointing = all.findIndex(
    (step) => repoints(step, desired) || (hasNoGroups(input.observed.loadBalancer) && changesSenders(step)),
  );
  const message = `Waiting for rules that admit the NLB in ${listSome(closedGroups.toSorted())}.`;
  return deferFrom(firstRepointing, diagnostic('NodeRulesPending', message));
}
