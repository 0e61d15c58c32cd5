// Text that no parser expects, for property tests.
import { expect } from '@jest/globals';
import fc from 'fast-check';
import { CERTIFICATE } from '../service/reading.ts';

export const RUNS = { seed: 20_261_225, numRuns: 500 };

const CONTROL = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Cs}]/u;
const LONGEST_MESSAGE = 1024;

/** Pieces of real values, so that generated text gets past the first check of each parser. */
// prettier-ignore
const PIECES = [
  ',', '=', '\\', ' ', '\n', '\r', '\t', '/', '.', ':', '::', '-', '*', '"', '0', '1', '80', '443', '200', '65536',
  '\u001b[2J', '\u009b', '\u202e', '\u2028', '\ud800', '\0', 'é', 'a', 'f', 'true', 'on', 'ip', 'http', 'ms', 'h',
  '10.0.0.1', '/24', '2001:db8::', 'sg-0a', 'pl-0a', 'eipalloc-0a', '__proto__', 'constructor', 'berth/', '.k8s.aws',
  'stickiness.enabled', 'dualstack', CERTIFICATE,
];
export const text = fc.oneof(
  { arbitrary: fc.string({ unit: fc.constantFrom(...PIECES), maxLength: 6 }), weight: 4 },
  fc.string({ unit: 'binary' }),
);

export function expectClear(message: string) {
  const clear = message.length <= LONGEST_MESSAGE && /\w \w/.test(message) && !CONTROL.test(message);
  expect(clear ? '' : message.slice(0, 400)).toBe('');
}

export function expectValueOrClearError(parse: () => unknown, kind: new (message: string) => Error) {
  let outcome: unknown;
  try {
    outcome = parse();
  } catch (error) {
    if (!(error instanceof kind)) throw error;
    return expectClear(error.message);
  }
  expect(outcome).toBeDefined();
}
