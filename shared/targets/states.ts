import { differenceBy } from 'es-toolkit';
import {
  type HealthCheck,
  isActive,
  isAttached,
  type ObservedTargetGroup,
  type RegisteredTarget,
  targetLabel,
} from '../model/aws.ts';
import type { Binding } from '../model/binding.ts';
import {
  type Backend,
  backendOf,
  type DesiredState,
  findTargetGroup,
  type TargetsByArn,
  type WantedTargets,
} from '../model/desired.ts';
import { type Ref, refTo, type Step, type TargetRefusal } from '../model/steps.ts';

/** A target group as a reconcile has left it: what was read, and what was done since. It takes no further call. */
export interface TargetState {
  on: Ref;
  backend: Backend;
  healthCheck: HealthCheck;
  wanted: WantedTargets;
  registered: RegisteredTarget[];
  /** The zones of its load balancer, if that is not the Service's own NLB. */
  zones?: string[];
  /** AWS's reason, if it would not register some of the wanted targets. */
  refusal?: string;
}

export interface Done {
  done: Step[];
  refused: TargetRefusal[];
}

export const NOTHING_DONE: Done = { done: [], refused: [] };

function startsChecks(step: Step, name: string): boolean {
  if (step.kind === 'modify-listener' && step.standby?.name === name) return true;
  return step.kind === 'set-subnets' || ('targetGroup' in step && step.targetGroup.name === name);
}

function after({ done, refused }: Done, state: TargetState): TargetState {
  const { name } = state.on;
  let registered = state.registered.filter(isActive);
  for (const step of done) {
    if (startsChecks(step, name)) {
      registered = registered.map((each) => (each.state === 'unused' ? { ...each, state: 'initial' } : each));
    }
    // A new check may be the very cure.
    if (step.kind === 'set-health-check' && step.on.name === name) {
      registered = registered.map((each) =>
        each.state === 'unhealthy' ? { ...each, state: 'initial' } : each,
      );
    }
    if (step.on.name !== name || !('targets' in step)) continue;
    const added = step.kind === 'register' ? step.targets.map((each) => ({ ...each, state: 'initial' })) : [];
    registered = [...differenceBy(registered, step.targets, targetLabel), ...added];
  }
  const refusal = refused.find(({ step }) => step.kind === 'register' && step.on.name === name)?.reason;
  return { ...state, registered, refusal };
}

/** Of the desired target groups, and of the others that a listener still names. */
export function targetStates(
  desired: DesiredState | undefined,
  have: (ObservedTargetGroup & { binding?: Binding })[],
  targets: TargetsByArn,
  done: Done,
): TargetState[] {
  const states = (desired?.targetGroups ?? []).map((each): TargetState => {
    const found = findTargetGroup(have, each);
    return { ...each, on: refTo('target-group', found ?? each), registered: found?.targets ?? [] };
  });
  for (const each of have.filter(isAttached)) {
    const wanted = targets.get(each.arn);
    if (!wanted || each.binding?.state === 'dropped' || states.some(({ on }) => on.id === each.arn)) continue;
    const { healthCheck, targets: registered = [] } = each;
    states.push({
      on: refTo('target-group', each),
      backend: backendOf(each),
      healthCheck,
      wanted,
      registered,
      zones: each.binding?.loadBalancer?.subnetMappings.map(({ zone }) => zone),
    });
  }
  return states.map((state) => after(done, state));
}
