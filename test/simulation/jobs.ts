// What `npm run simulate` asks of a worker, and what the worker answers.
import type { Checked } from './plans/planned-edits.ts';
import type { Result } from './run.ts';

export interface Job {
  seeds: number[];
  /** A regular expression. A seed is passed over unless its steps, as JSON, match it. */
  needs?: string;
  plans?: number[];
  scripted?: ('near misses' | 'quick edits' | 'crash points' | 'handovers' | 'moves')[];
  /** Tells each history line by line. */
  narrate?: boolean;
  shrink?: boolean;
}

/** Of `workers` processes, each takes the cases whose number leaves its own remainder. */
export type Share = Job & { worker: number; workers: number };

export type Report = { point: string; seed?: number } & (
  { result: Omit<Result, 'calls'> } | { checked: Checked }
);
