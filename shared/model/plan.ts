import type { Diagnostic } from './diagnostic.ts';
import type { Step } from './steps.ts';

/** A part of a plan. Its `early` steps come before the listeners change, and its `late` ones after. */
export interface Phases {
  early: Step[];
  late: Step[];
}

export interface Plan {
  /** What can be done now, in order. */
  steps: Step[];
  /** What has to happen first, and the steps that follow once it has. */
  waitingFor?: Diagnostic & { deferred: Step[] };
}

/** For a reader who asks what is still to do, and not what can be done now. */
export function allSteps({ steps, waitingFor }: Plan): Step[] {
  return [...steps, ...(waitingFor?.deferred ?? [])];
}
