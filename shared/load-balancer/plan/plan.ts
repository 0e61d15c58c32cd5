import { partition, without } from 'es-toolkit';
import { listSome } from '../../core/text.ts';
import {
  hasNoGroups,
  isAttached,
  type ObservedState,
  type ObservedTargetGroup,
  type ServiceResources,
} from '../../model/aws.ts';
import type { DesiredState, TargetsByArn } from '../../model/desired.ts';
import { diagnostic, type Diagnostic } from '../../model/diagnostic.ts';
import { isAdopted } from '../../model/origin.ts';
import type { Phases, Plan } from '../../model/plan.ts';
import {
  isOwnRecord,
  isSetting,
  type Ref,
  refTo,
  resourcesOf,
  standsAlone,
  type Step,
} from '../../model/steps.ts';
import { TAG } from '../../model/tags.ts';
import { planListeners } from './listeners.ts';
import { planLoadBalancer } from './load-balancer.ts';
import { planDrained, planRetirement } from './retire.ts';
import { routesOf } from './routes.ts';
import { planSecurityGroup } from './security-group.ts';
import { planReturn, planSubnets } from './subnets.ts';
import { planUntag } from './tags-and-attributes.ts';
import { planTargetGroups, planTargetSync } from './target-groups.ts';

export interface PlanInput {
  /** Absent if the Service is to have no NLB, or is refused and keeps serving as it was (safety rule 6). */
  desired?: DesiredState;
  observed: ObservedState;
  /** All that carries the Service's tags, a surplus NLB included. */
  owned: ServiceResources;
  /** Somebody else's target groups, of which only the targets may change. */
  bound: ObservedTargetGroup[];
  targets: TargetsByArn;
  /** It has no id while it does not exist. */
  backendGroup: Ref;
  /** The node security groups that lack a rule. */
  closedGroups: string[];
  /** AWS has rejected a setting, so the settings of what exists are left as they are. */
  keepsSettings?: boolean;
  /** The controller that made the adopted target groups has yet to let go of them. */
  keepsAdopted?: boolean;
  now: number;
}

export const BACKEND_GROUP_PENDING = diagnostic(
  'BackendGroupPending',
  "Waiting for the cluster's backend security group.",
);

const REPOINTING: Step['kind'][] = ['modify-listener', 'set-health-check', 'set-security-groups', 'delete'];

/** A temporary listener starts health checks, and so counts too. */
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
 * AWS forwards UDP to IPv4 targets only once the NLB has given up IPv6, which its IPv6 target groups must
 * do first. So `lastSteps` come early if it has no such group, and otherwise new UDP ports come after them.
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
  if (!have.targetGroups.some((each) => each.ipAddressType === 'ipv6' && isAttached(each))) {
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
  const { observed: have, targets, backendGroup, keepsSettings, now } = input;
  const attached = [
    ...(want.securityGroup ? [refTo('security-group', have.securityGroup ?? want.securityGroup)] : []),
    ...want.userSecurityGroups.map((group) => refTo('security-group', group)),
    ...(want.usesBackendGroup ? [backendGroup] : []),
  ];
  const routes = routesOf(want, have, targets);
  const securityGroup = planSecurityGroup(have.securityGroup, want.securityGroup);
  const subnets = have.loadBalancer && planSubnets(have.loadBalancer, want.loadBalancer, routes, targets);
  const loadBalancer = planLoadBalancer(have.loadBalancer, want.loadBalancer, attached, subnets?.steps ?? []);
  const listeners = planListeners(want, have, routes, now);
  const retirement = planRetirement(
    have.targetGroups.filter((each) => !(input.keepsAdopted && isAdopted(each))),
    routes,
    now,
  );
  // A target group that is being replaced serves until its listener has moved, which may be held up.
  const outgoing = have.targetGroups.filter(
    (each) => isAttached(each) && !routes.some(({ found }) => found === each),
  );

  const waits = [...(subnets?.waitingFor ?? []), ...listeners.waitingFor];
  const { early, late, listenerSteps } = aroundIpv6(
    want,
    have,
    loadBalancer.late,
    listeners.steps,
    !!subnets?.waitingFor.length,
  );
  const steps = [
    ...planTargetSync(outgoing, targets),
    ...securityGroup.early,
    ...loadBalancer.early,
    ...early,
    ...planTargetGroups(routes, now),
    ...listenerSteps,
    ...securityGroup.late,
    ...retirement.steps,
  ];
  // What the NLB gives up late may be what an old listener or subnet still needs.
  (waits.at(-1)?.deferred ?? steps).push(...late);
  const isKept = (step: Step): boolean =>
    !!keepsSettings && isSetting(step) && !!step.on.id && !isOwnRecord(step);
  return { steps: steps.filter((step) => !isKept(step)), waitingFor: [...waits, ...retirement.waitingFor] };
}

function planRefused({ observed, targets, now }: PlanInput): Plan {
  const { targetGroups, loadBalancer } = observed;
  const steps = [
    ...planTargetSync(targetGroups, targets),
    ...planReturn(loadBalancer),
    ...planDrained(targetGroups, now),
  ];
  return { steps, waitingFor: [] };
}

/** The Service has been seen, so nothing of it is an orphan. The marks go first, since a later step may fail. */
function unmarkingFirst(owned: ServiceResources, planned: Step[]): Step[] {
  const rest = planned.flatMap((step): Step[] => {
    if (step.kind !== 'untag') return [step];
    const keys = without(step.keys, TAG.orphanedAt);
    return keys.length > 0 ? [{ ...step, keys }] : [];
  });
  return [...resourcesOf(owned).flatMap(({ on, tags }) => planUntag(on, tags, [TAG.orphanedAt])), ...rest];
}

/** The steps that turn what is into what should be, in an order that never breaks a path in use. */
export function plan(input: PlanInput): Plan {
  const { desired, owned, backendGroup, closedGroups } = input;
  const { steps: changes, waitingFor } = desired ? planResources(desired, input) : planRefused(input);
  const all = [...planTargetSync(input.bound, input.targets), ...unmarkingFirst(owned, changes)];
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
