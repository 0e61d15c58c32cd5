// Disturbs `berth adopt` and `berth hand-back` at each of their writes, with nothing else going on.
import type { Action } from '../alphabet.ts';
import type { History, Step } from '../history.ts';
import { run } from '../run.ts';
import { PLAIN } from '../stage/circumstances.ts';
import type { Cue } from '../stage/commands.ts';
import type { StartName } from '../stage/starts.ts';
import type { Case } from './case.ts';

export type Verb = 'adopt' | 'hand back';

/** What somebody may do in the middle of a handover. */
export const MISHAPS = {
  'nothing else happens': { kind: 'empty caches' },
  'the type is set back': { kind: 'set the type back', withClass: false },
  "the type is set back with berth's class": { kind: 'set the type back', withClass: true },
  'a port is removed': { kind: 'patch', change: { ports: '80' } },
  'the Service is deleted': { kind: 'delete', name: 'it' },
  'the Service is deleted by force': { kind: 'force delete', name: 'it' },
  'adopt starts': { kind: 'adopt' },
  'hand-back starts': { kind: 'hand back' },
} satisfies Record<string, Action>;

export interface Disturbance {
  at: Cue;
  mishap: keyof typeof MISHAPS;
  /** Whether the command dies at that point, so that the operator has to run it again. */
  dies?: boolean;
}

/** Ends with the Service's deletion, if `deleted`, once the handover has had time to finish. */
export function handover(start: StartName, verb: Verb, disturbance?: Disturbance, deleted = false): History {
  const { at, mishap, dies } = disturbance ?? {};
  const steps: Step[] = [
    {
      afterSeconds: 1,
      action: { kind: 'another controller serves', start, adopted: false, isBusy: undefined },
    },
    ...(verb === 'hand back' ? [{ afterSeconds: 61, action: { kind: 'adopt' } } as const] : []),
    { afterSeconds: 61, at: Infinity, action: { kind: verb, killedAt: dies ? at : undefined } },
    ...(mishap ? [{ afterSeconds: 0, at, action: MISHAPS[mishap] }] : []),
    ...(deleted ? [{ afterSeconds: 61, at: Infinity, action: MISHAPS['the Service is deleted'] }] : []),
  ];
  return { ...PLAIN, eks: true, steps };
}

/** Each mishap at each write, with a command that dies there and with one that does not. */
export async function* mishapsAtEveryWrite(
  start: StartName,
  verb: Verb,
  mishaps = Object.keys(MISHAPS) as Disturbance['mishap'][],
): AsyncGenerator<Case> {
  const history = handover(start, verb);
  yield { history, point: `${verb} with ${start}` };
  const writes = Array.from(
    { length: (await run(history)).commands.at(-1)!.writes },
    (_, index) => index + 1,
  );
  for (const mishap of mishaps) {
    if (mishap === 'a port is removed' && !start.includes('two ports')) continue;
    for (const at of mishap.includes('set back') ? (['between classes'] as const) : writes) {
      for (const dies of mishap === 'nothing else happens' ? [true] : [false, true]) {
        const point = `${verb} with ${start}, ${dies ? 'killed' : 'alive'} at ${at}, when ${mishap}`;
        yield { history: handover(start, verb, { at, mishap, dies }), point };
      }
    }
  }
}
