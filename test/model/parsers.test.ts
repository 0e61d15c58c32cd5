import { describe, expect, test } from '@jest/globals';
import { InvalidArgumentError } from 'commander';
import fc from 'fast-check';
import { parseDuration } from '../../cli/duration.ts';
import { ANNOTATIONS, AWS_PREFIX, UNSUPPORTED, type Annotation } from '../../shared/model/annotations.ts';
import { contains, parseCidr } from '../../shared/model/cidr.ts';
import { EVENT, EVENT_SOURCE } from '../../shared/model/deployment.ts';
import { parseEvent } from '../../shared/model/events.ts';
import { parseDelayed, parseHint, Refusal } from '../../shared/model/hints.ts';
import { pairs } from '../../shared/model/values.ts';
import { CERTIFICATE, read } from './reading.ts';

const RUNS = { seed: 20_261_225, numRuns: 500 };

const CONTROL = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Cs}]/u;
const LONGEST_MESSAGE = 1024;

const DECLARED = Object.values(ANNOTATIONS) as Annotation<unknown>[];
const nameOf = ({ name, suffix }: Annotation<unknown>) =>
  suffix ? `${name}.${suffix.pattern.test('80') ? '80' : 'TCP-80'}` : name;
const NAMES = DECLARED.map(nameOf);
const ONE_PER_PARSER = [...new Map(DECLARED.map((each) => [each.parser.accepts, nameOf(each)])).values()];

/** Pieces of real values, so that generated text gets past the first check of each parser. */
// prettier-ignore
const PIECES = [
  ',', '=', '\\', ' ', '\n', '\r', '\t', '/', '.', ':', '::', '-', '*', '"', '0', '1', '80', '443', '200', '65536',
  '\u001b[2J', '\u009b', '\u202e', '\u2028', '\ud800', '\0', 'é', 'a', 'f', 'true', 'on', 'ip', 'http', 'ms', 'h',
  '10.0.0.1', '/24', '2001:db8::', 'sg-0a', 'pl-0a', 'eipalloc-0a', '__proto__', 'constructor', 'berth/', '.k8s.aws',
  'stickiness.enabled', 'dualstack', CERTIFICATE,
];
const text = fc.oneof(
  { arbitrary: fc.string({ unit: fc.constantFrom(...PIECES), maxLength: 6 }), weight: 4 },
  fc.string({ unit: 'binary' }),
);

/** Kubernetes allows 256 KiB of annotations. These shapes make a careless regular expression backtrack. */
const HUGE = ['a', '1', '1.', '1:', 'a,', 'a=', '\\', ' ', ', ', '.k8s.aws', '200,', '1s', 'a-'].flatMap(
  (unit) => {
    const run = unit.repeat(2 ** 18 / unit.length);
    return [run, `x${run}!`, `${run}:::/64`];
  },
);

HUGE.push(Array.from({ length: 40_000 }, (_, index) => index + 1).join(','));

function expectClear(message: string) {
  const clear = message.length <= LONGEST_MESSAGE && /\w \w/.test(message) && !CONTROL.test(message);
  expect(clear ? '' : message.slice(0, 400)).toBe('');
}

function expectValueOrClearError(parse: () => unknown, kind: new (message: string) => Error) {
  let outcome: unknown;
  try {
    outcome = parse();
  } catch (error) {
    if (!(error instanceof kind)) throw error;
    return expectClear(error.message);
  }
  expect(outcome).toBeDefined();
}

function expectSpecOrProblems({ spec, problems, warnings }: ReturnType<typeof read>) {
  expect(spec === undefined).toBe(problems.length > 0);
  for (const message of [...problems, ...warnings]) expectClear(message);
}

/** Processor time, which a busy machine does not stretch. A linear pass takes milliseconds, a quadratic one seconds. */
function expectQuick(work: (value: string) => void) {
  const slow = HUGE.filter((value) => {
    const before = process.cpuUsage();
    work(value);
    return process.cpuUsage(before).user > 1_000_000;
  });
  expect(slow.map((value) => value.slice(0, 20))).toEqual([]);
}

