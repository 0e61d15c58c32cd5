import DataLoader from 'dataloader';
import { chunk, once } from 'es-toolkit';
import type { LRUCache } from 'lru-cache';
import type {
  Instance,
  LoadBalancer,
  RegisteredTarget,
  SecurityGroup,
  ServiceResources,
  Subnet,
  Tagged,
  TargetGroup,
} from '../model/aws.ts';
import { ownerHash, ownerHashIn, type ServiceOwner } from '../model/names.ts';
import { belongsTo, ownerId, serviceOwnerOf } from '../model/owner-tags.ts';
import type { Tags } from '../model/tags.ts';
import { asResources, type Resource } from '../ownership/resources.ts';
import type { AwsCache } from './cache.ts';
import type { Aws } from './call.ts';
import { listClassic } from './classic.ts';
import { listLoadBalancers } from './load-balancers.ts';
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
  for (const batch of chunk(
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
  readonly #cache: AwsCache;
  readonly clusterName: string;
  readonly #targets = new Map<string, Promise<RegisteredTarget[]>>();

  constructor(aws: Aws, clusterName: string, cache: AwsCache) {
    this.aws = aws;
    this.clusterName = clusterName;
    this.#cache = cache;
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
      this.#cache.instances,
      ids,
      (some) => describeInstances(this.aws, some),
      ({ state }) => state === 'running',
    ),
  );

  /** The security groups of each pod address that an interface lists. */
  readonly addressGroups: (addresses: string[]) => Promise<Map<string, string[]>> = gathering((addresses) =>
    recalling(this.#cache.addresses, addresses, (some) => describeAddresses(this.aws, some)),
  );

  readonly freshSubnets: () => Promise<Subnet[]> = once(async () => {
    const subnets = await listSubnets(this.aws);
    this.#cache.subnets.set(this.aws.vpcId, subnets);
    return subnets;
  });

  /** As remembered, if that `suffices`. */
  async subnets(suffices: (subnets: Subnet[]) => boolean): Promise<Subnet[]> {
    const remembered = this.#cache.subnets.get(this.aws.vpcId);
    return remembered && suffices(remembered) ? remembered : this.freshSubnets();
  }

  targets(arn: string): Promise<RegisteredTarget[]> {
    const targets = this.#targets.get(arn) ?? listTargets(this.aws, arn);
    this.#targets.set(arn, targets);
    return targets;
  }

  forgetTargets(): void {
    this.#targets.clear();
  }

  /** Adds the tags, and leaves out what turns out to be gone. */
  async tagged<T extends { arn: string }>(resources: T[]): Promise<Tagged<T>[]> {
    const found = await this.tags(resources.map(({ arn }) => arn));
    return resources.flatMap((resource) => {
      const tags = found.get(resource.arn);
      return tags ? [{ ...resource, tags }] : [];
    });
  }

  /** Everything in the VPC that a controller could have made, from the listings and their tags. */
  async resources(): Promise<Resource[]> {
    const here = <T extends { vpcId: string }>(all: T[]): T[] =>
      all.filter(({ vpcId }) => vpcId === this.aws.vpcId);
    const [balancers, groups, securityGroups, classic] = await Promise.all([
      this.loadBalancers().then(here),
      this.targetGroups().then(here),
      this.securityGroups(),
      listClassic(this.aws),
    ]);
    const tags = await this.tags([...balancers, ...groups].map(({ arn }) => arn));
    // What has no tags yet is nobody's, but it still uses its groups.
    const withTags = <T extends { arn: string }>(each: T): Tagged<T> => ({
      ...each,
      tags: tags.get(each.arn) ?? {},
    });
    return [
      ...asResources({
        loadBalancers: balancers.map(withTags),
        targetGroups: groups.map(withTags),
        securityGroups,
      }),
      ...classic,
    ];
  }

  /** ELB has no tag filter: the key's hash in a name makes a candidate, and the tags confirm it. */
  async ownedTargetGroups(owner: ServiceOwner): Promise<Tagged<TargetGroup>[]> {
    const hash = ownerHash(owner);
    const candidates = (await this.targetGroups()).filter(
      ({ name, vpcId }) => vpcId === this.aws.vpcId && ownerHashIn(name) === hash,
    );
    return (await this.tagged(candidates)).filter(({ tags }) => belongsTo(tags, this.clusterName, owner));
  }

  /** An NLB whose name berth did not generate may be any key's, since users can choose names. */
  async #ownedLoadBalancers(owner: ServiceOwner): Promise<Tagged<LoadBalancer>[]> {
    const { owners } = this.#cache;
    const [hash, id] = [ownerHash(owner), ownerId(owner)];
    const candidates = (await this.loadBalancers()).filter(
      ({ arn, name, type, vpcId }) =>
        vpcId === this.aws.vpcId &&
        type === 'network' &&
        (ownerHashIn(name) ?? hash) === hash &&
        (owners.get(arn) ?? id) === id,
    );
    const tagged = await this.tagged(candidates);
    for (const { arn, tags } of tagged.filter(
      (each) => !ownerHashIn(each.name) && Object.keys(each.tags).length > 0,
    )) {
      const owner = serviceOwnerOf(tags, this.clusterName);
      owners.set(arn, owner ? ownerId(owner) : 'foreign');
    }
    return tagged.filter(({ tags }) => belongsTo(tags, this.clusterName, owner));
  }

  async owned(owner: ServiceOwner): Promise<ServiceResources> {
    // Waiting for all three lists lets one call read the tags of every key in the batch.
    const [groups] = await Promise.all([this.securityGroups(), this.loadBalancers(), this.targetGroups()]);
    const [loadBalancers, targetGroups] = await Promise.all([
      this.#ownedLoadBalancers(owner),
      this.ownedTargetGroups(owner),
    ]);
    return {
      loadBalancers,
      targetGroups,
      securityGroups: groups.filter(({ tags }) => belongsTo(tags, this.clusterName, owner)),
    };
  }
}
