/** AWS sends tags and attributes as lists of pairs. */

export interface Pair {
  Key: string;
  Value: string;
}

export function fromPairs(pairs: Partial<Pair>[] | undefined): Record<string, string> {
  return Object.fromEntries((pairs ?? []).map(({ Key = '', Value = '' }) => [Key, Value]));
}

export function toPairs(record: Readonly<Record<string, string>>): Pair[] {
  return Object.entries(record).map(([Key, Value]) => ({ Key, Value }));
}
