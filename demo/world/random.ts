/** Like `Math.random`. */
export type Random = () => number;

/** A Weyl sequence through MurmurHash3's finaliser, so that neighbouring seeds give unrelated streams. */
export function seededRandom(seed: number | string): Random {
  let state = 0;
  for (const character of String(seed)) state = mix(state + character.charCodeAt(0));
  return () => mix((state = (state + 0x9e3779b9) | 0)) / 2 ** 32;
}

function mix(value: number) {
  value = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  value = Math.imul(value ^ (value >>> 13), 0xc2b2ae35);
  return (value ^ (value >>> 16)) >>> 0;
}

export const pick = <T>(random: Random, items: readonly T[]) => items[Math.floor(random() * items.length)]!;

export function hex(random: Random, digits: number) {
  let text = '';
  while (text.length < digits) text += Math.floor(random() * 16).toString(16);
  return text;
}

export const uuid = (random: Random) =>
  `${hex(random, 8)}-${hex(random, 4)}-4${hex(random, 3)}-a${hex(random, 3)}-${hex(random, 12)}`;
