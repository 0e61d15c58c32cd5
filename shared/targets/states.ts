import { differenceBy } from 'es-toolkit';
import {
  type HealthCheck,
  isActive,
  isAttached,
  type LoadBalancer,
  type RegisteredTarget,
  targetLabel,
} from '../model/aws.ts';
import type { Backend, WantedTargets } from '../model/backend.ts';
import type { DesiredTargetGroup } from '../model/desired.ts';
import { findGroup, type Group, isFilled } from '../model/group.ts';
import type { Intent } from '../model/intent.ts';
import { type Ref, refTo, type Step, type TargetRefusal } from '../model/steps.ts';

/** A target group as a reconcile has left it: what was read, changed by the steps that were done since. */
export interface TargetState extends Partial<Pick<Group, 'source' | 'attributes'>> {
  on: Ref;
  role: string;
  backend: Backend;
  healthCheck: HealthCheck;
  wanted: WantedTargets;
  registered: RegisteredTarget[];
  /** Whether the group has targets that AWS does not check, because no listener names the group. */
  isIdle?: boolean;
  /** Whether the group gets no connections, because its weight is 0. */
  isSpare?: boolean;
  /** The zones of the load balancer in front. */
  zones?: string[];
  /** AWS's reason, if it would not register some of the wanted targets. */
  refusal?: string;
  /** Which security group stops the health check, and the remedy. */
  closedCheck?: string;
}

export interface Done {
  done: Step[];
  refused: TargetRefusal[];
}

export const NOTHING_DONE: Done = { done: [], refused: [] };

function startsChecks(step: Step, name: string): boolean {
  const forward =
    step.kind === 'modify-listener' ? step.forward.to : step.kind === 'create-listener' ? step.forward : [];
  return step.kind === 'set-subnets' || forward.some(({ targetGroup }) => targetGroup.name === name);
}

function after({ done, refused }: Done, state: TargetState): TargetState {
  const { name } = state.on;
  let registered = state.registered.filter(isActive);
  let ofNew = state.isIdle ? 'unused' : 'initial';
  for (const step of done) {
    if (startsChecks(step, name)) {
      ofNew = 'initial';
      registered = registered.map((each) => (each.state === 'unused' ? { ...each, state: 'initial' } : each));
    }
    // The new check may be what makes the targets pass.
    if (step.kind === 'set-health-check' && step.on.name === name) {
      registered = registered.map((each) =>
        each.state === 'unhealthy' ? { ...each, state: 'initial' } : each,
      );
    }
    if (step.on.name !== name || !('targets' in step)) continue;
    const added = step.kind === 'register' ? step.targets.map((each) => ({ ...each, state: ofNew })) : [];
    registered = [...differenceBy(registered, step.targets, targetLabel), ...added];
  }
  const refusal = refused.find(({ step }) => step.kind === 'register' && step.on.name === name)?.reason;
  return { ...state, registered, refusal };
}

/** The states of the desired target groups, and of the other `groups` that a listener names and berth fills. */
export function targetStates(
  desired: DesiredTargetGroup[],
  groups: Group[],
  done: Done,
  front?: Pick<LoadBalancer, 'subnetMappings'>,
): TargetState[] {
  const zonesOf = (loadBalancer = front): string[] | undefined =>
    loadBalancer?.subnetMappings.map(({ zone }) => zone);
  const states = desired.map((each): TargetState => {
    const found = findGroup(groups, each);
    const on = refTo('target-group', found ?? each);
    const registered = found?.targets ?? [];
    const isIdle = !!found && !isAttached(found) && registered.some(({ state }) => state === 'unused');
    return { ...each, on, registered, isIdle, zones: zonesOf() };
  });
  for (const each of groups.filter(isAttached)) {
    const { wanted, targets: registered = [] } = each;
    if (!wanted || !isFilled(each) || states.some(({ on }) => on.id === each.arn)) continue;
    states.push({ ...each, on: refTo('target-group', each), wanted, registered, zones: zonesOf(each.front) });
  }
  return states.map((state) => after(done, state));
}

/** Marks the groups of weight 0. `serving` has the ARNs of those that keep their connections until a listener has moved. */
export function withSpares(
  states: TargetState[],
  { listeners }: Intent,
  serving: string[] = [],
): TargetState[] {
  const roles = listeners.flatMap(({ forward }) =>
    forward.flatMap(({ role, weight }) => (weight ? [] : role)),
  );
  return states.map((each) => ({
    ...each,
    isSpare: roles.includes(each.role) && !serving.includes(each.on.id ?? ''),
  }));
}
