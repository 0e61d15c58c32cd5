import type { Stage } from '../stage/stage.ts';

/** Something that must hold in every history. It is judged from the state of AWS and Kubernetes, and from what people did. */
export interface Invariant {
  /** Begins to judge the writes, before anything has happened. */
  watch?: (stage: Stage) => void;
  /** What does not serve as it should. There must be none soon after the faults stop. */
  unserved?: (stage: Stage) => string[];
  /** What is left that should have gone. There must be none after a grace period. */
  leaks?: (stage: Stage) => string[];
  /** Disturbs the world once more, after everything has come right, and judges what follows. */
  trial?: (stage: Stage) => Promise<void>;
}
