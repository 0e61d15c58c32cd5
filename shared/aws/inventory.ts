import { clamp, difference, groupBy, memoize, once, uniq } from 'es-toolkit';
import pMap from 'p-map';
import {
  type Attributes,
  type Instance,
  type LoadBalancer,
  type Route,
  type ServiceResources,
  type Subnet,
  type Tagged,
  type TargetGroup,
  zonesOf,
} from '../model/aws.ts';
import { generatedPrefix } from '../model/cluster-tags.ts';
import { fullName, type ServiceName } from '../model/kubernetes.ts';
import { type ClusterIdentity, ownerHash, ownerHashIn, type ServiceOwner } from '../model/names.ts';
import { belongsTo, findBackendGroup, ownerId, serviceOwnerOf } from '../model/owner-tags.ts';
import { asResources, type Resource } from '../model/resources.ts';
import type { Tags } from '../model/tags.ts';
import { readAttributes } from './attributes.ts';
import type { AwsCache } from './cache.ts';
import type { Aws } from './call.ts';
import { listClassic } from './classic.ts';
import { listListeners } from './listeners.ts';
import { listLoadBalancers, readQuotas } from './load-balancers.ts';
import { batched, cached, type Lookup, remembered } from './lookups.ts';
import {
  describeAddresses,
  describeInstances,
  describePrefixes,
  describeSubnets,
  listPeers,
  listRoutes,
  listSubnets,
} from './network.ts';
import type { ElbListing } from './region.ts';
import { listSecurityGroups } from './security-groups.ts';
import { readTags, TAGS_BATCH } from './tags.ts';
import { listTargetGroups, listTargets } from './target-groups.ts';

/**
 * One invocation's reading of AWS. Each thing is read at most once, when first needed, and shared by all
 * the reconciles of a batch. That is safe because the batch holds their message groups: nobody else writes
 * to their resources.
 */
export class Inventory {
  readonly aws: Aws;
  readonly #cache: AwsCache;
  readonly #listed: ElbListing | undefined;
  readonly clusterName: string;
  readonly instances: Lookup<Instance>;
  /** The security groups of each pod address that an interface lists. */
  readonly addressGroups: Lookup<string[]>;
  /** The same for an address from a delegated prefix, if its instance cannot be read. */
  readonly prefixGroups: Lookup<string[]>;
  readonly routes: () => Promise<Route[]>;
  readonly peers: () => Promise<string[]>;
  readonly quotas: () => Promise<Map<string, number>>;

  /** `listed` is for a caller that has read ELB already, for all the region's VPCs. */
  constructor(aws: Aws, clusterName: string, cache: AwsCache, listed?: ElbListing) {
    this.#listed = listed;
    this.aws = aws;
    this.clusterName = clusterName;
    this.#cache = cache;
    const isRunning = ({ state }: Instance): boolean => state === 'running';
    this.instances = batched(cached(cache.instances, (ids) => describeInstances(aws, ids), isRunning));
    this.addressGroups = batched(cached(cache.addresses, (addresses) => describeAddresses(aws, addresses)));
    this.routes = remembered(cache.routes, aws.vpcId, () => listRoutes(aws));
    this.peers = remembered(cache.peers, aws.vpcId, () => listPeers(aws));
    this.quotas = remembered(cache.quotas, aws.vpcId, () => readQuotas(aws));
    this.prefixGroups = batched(
      cached(cache.addresses, async (addresses) =>
        describePrefixes(aws, addresses, await this.subnets(() => true)),
      ),
    );
  }

