import DataLoader from 'dataloader';
import type { LRUCache } from 'lru-cache';
import type {
  Instance,
  LoadBalancer,
  Owned,
  RegisteredTarget,
  SecurityGroup,
  Subnet,
  Tagged,
  TargetGroup,
} from '../model/cloud.ts';
import { keyHash, keyHashIn, type Key } from '../model/names.ts';
import { belongsTo, keyId, keyOf } from '../model/ownership.ts';
import type { Tags } from '../model/tags.ts';
import { once } from '../once.ts';
import { chunks, type Aws } from './call.ts';
import { listLoadBalancers } from './load-balancers.ts';
import type { Memory } from './memory.ts';
import { describeAddresses, describeInstances, listSubnets, MAX_FILTER_VALUES } from './network.ts';
import { listSecurityGroups } from './security-groups.ts';
import { readTags } from './tags.ts';
import { listTargetGroups, listTargets } from './target-groups.ts';

/** Gathers the look-ups that concurrent passes make into as few calls as AWS allows. */
function gathering<V>(
  read: (keys: readonly string[]) => Promise<Map<string, V>>,
): (keys: string[]) => Promise<Map<string, V>> {
  const loader = new DataLoader<string, V | undefined>(async (keys) => {
    const found = await read(keys);
    return keys.map((key) => found.get(key));
  });
  return async (keys) => {
    const values = await Promise.all(keys.map((key) => loader.load(key)));
    return new Map(
      keys.flatMap((key, index) => (values[index] === undefined ? [] : [[key, values[index]] as const])),
    );
  };
}

async function recalling<V extends object>(
  cache: LRUCache<string, V>,
  keys: readonly string[],
  read: (keys: string[]) => Promise<Map<string, V>>,
  isSettled: (value: V) => boolean = () => true,
): Promise<Map<string, V>> {
  const found = new Map<string, V>();
  for (const key of keys) {
    const value = cache.get(key);
    if (value) found.set(key, value);
  }
  for (const batch of chunks(
    keys.filter((key) => !found.has(key)),
    MAX_FILTER_VALUES,
  )) {
    for (const [key, value] of await read(batch)) {
      found.set(key, value);
      if (isSettled(value)) cache.set(key, value);
    }
  }
  return found;
}

/**
 * One invocation's reading of AWS. Each thing is read at most once, when first needed, and shared by all
 * the keys of a batch. That is safe because the batch holds those keys: nobody else writes to them.
 */
export class Inventory {
  readonly aws: Aws;
  readonly #memory: Memory;
  readonly #clusterName: string;
  readonly #targets = new Map<string, Promise<RegisteredTarget[]>>();

  constructor(aws: Aws, clusterName: string, memory: Memory) {
    this.aws = aws;
    this.#clusterName = clusterName;
    this.#memory = memory;
  }

  /** Of the VPC. */
  readonly securityGroups: () => Promise<SecurityGroup[]> = once(() => listSecurityGroups(this.aws));
  /** Of the whole region. */
  readonly loadBalancers: () => Promise<LoadBalancer[]> = once(() => listLoadBalancers(this.aws));
  /** Of the whole region. */
  readonly targetGroups: () => Promise<TargetGroup[]> = once(() => listTargetGroups(this.aws));

  readonly tags: (arns: string[]) => Promise<Map<string, Tags>> = gathering((arns) =>
    readTags(this.aws, arns),
  );

  readonly instances: (ids: string[]) => Promise<Map<string, Instance>> = gathering((ids) =>
    recalling(
      this.#memory.instances,
      ids,
      (some) => describeInstances(this.aws, some),
      ({ state }) => state === 'running',
    ),
  );

  /** The security groups of each pod address that an interface lists. */
  readonly addressGroups: (addresses: string[]) => Promise<Map<string, string[]>> = gathering((addresses) =>
    recalling(this.#memory.addresses, addresses, (some) => describeAddresses(this.aws, some)),
  );

  readonly freshSubnets: () => Promise<Subnet[]> = once(async () => {
    const subnets = await listSubnets(this.aws);
    this.#memory.subnets.set(this.aws.vpcId, subnets);
    return subnets;
  });

  /** As remembered, if that `suffices`. */
  async subnets(suffices: (subnets: Subnet[]) => boolean): Promise<Subnet[]> {
    const remembered = this.#memory.subnets.get(this.aws.vpcId);
    return remembered && suffices(remembered) ? remembered : this.freshSubnets();
  }

  targets(arn: string): Promise<RegisteredTarget[]> {
    const targets = this.#targets.get(arn) ?? listTargets(this.aws, arn);
    this.#targets.set(arn, targets);
    return targets;
  }

  /** Adds the tags, and leaves out what turns out to be gone. */
  async tagged<T extends { arn: string }>(resources: T[]): Promise<Tagged<T>[]> {
    const found = await this.tags(resources.map(({ arn }) => arn));
    return resources.flatMap((resource) => {
      const tags = found.get(resource.arn);
      return tags ? [{ ...resource, tags }] : [];
    });
  }

  /** ELB has no tag filter: the key's hash in a name makes a candidate, and the tags confirm it. */
  async ownedTargetGroups(key: Key): Promise<Tagged<TargetGroup>[]> {
    const hash = keyHash(key);
    const candidates = (await this.targetGroups()).filter(
      ({ name, vpcId }) => vpcId === this.aws.vpcId && keyHashIn(name) === hash,
    );
    return (await this.tagged(candidates)).filter(({ tags }) => belongsTo(tags, this.#clusterName, key));
  }

  /** An NLB whose name berth did not generate may be any key's, since users can choose names. */
  async #ownedLoadBalancers(key: Key): Promise<Tagged<LoadBalancer>[]> {
    const { owners } = this.#memory;
    const [hash, id] = [keyHash(key), keyId(key)];
    const candidates = (await this.loadBalancers()).filter(
      ({ arn, name, type, vpcId }) =>
        vpcId === this.aws.vpcId &&
        type === 'network' &&
        (keyHashIn(name) ?? hash) === hash &&
        (owners.get(arn) ?? id) === id,
    );
    const tagged = await this.tagged(candidates);
    for (const { arn, tags } of tagged.filter(
      (each) => !keyHashIn(each.name) && Object.keys(each.tags).length > 0,
    )) {
      const owner = keyOf(tags, this.#clusterName);
      owners.set(arn, owner ? keyId(owner) : 'foreign');
    }
    return tagged.filter(({ tags }) => belongsTo(tags, this.#clusterName, key));
  }

  async owned(key: Key): Promise<Owned> {
    // Waiting for all three lists lets one call read the tags of every key in the batch.
    const [groups] = await Promise.all([this.securityGroups(), this.loadBalancers(), this.targetGroups()]);
    const [loadBalancers, targetGroups] = await Promise.all([
      this.#ownedLoadBalancers(key),
      this.ownedTargetGroups(key),
    ]);
    return {
      loadBalancers,
      targetGroups,
      securityGroups: groups.filter(({ tags }) => belongsTo(tags, this.#clusterName, key)),
    };
  }
}
