import { partition } from 'es-toolkit';
import { listSome } from '../core/text.ts';
import type { ObservedState, ServiceResources } from '../model/aws.ts';
import type { DesiredState, WantedTargets } from '../model/desired.ts';
import { diagnostic, type Diagnostic } from '../model/diagnostic.ts';
import type { Plan } from '../model/plan.ts';
import { followsTargets, type Ref, refTo, resourcesOf, type Step } from '../model/steps.ts';
import { TAG } from '../model/tags.ts';
import { planListeners } from './listeners.ts';
import { planLoadBalancer } from './load-balancer.ts';
import { planSecurityGroup } from './security-group.ts';
import { planUntag } from './tags-and-attributes.ts';
import { obsoleteTargetGroups, planFollowing, planTargetGroups } from './target-groups.ts';

export interface PlanInput {
  /** Absent if the Service is refused. The plan then only keeps it serving as it was (safety rule 6). */
  desired?: DesiredState;
  observed: ObservedState;
  /** All that carries the Service's tags, a surplus NLB included. */
  owned: ServiceResources;
  /** By ARN, the targets that each existing group should hold while it exists. */
  followed: ReadonlyMap<string, WantedTargets>;
  /** It has no id while it does not exist. */
  backendGroup: Ref;
  /** The node security groups that do not yet admit the backend group. */
  closedGroups: string[];
}

export const BACKEND_GROUP_PENDING = diagnostic(
  'BackendGroupPending',
  "Waiting for the cluster's backend security group.",
);

const REPOINTING: Step['kind'][] = ['modify-listener', 'set-health-check', 'set-security-groups', 'delete'];

function planResources(want: DesiredState, { observed: have, followed, backendGroup }: PlanInput): Step[] {
  const attached = [
    ...(want.securityGroup ? [refTo('security-group', have.securityGroup ?? want.securityGroup)] : []),
    ...want.userSecurityGroups.map((group) => refTo('security-group', group)),
    ...(want.usesBackendGroup ? [backendGroup] : []),
  ];
  const securityGroup = planSecurityGroup(have.securityGroup, want.securityGroup);
  const loadBalancer = planLoadBalancer(have.loadBalancer, want.loadBalancer, attached);
  const targetGroups = planTargetGroups(have.targetGroups, want.targetGroups);
  // A group that is being replaced serves until its listener has moved, which may be held up.
  const outgoing = obsoleteTargetGroups(have.targetGroups, want.targetGroups).filter(
    ({ loadBalancerArns }) => loadBalancerArns.length > 0,
  );
  return [
    ...planFollowing(outgoing, followed),
    ...securityGroup.early,
    ...loadBalancer.early,
    ...targetGroups.early,
    ...planListeners(want, have),
    ...securityGroup.late,
    ...targetGroups.late,
    ...loadBalancer.late,
  ];
}

/** The Service has been seen, so nothing of it is an orphan. Clears the marks that `planned` leaves. */
function planUnmarking(owned: ServiceResources, planned: Step[]): Step[] {
  return resourcesOf(owned)
    .filter(({ on }) => !planned.some((step) => step.kind === 'untag' && step.on.id === on.id))
    .flatMap(({ on, tags }) => planUntag(on, tags, [TAG.orphanedAt]));
}

/** The steps that turn what is into what should be, in an order that never breaks a path in use. */
export function plan(input: PlanInput): Plan {
  const { desired, observed, owned, followed, backendGroup, closedGroups } = input;
  const changes = desired ? planResources(desired, input) : planFollowing(observed.targetGroups, followed);
  const all = [...planUnmarking(owned, changes), ...changes];
  const deferFrom = (first: number, cause: Diagnostic): Plan => {
    const [steps, deferred] = partition(
      all,
      (step, index) => first < 0 || index < first || followsTargets(step),
    );
    return { steps, waitingFor: { ...cause, deferred } };
  };
  if (desired?.usesBackendGroup && !backendGroup.id) return deferFrom(0, BACKEND_GROUP_PENDING);
  if (closedGroups.length === 0) return { steps: all };
  // Grant before use: no listener or health check is pointed at ports that the nodes do not admit yet.
  return deferFrom(
    all.findIndex(({ kind }) => REPOINTING.includes(kind)),
    diagnostic(
      'NodeRulesPending',
      `Waiting for rules that admit the NLB in ${listSome(closedGroups.toSorted())}.`,
    ),
  );
}
