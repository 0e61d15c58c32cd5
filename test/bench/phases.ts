import { byAction, type Figure } from './figures.ts';

/** The work on which calls are counted, with the most that each phase may cost for 20 Services. */
export const PHASES = {
  'create all': 215,
  'add one node': 30,
  'add a port to one': 21,
  'restart, nothing changed': 55,
  'delete all': 120,
};

/** Tighter than the phases added up. */
const TOTAL = 420;

/** For `berth run`, whose workers share one cache. AWS Load Balancer Controller also adds a node in 23 calls. */
export const IN_ONE_PROCESS = { 'add one node': 23, total: 400 };

/** A phase is over once there has been no call for this long. */
export const PAUSE_MS = 4000;

export type Phase = keyof typeof PHASES;
export type CallsByPhase = Record<Phase, { action: string; write: boolean }[]>;

export const totalOf = (calls: CallsByPhase) => Object.values(calls).flat().length;

export function phaseFigures(
  label: string,
  calls: CallsByPhase,
  { withTargets = false, tighter = {} as Record<string, number> } = {},
): Figure[] {
  const figure = (name: string, some: CallsByPhase[Phase], atMost: number): Figure => ({
    name: `${label}: ${name}`,
    value: some.length,
    atMost: withTargets ? (tighter[name] ?? atMost) : undefined,
    note: `${some.filter(({ write }) => write).length} writes`,
    detail: byAction(some),
  });
  const restartWrites = calls['restart, nothing changed'].filter(({ write }) => write).length;
  return [
    ...Object.entries(PHASES).map(([phase, atMost]) => figure(phase, calls[phase as Phase], atMost)),
    figure('total', Object.values(calls).flat(), TOTAL),
    ...(withTargets ? [{ name: `${label}: writes on restart`, value: restartWrites, atMost: 0 }] : []),
  ];
}
