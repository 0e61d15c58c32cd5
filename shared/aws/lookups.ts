import DataLoader from 'dataloader';
import { chunk, difference, once, zip } from 'es-toolkit';
import type { LRUCache } from 'lru-cache';
import type { Remembered } from './cache.ts';
import { MAX_FILTER_VALUES } from './network.ts';

export type Lookup<V> = (keys: string[]) => Promise<Map<string, V>>;

/** Gathers the look-ups that concurrent reconciles make into as few calls as AWS allows. */
export function batched<V extends object>(
  read: Lookup<V>,
  options?: DataLoader.Options<string, V | undefined>,
): Lookup<V> {
  const loader = new DataLoader<string, V | undefined>(async (keys) => {
    const found = await read([...keys]);
    return keys.map((key) => found.get(key));
  }, options);
  return async (keys) => {
    const values = await Promise.all(keys.map((key) => loader.load(key)));
    return new Map(zip(keys, values).flatMap(([key, value]) => (value ? [[key, value] as const] : [])));
  };
}

/** Reads only what the cache lacks, and remembers the values that will not change. */
export function cached<V extends object>(
  { values, reading }: Remembered<V>,
  read: Lookup<V>,
  isSettled: (value: V) => boolean = () => true,
): Lookup<V> {
  return async (keys) => {
    const found = new Map<string, V>();
    await reading.acquire();
    try {
      for (const key of keys) {
        const value = values.get(key);
        if (value) found.set(key, value);
      }
      for (const batch of chunk(difference(keys, [...found.keys()]), MAX_FILTER_VALUES)) {
        for (const [key, value] of await read(batch)) {
          found.set(key, value);
          if (isSettled(value)) values.set(key, value);
        }
      }
      return found;
    } finally {
      reading.release();
    }
  };
}

/** Reads one value at most once, and not while the cache has it. */
export function remembered<V extends object>(
  cache: LRUCache<string, V>,
  key: string,
  read: () => Promise<V>,
): () => Promise<V> {
  return once(async () => {
    const value = cache.get(key) ?? (await read());
    if (!cache.has(key)) cache.set(key, value);
    return value;
  });
}
