import { Mutex } from 'es-toolkit';
import { LRUCache } from 'lru-cache';
import { type Clock, MINUTE, SECOND } from '../core/clock.ts';
import type { Instance, Route, Subnet, Tagged, TargetGroup } from '../model/aws.ts';
import type { ClusterIdentity } from '../model/names.ts';
import type { Tags } from '../model/tags.ts';

/** A cache that is read in batches. Readers take turns, so that the second finds the first one's answers. */
export type Remembered<V extends object> = { values: LRUCache<string, V>; reading: Mutex };

/** What a warm function remembers of things that seldom change. Any of it may vanish at any time. */
export interface AwsCache {
  subnets: LRUCache<string, Subnet[]>;
  routes: LRUCache<string, Route[]>;
  peers: LRUCache<string, string[]>;
  quotas: LRUCache<string, Map<string, number>>;
  instances: Remembered<Instance>;
  /** The security groups of each pod address. */
  addresses: Remembered<string[]>;
  /** By the owner's hash. Used only to change targets without listing the target groups. */
  targetGroups: LRUCache<string, Tagged<TargetGroup>[]>;
  /** The owner of each NLB whose name does not tell, by ARN. Used only to skip other owners' NLBs. */
  owners: LRUCache<string, string>;
  /** The zones of each load balancer, by ARN. Used only to notice a target in another zone. */
  zones: LRUCache<string, string[]>;
  /** The clusters that have no backend group, by uid. */
  withoutBackendGroup: LRUCache<string, ClusterIdentity>;
  /** By ARN. Only a sweep has these. */
  knownTags?: ReadonlyMap<string, Tags>;
  /** When the cache was last emptied. */
  since: number;
}

/** Forgets everything, unless that has been done since `time`. */
export function forgetBefore(cache: AwsCache, time: number, clock: Clock): void {
  if (cache.since < time) Object.assign(cache, emptyCache(clock));
}

export function emptyCache(clock: Clock): AwsCache {
  const cache = <V extends object | string>(ttl = MINUTE): LRUCache<string, V> =>
    new LRUCache<string, V>({
      maxSize: 20_000,
      sizeCalculation: () => 1,
      ttl,
      ttlResolution: 0,
      perf: clock,
    });
  return {
    subnets: cache(),
    routes: cache(),
    peers: cache(),
    quotas: cache(),
    instances: { values: cache(), reading: new Mutex() },
    addresses: { values: cache(), reading: new Mutex() },
    targetGroups: cache(5 * MINUTE),
    owners: cache(),
    zones: cache(60 * MINUTE),
    withoutBackendGroup: cache(SECOND),
    since: clock.now(),
  };
}
