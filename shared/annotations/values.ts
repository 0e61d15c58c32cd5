import { uniq } from 'es-toolkit';
import { quote } from '../core/text.ts';
import { isIpv6, parseAddress, parseCidr } from '../model/cidr.ts';

/** Parsers for annotation values. Each forgives case and spaces where it can. */

export interface Parser<T> {
  /** Completes "accepted: …", in Warnings and in the reference. */
  accepts: string;
  /** Throws `BadValue`, and nothing else. */
  parse(text: string): T;
}

/** The message, if any, says which part of the value is wrong. */
export class BadValue extends Error {}

export function parser<T>(accepts: string, read: (text: string) => T | undefined): Parser<T> {
  return {
    accepts,
    parse(text) {
      const value = read(text.trim());
      if (value === undefined) throw new BadValue();
      return value;
    },
  };
}

export function oneOf<const T extends string>(...choices: T[]): Parser<T> {
  return parser(choices.join(', '), (text) =>
    choices.find((each) => each.toLowerCase() === text.toLowerCase()),
  );
}

export function matching(accepts: string, pattern: RegExp): Parser<string> {
  return parser(accepts, (text) => (pattern.test(text) ? text : undefined));
}

/** As `matching`, and the result is in lower case. */
export function lowerCased(accepts: string, pattern: RegExp): Parser<string> {
  return parser(accepts, (text) => (pattern.test(text) ? text.toLowerCase() : undefined));
}

export function id(prefix: string): Parser<string> {
  return lowerCased(`${prefix}-… ids`, new RegExp(`^${prefix}-[0-9a-f]{1,32}$`, 'i'));
}

export function integer(min: number, max: number): Parser<number> {
  return parser(`a whole number from ${min} to ${max}`, (text) =>
    /^\d+$/.test(text) && Number(text) >= min && Number(text) <= max ? Number(text) : undefined,
  );
}

export function readBoolean(text: string): boolean | undefined {
  if (/^(1|t|true|on)$/i.test(text)) return true;
  return /^(0|f|false|off)$/i.test(text) ? false : undefined;
}

export const boolean = parser('true, false', readBoolean);
export const onOff = parser('on, off', readBoolean);
export const cidr = parser('CIDRs such as 192.0.2.0/24', parseCidr);

export function address(family: 'IPv4' | 'IPv6'): Parser<string> {
  return parser(`${family} addresses`, (text) => {
    const parsed = parseAddress(text);
    return parsed && isIpv6(parsed) === (family === 'IPv6') ? parsed : undefined;
  });
}

/** Splits at commas and line breaks that no backslash escapes. */
export function items(text: string): string[] {
  const found = (text.match(/(?:\\.?|[^,\r\n\\])+/g) ?? []).map((item) => item.trim()).filter(Boolean);
  if (found.length === 0) throw new BadValue('it lists nothing');
  return found;
}

export function list<T>(item: Parser<T>): Parser<T[]> {
  const parseItem = (text: string, _: number, all: string[]): T => {
    try {
      return item.parse(text);
    } catch {
      throw new BadValue(all.length > 1 ? `${quote(text)} does not fit` : '');
    }
  };
  return { accepts: `a list of ${item.accepts}`, parse: (text) => uniq(items(text).map(parseItem)) };
}

/** `key=value` pairs. The first `=` splits, and a key may stand alone. */
export function pairs(text: string): [key: string, value: string | undefined][] {
  const unescape = (part?: string): string | undefined => part?.trim().replaceAll(/\\(.)/g, '$1');
  const seen = new Map<string, string | undefined>();
  for (const item of items(text)) {
    const [, key, value] = /^((?:\\.?|[^=\\])*)(?:=(.*))?$/s.exec(item)?.map(unescape) ?? [];
    if (!key) throw new BadValue('a pair has no key');
    if (seen.has(key) && seen.get(key) !== value) throw new BadValue(`${quote(key)} has two values`);
    seen.set(key, value);
  }
  return [...seen];
}
