import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { AWS_PREFIX, UNSUPPORTED } from '../../shared/annotations/annotations.ts';
import { pairs } from '../../shared/annotations/values.ts';
import { expectClear, RUNS, text } from '../fake/any-text.ts';
import { HUGE } from '../fake/huge-text.ts';
import { NAME_STARTS, NAMES, ONE_PER_PARSER } from './annotation-names.ts';
import { read } from './reading.ts';

function expectConfigOrErrors({ config, errors, warnings }: ReturnType<typeof read>) {
  expect(config === undefined).toBe(errors.length > 0);
  for (const message of [...errors, ...warnings]) expectClear(message);
}

describe('annotations', () => {
  test('any values give a config or clear errors', () => {
    const annotations = fc.dictionary(fc.constantFrom(...NAMES), text, { maxKeys: 2 });
    fc.assert(
      fc.property(annotations, (given) => expectConfigOrErrors(read(given))),
      { ...RUNS, numRuns: 5000 },
    );
  });

  test('any name under the prefixes is read or gets a clear Warning', () => {
    const prefix = fc.constantFrom(
      AWS_PREFIX,
      'berth/',
      ...Object.keys(UNSUPPORTED).map((name) => `${name}.`),
    );
    fc.assert(
      fc.property(prefix, text, (start, rest) => {
        const reading = read({ [start + rest]: 'x' });
        expect([...reading.errors, ...reading.warnings]).toHaveLength(1);
        expectConfigOrErrors(reading);
      }),
      RUNS,
    );
  });

  test('any source ranges in the spec give a config or clear errors', () => {
    fc.assert(
      fc.property(fc.array(text), (ranges) =>
        expectConfigOrErrors(read({}, { loadBalancerSourceRanges: ranges })),
      ),
      RUNS,
    );
  });

  test.each(ONE_PER_PARSER)('%s answers 256 KiB briefly', (name) => {
    for (const value of HUGE) expectConfigOrErrors(read({ [name]: value }));
  });

  test.each(NAME_STARTS)('a name of 256 KiB that starts with %s is answered briefly', (start) => {
    for (const rest of HUGE) expectConfigOrErrors(read({ [start + rest]: 'a=b' }));
  });

  test('pairs come back as they were meant, however they are spaced', () => {
    const word = fc.stringMatching(/^[a-z=,\\]([a-z=,\\ ]{0,6}[a-z=,\\])?$/);
    const gap = fc.constantFrom('', ' ', '  ', '\t');
    const comma = fc.constantFrom(',', ', ', ' ,\n', ',\r\n  ', '\n');
    const escape = (part: string) => part.replaceAll(/[=,\\]/g, '\\$&');
    fc.assert(
      fc.property(fc.dictionary(word, word, { minKeys: 1 }), gap, comma, (meant, space, between) => {
        const items = Object.entries(meant).map((pair) => pair.map(escape).join(`${space}=${space}`));
        expect(pairs(items.join(between) + between)).toEqual(Object.entries(meant));
      }),
      RUNS,
    );
  });
});
