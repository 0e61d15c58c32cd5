import type { History } from '../history.ts';

/** A history, and what to call it in a report. */
export interface Case {
  point: string;
  history: History;
}
