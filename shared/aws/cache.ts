import { LRUCache } from 'lru-cache';
import { MINUTE, type Clock } from '../core/clock.ts';
import type { Instance, Subnet } from '../model/aws.ts';

/** What a warm function remembers of things that berth never changes. Any of it may vanish at any time. */
export interface AwsCache {
  subnets: LRUCache<string, Subnet[]>;
  instances: LRUCache<string, Instance>;
  /** The security groups of each pod address. */
  addresses: LRUCache<string, string[]>;
  /** Whose an NLB with a name of its own is, by ARN. It only ever spares reading the tags of another's. */
  owners: LRUCache<string, string>;
}

export function emptyCache(clock: Clock): AwsCache {
  const cache = <V extends object | string>(): LRUCache<string, V> =>
    new LRUCache<string, V>({
      maxSize: 20_000,
      sizeCalculation: () => 1,
      ttl: MINUTE,
      ttlResolution: 0,
      perf: clock,
    });
  return { subnets: cache(), instances: cache(), addresses: cache(), owners: cache() };
}
