import { describe, expect, test } from '@jest/globals';
import { InvalidArgumentError } from 'commander';
import fc from 'fast-check';
import { parseDuration } from '../../cli/commands/flags/duration.ts';
import { expectValueOrClearError, RUNS, text } from '../fake/any-text.ts';
import { HUGE } from '../fake/huge-text.ts';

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

  test('256 KiB gives a time or a clear error', () => {
    for (const value of HUGE) expectValueOrClearError(() => parseDuration(value), InvalidArgumentError);
  });
});
