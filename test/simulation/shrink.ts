import type { History } from './history.ts';
import { run } from './run.ts';
import { PLAIN } from './stage/circumstances.ts';

type Simplification = (history: History) => History;

const { weather: calm, dice: _, focus: __, ...plain } = PLAIN;

/** Each is tried once, the boldest first. A run takes too long for a search of many. */
function simplifications({ steps }: History): Simplification[] {
  const resetWeather =
    (change: object): Simplification =>
    (history) => ({ ...history, weather: { ...history.weather, ...change } });
  return [
    resetWeather(calm),
    ...steps.toReversed().map((step): Simplification => (history) => ({
      ...history,
      steps: history.steps.filter((each) => each !== step),
    })),
    resetWeather(calm),
    ...Object.keys(calm).map((kind) => resetWeather({ [kind]: 0 })),
    ...Object.entries(plain).map(([field, value]): Simplification => (history) => ({
      ...history,
      [field]: value,
    })),
  ];
}

/** A simpler history that breaks the same invariant. */
export async function shrink(given: History, invariant: string) {
  let history = given;
  for (const simplify of simplifications(given)) {
    const simpler = simplify(history);
    if (JSON.stringify(simpler) === JSON.stringify(history)) continue;
    if ((await run(simpler)).violation?.invariant === invariant) history = simpler;
  }
  return history;
}
