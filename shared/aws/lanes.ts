import type { Step } from '../model/steps.ts';

/** Steps on one resource, in order. */
type Lane = Step[];

/** Steps of the same family do not depend on one another, if they are on different resources. */
function familyOf({ kind, on }: Step): string | undefined {
  if (on.kind !== 'target-group' && on.kind !== 'listener') return undefined;
  // One call confirms all new target groups, and a deletion may free the port that the next step takes.
  return kind === 'create-target-group' || kind === 'delete' ? `${kind} ${on.kind}` : on.kind;
}

/** Cuts a plan into stages, in its own order. The lanes of one stage may overlap in time. */
export function stagesOf(steps: Step[]): Lane[][] {
  const stages: Lane[][] = [];
  let previous: Step | undefined;
  for (const step of steps) {
    const family = familyOf(step);
    const stage = family && previous && familyOf(previous) === family ? stages.at(-1) : undefined;
    const lane = stage?.find(([first]) => first?.on.name === step.on.name);
    if (!stage || (lane && lane !== stage.at(-1))) stages.push([[step]]);
    else if (lane) lane.push(step);
    else stage.push([step]);
    previous = step;
  }
  return stages;
}
