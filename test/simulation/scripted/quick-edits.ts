import type { Action } from '../alphabet.ts';
import type { History } from '../history.ts';
import { CALM, PLAIN } from '../stage/circumstances.ts';
import { CHOICES, type Shape } from '../stage/shape.ts';
import type { Case } from './case.ts';

// An edit that follows another before AWS's listings show the first. Random histories hit few of these pairs.

const apply = (name: 'web' | 'api', shape: Shape): Action => ({ kind: 'apply', name, shape });

/** Each field's values, and the address families with the protocols, since AWS ties those to each other. */
const FAMILIES: Shape[][] = [
  ...Object.entries(CHOICES).map(([field, values]) => values.map((value) => ({ [field]: value }))),
  CHOICES.dualStack.flatMap((dualStack) =>
    (['80', 'udp', 'tcp+udp'] as const).map((ports) => ({ dualStack, ports, targets: 'ip' as const })),
  ),
];

function stepsOf(first: Shape, second: Shape): Record<string, History['steps']> {
  const inTurn = (...actions: Action[]) =>
    actions.map((action, index) => ({ afterSeconds: [5, 100, 3][index]!, action }));
  return {
    'made and edited': inTurn(apply('web', {}), apply('api', first), apply('api', second)),
    'edited and undone': inTurn(apply('web', second), apply('web', first), apply('web', second)),
  };
}

export function* quickEdits(): Generator<Case> {
  const pairs = FAMILIES.flatMap((shapes) =>
    shapes.flatMap((first) => shapes.filter((each) => each !== first).map((second) => [first, second])),
  );
  for (const [dice, [first, second]] of pairs.entries()) {
    for (const [how, steps] of Object.entries(stepsOf(first!, second!))) {
      for (const stale of [0, 100]) {
        const history: History = {
          ...PLAIN,
          dice,
          weather: { ...CALM, lagSeconds: 10, stale, cold: 100 },
          // The lag lasts until the last step.
          steps: [...steps, { afterSeconds: 20, action: { kind: 'forge event' } }],
        };
        yield { history, point: `${JSON.stringify([first, second])}, ${how}, ${stale}% of reads stale` };
      }
    }
  }
}
