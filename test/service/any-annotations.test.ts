import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { type Annotation, ANNOTATIONS, AWS_PREFIX, UNSUPPORTED } from '../../shared/service/annotations.ts';
import { pairs } from '../../shared/service/values.ts';
import { expectClear, expectQuick, RUNS, text } from '../fake/any-text.ts';
import { read } from './reading.ts';

const DECLARED = Object.values(ANNOTATIONS) as Annotation<unknown>[];
const nameOf = ({ name, suffix }: Annotation<unknown>) =>
  suffix ? `${name}.${suffix.pattern.test('80') ? '80' : 'TCP-80'}` : name;
const NAMES = DECLARED.map(nameOf);
const ONE_PER_PARSER = [...new Map(DECLARED.map((each) => [each.parser.accepts, nameOf(each)])).values()];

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

  test.each(ONE_PER_PARSER)('%s reads 256 KiB quickly, and answers briefly', (name) => {
    expectQuick((value) => expectConfigOrErrors(read({ [name]: value })));
  });

  test('a name of 256 KiB is read quickly, and answered briefly', () => {
    expectQuick((value) => expectConfigOrErrors(read({ [AWS_PREFIX + value]: 'x' })));
    expectQuick((value) => expectConfigOrErrors(read({ [`target-group-attributes.${value}`]: 'a=b' })));
    expectQuick((value) => expectConfigOrErrors(read({ [`quic-enabled-ports.${value}`]: 'x' })));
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