describe('annotations', () => {
  test('any values give a spec or clear problems', () => {
    const annotations = fc.dictionary(fc.constantFrom(...NAMES), text, { maxKeys: 2 });
    fc.assert(
      fc.property(annotations, (given) => expectSpecOrProblems(read(given))),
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
        expect([...reading.problems, ...reading.warnings]).toHaveLength(1);
        expectSpecOrProblems(reading);
      }),
      RUNS,
    );
  });

  test('any source ranges in the spec give a spec or clear problems', () => {
    fc.assert(
      fc.property(fc.array(text), (ranges) =>
        expectSpecOrProblems(read({}, { loadBalancerSourceRanges: ranges })),
      ),
      RUNS,
    );
  });

  test.each(ONE_PER_PARSER)('%s reads 256 KiB quickly, and answers briefly', (name) => {
    expectQuick((value) => expectSpecOrProblems(read({ [name]: value })));
  });

  test('a name of 256 KiB is read quickly, and answered briefly', () => {
    expectQuick((value) => expectSpecOrProblems(read({ [AWS_PREFIX + value]: 'x' })));
    expectQuick((value) => expectSpecOrProblems(read({ [`target-group-attributes.${value}`]: 'a=b' })));
    expectQuick((value) => expectSpecOrProblems(read({ [`quic-enabled-ports.${value}`]: 'x' })));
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

describe('CIDRs', () => {
  test('any text gives a canonical CIDR or nothing', () => {
    fc.assert(
      fc.property(text, fc.constantFrom('', '/0', '/24', '/128'), (host, length) => {
        const cidr = parseCidr(host + length);
        expect(cidr && parseCidr(cidr)).toBe(cidr);
      }),
      RUNS,
    );
  });

  test('an IPv4 range loses its host bits and nothing else', () => {
    const dotted = (number: number) =>
      [24, 16, 8, 0].map((shift) => Math.floor(number / 2 ** shift) % 256).join('.');
    fc.assert(
      fc.property(fc.nat(2 ** 32 - 1), fc.nat(32), (address, bits) => {
        const network = address - (address % 2 ** (32 - bits));
        expect(parseCidr(` ${dotted(address)}/${bits} `)).toBe(`${dotted(network)}/${bits}`);
      }),
      RUNS,
    );
  });

  test('an IPv6 range keeps its length and its address, in any notation', () => {
    fc.assert(
      fc.property(fc.ipV6(), fc.nat(128), (address, bits) => {
        fc.pre(!address.includes('.'));
        const cidr = parseCidr(`${address.toUpperCase()}/${bits}`)!;
        expect(cidr).toMatch(new RegExp(`^[0-9a-f:]+/${bits}$`));
        expect(contains(cidr, address)).toBe(true);
      }),
      RUNS,
    );
  });

  test('256 KiB is read quickly', () => expectQuick((value) => parseCidr(value)));
});

describe('durations', () => {
  test('any text gives a time that a timer can wait, or a clear error', () => {
    const inRange = (typed: string) => {
      const ms = parseDuration(typed);
      expect(Number.isInteger(ms) && ms >= 0 && ms < 2 ** 31).toBe(true);
      return ms;
    };
    fc.assert(
      fc.property(text, (typed) => expectValueOrClearError(() => inRange(typed), InvalidArgumentError)),
      RUNS,
    );
  });

  test('the parts add up', () => {
    fc.assert(
      fc.property(fc.nat(500), fc.nat(99), fc.nat(99), fc.nat(999), (h, m, s, ms) => {
        expect(parseDuration(`${h}H${m}m${s}s${ms}ms`)).toBe(((h * 60 + m) * 60 + s) * 1000 + ms);
      }),
      RUNS,
    );
  });

  test('256 KiB is read quickly', () => {
    expectQuick((value) => expectValueOrClearError(() => parseDuration(value), InvalidArgumentError));
  });
});

/** Mostly the right value, so that one field at a time is wrong. */
const mostly = <T>(...right: T[]) =>
  fc.oneof({ arbitrary: fc.constantFrom(...right), weight: 8 }, text, fc.jsonValue(), fc.constant(undefined));

describe('events', () => {
  const event = fc.record({
    id: mostly('1'),
    source: mostly(EVENT_SOURCE),
    'detail-type': mostly(...Object.values(EVENT)),
    detail: fc.record({
      cluster: mostly('prod'),
      namespace: mostly('shop'),
      name: mostly('web'),
      scope: mostly('targets'),
    }),
  });

  test('any JSON gives an event of this cluster, with names that are safe in a path, or a clear refusal', () => {
    const parse = (input: unknown) => {
      const { detail } = parseEvent(input, 'prod');
      expect(detail.cluster).toBe('prod');
      expect('name' in detail ? `${detail.namespace}/${detail.name}` : 'a/b').toMatch(
        /^[a-z0-9-]+\/[a-z0-9-]+$/,
      );
      return detail;
    };
    fc.assert(
      fc.property(fc.oneof(event, fc.jsonValue()), (input) =>
        expectValueOrClearError(() => parse(input), Refusal),
      ),
      RUNS,
    );
  });

  const withDetail = (detail: unknown) => ({
    id: '1',
    source: EVENT_SOURCE,
    'detail-type': EVENT.service,
    detail,
  });

  test('256 KiB is refused quickly', () => {
    expectQuick((name) =>
      expect(() => parseEvent(withDetail({ cluster: 'prod', namespace: 'a', name }), 'prod')).toThrow(
        Refusal,
      ),
    );
  });

  test('a deeply nested event is refused', () => {
    const nested: unknown = JSON.parse('['.repeat(100_000) + ']'.repeat(100_000));
    expect(() => parseEvent(withDetail(nested), 'prod')).toThrow(Refusal);
  });
});

describe('queue messages', () => {
  const hint = fc.record({
    v: mostly(1),
    service: mostly('shop/web'),
    scope: mostly('full'),
    correlationId: mostly('1'),
    retry: mostly({ attempt: 1, since: 0 }),
  });
  const delayed = fc.record({
    v: mostly(1),
    type: mostly('hint', 'nodes'),
    hint,
    cause: mostly('due'),
    correlationId: mostly('1'),
  });

  describe.each([
    ['a hint', parseHint, hint],
    ['a delayed message', parseDelayed, delayed],
  ] as [string, (body: string) => unknown, fc.Arbitrary<unknown>][])('%s', (_, parse, message) => {
    test('any body gives a value or a clear refusal', () => {
      const body = fc.oneof(
        message.map((each) => JSON.stringify(each)),
        fc.json(),
        text,
      );
      fc.assert(
        fc.property(body, (given) => expectValueOrClearError(() => parse(given), Refusal)),
        RUNS,
      );
    });

    test('256 KiB is refused quickly', () =>
      expectQuick((body) => expect(() => parse(body)).toThrow(Refusal)));
  });
});
