import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { contains, parseCidr } from '../../shared/model/cidr.ts';
import { RUNS, text } from '../fake/any-text.ts';
import { HUGE } from '../fake/huge-text.ts';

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

  test('256 KiB is no CIDR', () => expect(HUGE.filter((value) => parseCidr(value))).toEqual([]));
});
