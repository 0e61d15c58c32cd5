import fc from 'fast-check';
import type { Cue } from '../stage/commands.ts';
import type { Scene } from '../stage/scene.ts';

/** One kind of thing that somebody may do. It must do nothing where what it needs is missing, since steps get dropped. */
export interface Letter<F = any> {
  /** How likely it is beside the other letters of a history's topics. */
  weight: number;
  fields: fc.Arbitrary<F>;
  perform(scene: Scene, fields: F): unknown;
  /** Whether it gives the other letters something to act on, so that a history about its topic starts with it. */
  opens?: boolean;
}

export const record = <T>(model: { [K in keyof T]: fc.Arbitrary<T[K]> }) =>
  fc.record(model, { noNullPrototype: true }) as fc.Arbitrary<T>;

export const letter = <F>(
  weight: number,
  fields: { [K in keyof F]: fc.Arbitrary<F[K]> },
  perform: (scene: Scene, fields: F) => unknown,
): Letter<F> => ({ weight, fields: record<F>(fields), perform });

export const opening = <F>(given: Letter<F>): Letter<F> => ({ ...given, opens: true });

export const weighted = <T>(...choices: [number, fc.Arbitrary<T>][]) =>
  fc.oneof(...choices.map(([weight, arbitrary]) => ({ weight, arbitrary })));

export const oneOf = <const T extends unknown[]>(...values: T): fc.Arbitrary<T[number]> =>
  fc.constantFrom(...values);

export const oneIn = (count: number) => fc.nat(count - 1).map((each) => each === 0);

/** Picks among whatever exists by then. */
export const which = fc.nat(5);

export const ownName = oneOf('web', 'web', 'web', 'api', 'api', 'dns');

/** `it` stands for the Service of the step before, whoever serves that. */
export const anyName = weighted<string>([3, oneOf('it')], [2, ownName]);

export const cue = weighted<Cue>(
  [3, fc.integer({ min: 1, max: 8 })],
  [3, fc.integer({ min: 9, max: 32 })],
  [4, oneOf('between classes', 'between classes', 'in its new class', 'while berth serves')],
);

export const sometimes = <T>(count: number, value: fc.Arbitrary<T>) =>
  weighted<T | undefined>([count - 1, oneOf(undefined)], [1, value]);
