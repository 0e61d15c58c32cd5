// What the engine does later, and has no step for yet.
import { difference, differenceBy } from 'es-toolkit';
import type { Assessment } from '../../engine/assess.ts';
import { targetLabel } from '../../model/aws.ts';
import { findGroup, isBound, isFilled } from '../../model/group.ts';
import { refTo, type Step } from '../../model/steps.ts';
import { planTargets } from '../../targets/plan.ts';

/** The deregistrations that wait until the new targets are healthy (safety rule 10). */
export function heldDeregistrations({ observed, desired, plan }: Assessment): Step[] {
  return observed.targetGroups.filter(isFilled).flatMap((group) => {
    const wanted = desired?.targetGroups.find((each) => findGroup([group], each))?.wanted ?? group.wanted;
    if (!wanted?.targets.length) return [];
    const isDropped = isBound(group) && !group.isNamed;
    const spared = group.backend.service.isMultiCluster || isDropped ? wanted.spared : undefined;
    const eventual = { ...wanted, ...(isDropped && { targets: [] }), answering: new Map(), spared };
    const due = plan.steps.flatMap((step) =>
      step.kind === 'deregister' && step.on.id === group.arn ? step.targets : [],
    );
    const held = differenceBy(group.targets ?? [], due, targetLabel);
    return planTargets(refTo('target-group', group), held, eventual).filter(
      ({ kind }) => kind !== 'register',
    );
  });
}

export function describeSubnetFallbacks(steps: Step[]): string[] {
  return steps
    .flatMap((step) => (step.kind === 'set-subnets' ? difference(step.restore ?? [], step.from) : []))
    .map(({ subnetId, zone }) => `If AWS refuses the new subnet in ${zone}, the NLB returns to ${subnetId}.`);
}
