import { partition } from 'es-toolkit';
import { listSome } from '../core/text.ts';
import { isAttached, type ObservedState, type ServiceResources } from '../model/aws.ts';
import type { DesiredState, TargetsByArn } from '../model/desired.ts';
import { diagnostic, type Diagnostic } from '../model/diagnostic.ts';
import type { Plan } from '../model/plan.ts';
import { type Ref, refTo, resourcesOf, type Step, syncsTargets } from '../model/steps.ts';
import { TAG } from '../model/tags.ts';
import { planListeners } from './listeners.ts';
import { planLoadBalancer } from './load-balancer.ts';
import { planSecurityGroup } from './security-group.ts';
import { planUntag } from './tags-and-attributes.ts';
import { obsoleteTargetGroups, planTargetGroups, planTargetSync } from './target-groups.ts';

export interface PlanInput {
  /** Absent if the Service is refused. The plan then only keeps it serving as it was (safety rule 6). */
  desired?: DesiredState;
  observed: ObservedState;
  /** All that carries the Service's tags, a surplus NLB included. */
  owned: ServiceResources;
  targets: TargetsByArn;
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

function planResources(want: DesiredState, { observed: have, targets, backendGroup }: PlanInput): Step[] {
  const attached = [
    ...(want.securityGroup ? [refTo('security-group', have.securityGroup ?? want.securityGroup)] : []),
    ...want.userSecurityGroups.map((group) => refTo('security-group', group)),
    ...(want.usesBackendGroup ? [backendGroup] : []),
  ];
  const securityGroup = planSecurityGroup(have.securityGroup, want.securityGroup);
  const loadBalancer = planLoadBalancer(have.loadBalancer, want.loadBalancer, attached);
  const targetGroups = planTargetGroups(have.targetGroups, want.targetGroups);
  // A target group that is being replaced serves until its listener has moved, which may be held up.
  const outgoing = obsoleteTargetGroups(have.targetGroups, want.targetGroups).filter(isAttached);
  return [
    ...planTargetSync(outgoing, targets),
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
  const { desired, observed, owned, targets, backendGroup, closedGroups } = input;
  const changes = desired ? planResources(desired, input) : planTargetSync(observed.targetGroups, targets);
  const all = [...planUnmarking(owned, changes), ...changes];
  const deferFrom = (first: number, cause: Diagnostic): Plan => {
    const isDue = (step: Step, index: number): boolean => first < 0 || index < first || syncsTargets(step);
    const [steps, deferred] = partition(all, isDue);
    return { steps, waitingFor: { ...cause, deferred } };
  };
  if (desired?.usesBackendGroup && !backendGroup.id) return deferFrom(0, BACKEND_GROUP_PENDING);
  if (closedGroups.length === 0) return { steps: all };
  // Grant before use: no listener or health check is pointed at ports that the nodes do not admit yet.
  const firstRepointing = all.findIndex(({ kind }) => REPOINTING.includes(kind));
  const message = `Waiting for rules that admit the NLB in ${listSome(closedGroups.toSorted())}.`;
  return deferFrom(firstRepointing, diagnostic('NodeRulesPending', message));
}
