// Small worlds, each stopped at a moment when the release has stored something that a later one must understand.
import type { Situation } from '../recorder.ts';
import { BINDINGS } from './bindings.ts';
import { HANDOVERS } from './handovers.ts';
import { MESSAGES } from './messages.ts';
import { MOVES } from './moves.ts';
import { ORPHANS } from './orphans.ts';
import { REPORTS } from './reports.ts';

export const SITUATIONS: Record<string, Situation> = {
  ...BINDINGS,
  ...HANDOVERS,
  ...MESSAGES,
  ...MOVES,
  ...ORPHANS,
  ...REPORTS,
};
