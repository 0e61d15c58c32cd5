import { InvalidArgumentError, Option } from 'commander';

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** Longer than this, Node's timers fire at once. */
const MAX_MS = 2 ** 31 - 1;

/** Reads a duration as kubectl does, such as 90s or 1h30m, into milliseconds. */
export function parseDuration(text: string): number {
  const typed = text.trim().toLowerCase();
  if (typed === '0') return 0;
  const parts = [...typed.matchAll(/(\d+(?:\.\d+)?)(ms|s|m|h)/gy)];
  const ms = parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_MS[unit] ?? NaN), 0);
  if (parts.length === 0 || parts.map(([part]) => part).join('') !== typed || !(ms <= MAX_MS)) {
    throw new InvalidArgumentError(
      'Give a duration with its unit, such as 0s, 90s, 10m or 1h30m, of at most 24 days.',
    );
  }
  return Math.round(ms);
}

export function durationOption(flag: string, help: string, initial: string, parse = parseDuration): Option {
  return new Option(`${flag} <duration>`, help).argParser(parse).default(parse(initial), initial);
}