  /** Of the VPC. */
  readonly securityGroups = once(() => listSecurityGroups(this.aws));
  /** Of the whole region. */
  readonly loadBalancers = once(async () => {
    const all = this.#listed?.loadBalancers ?? (await listLoadBalancers(this.aws));
    for (const each of all) this.#cache.zones.set(each.arn, zonesOf(each));
    return all;
  });
  /** Of the whole region. */
  readonly targetGroups = once(async () => this.#listed?.targetGroups ?? listTargetGroups(this.aws));
  readonly tags: Lookup<Tags> = batched(async (arns) => {
    const known = this.#cache.knownTags ?? new Map<string, Tags>();
    return (
      this.#listed?.tags ??
      new Map([
        ...known,
        ...(await readTags(
          this.aws,
          arns.filter((arn) => !known.has(arn)),
        )),
      ])
    );
  });
  readonly targets = memoize((arn: string) => listTargets(this.aws, arn));

  readonly groupAttributes: (arn: string) => Promise<Attributes> = memoize((arn: string) =>
    readAttributes(this.aws, 'target-group', arn),
  );
  readonly listeners = memoize((arn: string) => listListeners(this.aws, arn));

  readonly freshSubnets = once(async () => {
    const subnets = await listSubnets(this.aws);
    this.#cache.subnets.set(this.aws.vpcId, subnets);
    return subnets;
  });

  /** Of another VPC. */
  readonly securityGroupsOf = memoize((vpcId: string) => listSecurityGroups({ ...this.aws, vpcId }));
  /** Of another VPC. */
  readonly subnetsOf = memoize((vpcId: string) => describeSubnets({ ...this.aws, vpcId }));

  /** The cached subnets if `suffices` accepts them, and otherwise a fresh list. */
  async subnets(suffices: (subnets: Subnet[]) => boolean): Promise<Subnet[]> {
    const remembered = this.#cache.subnets.get(this.aws.vpcId);
    return remembered && suffices(remembered) ? remembered : this.freshSubnets();
  }

  /** Caches "no backend group" for one second, because a cluster's first Services often come together. */
  async lacksBackendGroup(cluster: ClusterIdentity): Promise<boolean> {
    const { withoutBackendGroup } = this.#cache;
    if (withoutBackendGroup.has(cluster.uid)) return true;
    if (findBackendGroup(await this.securityGroups(), cluster)) return false;
    withoutBackendGroup.set(cluster.uid, cluster);
    return true;
  }

  /** As the last listing had them. */
  async recentZones(loadBalancerArn: string): Promise<string[] | undefined> {
    if (!this.#cache.zones.has(loadBalancerArn)) await this.loadBalancers();
    return this.#cache.zones.get(loadBalancerArn);
  }

  forgetTargets(): void {
    this.targets.cache.clear();
  }

  /** Drops the cached owner of an NLB that is changing hands. */
  forgetOwner(arn: string): void {
    this.#cache.owners.delete(arn);
  }

  /** What lies in this VPC, of a listing of the whole region. */
  inVpc<T extends { vpcId: string }>(all: T[]): T[] {
    return all.filter(({ vpcId }) => vpcId === this.aws.vpcId);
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
    const [loadBalancers, targetGroups, securityGroups, classic] = await Promise.all([
      this.loadBalancers().then((all) => this.inVpc(all)),
      this.targetGroups().then((all) => this.inVpc(all)),
      this.securityGroups(),
      this.#listed ? this.inVpc(this.#listed.classic) : listClassic(this.aws),
    ]);
    const tags = await this.tags([...loadBalancers, ...targetGroups].map(({ arn }) => arn));
    // What has no tags yet is nobody's, but it still uses its target groups and security groups.
    const withTags = <T extends { arn: string }>(all: T[]): Tagged<T>[] =>
      all.map((each) => ({ ...each, tags: tags.get(each.arn) ?? {} }));
    const tagged = { loadBalancers: withTags(loadBalancers), targetGroups: withTags(targetGroups) };
    return [...asResources({ ...tagged, securityGroups }), ...classic];
  }

  /** By the owner's hash in the name, or else by the name's prefix. */
  readonly #targetGroupsByHash = once(async () =>
    groupBy(
      this.inVpc(await this.targetGroups()),
      ({ name }) => ownerHashIn(name) ?? name.replace(/[^-]*$/, ''),
    ),
  );
  readonly #loadBalancersByHash = once(async () =>
    groupBy(this.inVpc(await this.loadBalancers()), ({ name }) => ownerHashIn(name) ?? ''),
  );
  readonly #securityGroupsByOwner = once(async () =>
    groupBy(await this.securityGroups(), ({ tags }) => {
      const owner = serviceOwnerOf(tags, this.clusterName);
      return owner ? ownerId(owner) : '';
    }),
  );

  /** ELB has no tag filter. So find candidates by the names that berth or a peer would give, and confirm by tags. */
  async ownedTargetGroups(owner: ServiceOwner): Promise<Tagged<TargetGroup>[]> {
    const byHash = await this.#targetGroupsByHash();
    const keys = [ownerHash(owner), generatedPrefix(fullName(owner))];
    const candidates = await this.tagged(keys.flatMap((key) => byHash[key] ?? []));
    const found = candidates.filter(({ tags }) => belongsTo(tags, this.clusterName, owner));
    this.#cache.targetGroups.set(ownerHash(owner), found);
    return found;
  }

  /** The target groups that an earlier invocation found, if they are still cached. */
  async recentTargetGroups(owner: ServiceOwner): Promise<Tagged<TargetGroup>[]> {
    const cached = this.#cache.targetGroups.get(ownerHash(owner));
    return cached ?? (await Promise.all([this.ownedTargetGroups(owner), this.#cacheOthers()]))[0];
  }

  /** When one Service's targets change, others' often follow. So each miss reads ahead, and further than the last. */
  readonly #cacheOthers = once(async () => {
    const { targetGroups } = this.#cache;
    let room = clamp(3 * targetGroups.size, TAGS_BATCH / 2, 2 * TAGS_BATCH - 5);
    const some = Object.entries(await this.#targetGroupsByHash()).filter(
      ([hash, groups]) =>
        ownerHashIn(groups[0]?.name ?? '') && !targetGroups.has(hash) && (room -= groups.length) >= 0,
    );
    await pMap(some, async ([hash, groups]) => {
      const tagged = await this.tagged(groups);
      const owner = serviceOwnerOf(tagged[0]?.tags ?? {}, this.clusterName);
      if (owner && ownerHash(owner) === hash) await this.ownedTargetGroups(owner);
    });
  });

  readonly #loadBalancersByAddress = once(async () => {
    const all = this.inVpc(await this.loadBalancers());
    return new Map(
      all.flatMap((each) => [
        [each.arn, each],
        [each.dnsName, each],
      ]),
    );
  });

  /** Reads the tags of those NLBs whose owner, as far as the cache knows, may pass `isWanted`. */
  async #taggedUnlessKnown(
    all: LoadBalancer[],
    isWanted: (ownerId: string) => boolean,
  ): Promise<Tagged<LoadBalancer>[]> {
    const { owners } = this.#cache;
    const tagged = await this.tagged(
      all.filter(
        ({ arn, type }) => type === 'network' && (!owners.has(arn) || isWanted(owners.get(arn) ?? '')),
      ),
    );
    for (const { arn, tags } of tagged.filter((each) => Object.keys(each.tags).length > 0)) {
      const actual = serviceOwnerOf(tags, this.clusterName);
      owners.set(arn, actual ? ownerId(actual) : 'foreign');
    }
    return tagged;
  }

  /**
   * An NLB whose name berth did not generate may be any Service's, since users can choose names. One that has moved
   * has its first owner's name, and is found through the owner's target groups, or through `known`.
   */
  async #ownedLoadBalancers(
    owner: ServiceOwner,
    known: (string | undefined)[],
  ): Promise<Tagged<LoadBalancer>[]> {
    const [byHash, byAddress, groups] = await Promise.all([
      this.#loadBalancersByHash(),
      this.#loadBalancersByAddress(),
      this.#targetGroupsByHash(),
    ]);
    const addresses = [
      ...known,
      ...(groups[ownerHash(owner)] ?? []).flatMap((each) => each.loadBalancerArns),
    ];
    const likely = [
      ...(byHash[ownerHash(owner)] ?? []),
      ...addresses.flatMap((each) => byAddress.get(each ?? '') ?? []),
    ];
    const tagged = await Promise.all([
      this.tagged(uniq(likely).filter(({ type }) => type === 'network')),
      this.#taggedUnlessKnown(difference(byHash[''] ?? [], likely), (id) => id === ownerId(owner)),
    ]);
    return tagged.flat().filter(({ tags }) => belongsTo(tags, this.clusterName, owner));
  }

  /** The NLBs that other clusters of this name have for a Service of this name. They lack this cluster's backend group. */
  async namesakesElsewhere(service: ServiceName, cluster: ClusterIdentity): Promise<Tagged<LoadBalancer>[]> {
    const { id = '' } = findBackendGroup(await this.securityGroups(), cluster) ?? {};
    const others = this.inVpc(await this.loadBalancers()).filter(
      ({ securityGroups }) => !securityGroups.includes(id),
    );
    return (await this.#taggedUnlessKnown(others, (each) => each.endsWith(`/${fullName(service)}`))).filter(
      ({ tags }) => {
        const owner = serviceOwnerOf(tags, this.clusterName);
        return owner && owner.clusterUid !== cluster.uid && fullName(owner) === fullName(service);
      },
    );
  }

  /** `known` are the ARNs or DNS names of NLBs that may be the owner's. */
  async owned(owner: ServiceOwner, known: (string | undefined)[] = []): Promise<ServiceResources> {
    // Waiting for all three lists lets one call read the tags of every Service in the batch.
    const [byOwner] = await Promise.all([
      this.#securityGroupsByOwner(),
      this.#loadBalancersByHash(),
      this.#targetGroupsByHash(),
    ]);
    const [loadBalancers, targetGroups] = await Promise.all([
      this.#ownedLoadBalancers(owner, known),
      this.ownedTargetGroups(owner),
    ]);
    return { loadBalancers, targetGroups, securityGroups: byOwner[ownerId(owner)] ?? [] };
  }
}
