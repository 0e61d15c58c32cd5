// The findings in one VPC, for each cluster that its resources' tags name.
import { memoize, once, union, uniq } from 'es-toolkit';
import pMap from 'p-map';
import { emptyCache } from '../../aws/cache.ts';
import { Inventory } from '../../aws/inventory.ts';
import { CALLS_AT_ONCE } from '../../aws/region.ts';
import { asFailure, type Failure } from '../../core/failure.ts';
import { INGRESS_KINDS } from '../../model/ingress.ts';
import { fullName } from '../../model/kubernetes.ts';
import { balancersIn, isBerths, type ResourceSet } from '../../model/resources.ts';
import { clusterSays, type OwnerEvidence, type Policy } from '../../orphans/evidence.ts';
import { type Finding, findingOf, keepWhatOthersNeed, unexamined } from '../../orphans/findings.ts';
import { ingressKindsFor } from '../../orphans/ingresses.ts';
import { judgeSet } from '../../orphans/read-evidence.ts';
import { ownerLookupFor } from '../../orphans/read-owners.ts';
import { readHealthyBoundTargets } from '../../orphans/read-traffic.ts';
import {
  judgeAll,
  type Judged,
  type Reading,
  splitOffUnused,
  type VpcReading,
} from '../../orphans/read-vpc.ts';
import { resourceSets } from '../../orphans/resource-sets.ts';
import { type Answer, askCluster } from './ask.ts';
import type { RegionContext } from './context.ts';
import { VpcTraces } from './life.ts';

export interface ClusterScan {
  name: string;
  vpcId: string;
  /** `gone` has no sign of life, or is being deleted. `silent` may be alive, but could not be asked. */
  state: 'answered' | 'silent' | 'gone';
  /** The state in words. A finding with no evidence of its own has this text as its evidence. */
  note: string;
  context?: string;
  loadBalancerClass?: string;
  findings: Finding[];
  /** The read that failed, if one did. */
  failure?: Failure;
}

/** By DNS name, the object that publishes it. */
type Publishers = Map<string, string>;

interface Site {
  region: RegionContext;
  traces: VpcTraces;
  answerOf: (name: string) => Promise<Answer>;
  publishers: () => Promise<Publishers>;
}

const CLUSTERS_AT_ONCE = 8;

const taggedFor = (name: string, sets: ResourceSet[]): ResourceSet[] =>
  sets.filter(({ owner }) => owner.cluster.name === name);

/** The policy of the commands that the scan prints. */
function policyAt(now: number): Policy {
  return { actor: 'sweep', now, graceSeconds: 0, includeForeign: true, brake: 'none' };
}

async function publishersIn(name: string, { snapshot, services }: Reading): Promise<[string, string][]> {
  const lists = await Promise.allSettled(INGRESS_KINDS.map(async (kind) => snapshot?.ingresses(kind)));
  const objects = [
    ...services.map((each) => ({
      ...each,
      kind: 'Service',
      hostnames: [each.hostname?.toLowerCase() ?? ''],
    })),
    ...lists.flatMap((list) => (list.status === 'fulfilled' && list.value) || []),
  ];
  return objects.flatMap((each) => {
    const publisher = `${each.kind} ${fullName(each)} of the cluster ${name}`;
    return each.hostnames.map((hostname): [string, string] => [hostname, publisher]);
  });
}

function publisherOf({ resources }: ResourceSet, publishers: Publishers): string | undefined {
  return balancersIn(resources).flatMap(({ dnsName }) => publishers.get(dnsName) ?? [])[0];
}

/** `orElse` gives the evidence for a set about which neither the cluster nor EKS can tell. */
function judgeSets(
  reading: Reading,
  policy: Policy,
  orElse?: (set: ResourceSet) => OwnerEvidence,
): Promise<Judged> {
  const owners = ownerLookupFor(reading);
  const judgeOne = async (set: ResourceSet): Promise<Finding> => {
    // Somebody who may list Services and not Ingresses still learns about Services.
    const kinds = set.owner.exemption ? [] : ingressKindsFor(set);
    const said = await Promise.all(kinds.map(async (kind) => reading.snapshot?.ingresses(kind))).then(
      () => owners.evidenceFor(set, 'suspected'),
      (error: unknown) => clusterSays('unknown', asFailure(error).message),
    );
    const owner = said.state === 'unknown' && orElse ? orElse(set) : said;
    // No further call could show the set to be a leak.
    if (owner.state === 'unknown') return findingOf(set, unexamined(policy, owner));
    return judgeSet(reading, set, owner, policy);
  };
  return judgeAll({ ...reading, failure: undefined }, policy, judgeOne, CALLS_AT_ONCE);
}

async function scanCluster(site: Site, name: string): Promise<Omit<ClusterScan, 'name' | 'vpcId'>> {
  const { reading, inEks, context } = await site.answerOf(name);
  const { vpcId } = reading.inventory.aws;
  const policy = policyAt(site.region.ctx.clock.now());
  if (reading.snapshot) {
    const apart = splitOffUnused(reading, (all) => taggedFor(name, all));
    const { findings, failure } = await judgeSets(apart, policy);
    const { loadBalancerClass } = reading.snapshot.settings;
    const note = `the cluster answers as the context ${context}`;
    return { state: 'answered', note, context, loadBalancerClass, findings, failure };
  }

  // A controller may tag with a name that is not its cluster's, so see whether another cluster publishes the address.
  const isInEks = inEks?.vpcId === vpcId;
  const publishers: Publishers = isInEks ? new Map() : await site.publishers();
  const assuming = async (state: 'silent' | 'gone', note: string): ReturnType<typeof scanCluster> => {
    const { findings, failure } = await judgeSets(reading, policy, (set) => {
      const publisher = publisherOf(set, publishers);
      return publisher
        ? clusterSays('in-use', `${publisher} publishes its DNS name`)
        : clusterSays(state === 'gone' && !isInEks ? 'suspected' : 'unknown', note);
    });
    return { state, note, findings, failure };
  };
  const silent = (sign: string): ReturnType<typeof scanCluster> =>
    assuming('silent', `${sign}, but ${reading.failure?.message}`);

  if (isInEks) {
    return inEks.status === 'DELETING'
      ? assuming('gone', `EKS is deleting ${inEks.arn}`)
      : silent(`EKS reports the cluster as ${inEks.status}`);
  }
  const publisher = reading.sets.map((set) => publisherOf(set, publishers)).find(Boolean);
  const sign = publisher
    ? `${publisher} uses a load balancer with this tag`
    : await site.traces.signOfLife(name, reading.sets);
  if (sign) return silent(`the cluster may be running (${sign})`);

  const where = site.region.vpcOwners.has(vpcId)
    ? `${inEks ? `EKS has the name in ${inEks.vpcId}` : 'EKS does not have it'}, and it has no instance or Auto Scaling group here`
    : 'its VPC no longer exists';
  const gone = await assuming('gone', `the cluster shows no sign of life: ${where}`);
  const served = gone.findings.filter((each) => isBerths(each) && each.evidence.owner.state === 'suspected');
  const target =
    served.map(({ decision }) => decision.servedTarget).find(Boolean) ??
    (await readHealthyBoundTargets(reading.inventory, reading.resources))[0];
  return target ? silent(`the cluster may be running (its target ${target} is healthy)`) : gone;
}

export async function scanVpc(region: RegionContext, vpcId: string): Promise<ClusterScan[]> {
  const cache = emptyCache(region.ctx.clock);
  const inventoryFor = (name: string): Inventory =>
    new Inventory({ ...region.aws, vpcId }, name, cache, region.elb);
  const resources = await inventoryFor('').resources();
  const sets = resourceSets(resources);
  const names = uniq(sets.map(({ owner }) => owner.cluster.name));
  const readingOf = (name: string): VpcReading => ({
    inventory: inventoryFor(name),
    resources,
    sets: taggedFor(name, sets),
  });

  const traces = new VpcTraces(region, vpcId);
  const answerOf = memoize((name: string) => askCluster(region, readingOf(name), traces));
  const publishers = once(async () => {
    const everyone = region.contexts.length > 0 ? union(names, await traces.clusters()) : [];
    const ask = async (name: string): Promise<[string, string][]> =>
      publishersIn(name, (await answerOf(name)).reading);
    return new Map((await pMap(everyone, ask, { concurrency: CLUSTERS_AT_ONCE })).flat());
  });

  const scanOne = async (name: string): Promise<ClusterScan> => {
    const site = { region, traces, answerOf, publishers };
    const scanned = await scanCluster(site, name).catch((error: unknown) => {
      const note = 'it could not be checked';
      const evidence = unexamined(policyAt(region.ctx.clock.now()), clusterSays('unknown', note));
      const findings = readingOf(name).sets.map((set) => findingOf(set, evidence));
      return { state: 'silent' as const, note, findings, failure: asFailure(error) };
    });
    return { ...scanned, name, vpcId, findings: keepWhatOthersNeed(scanned.findings) };
  };
  return pMap(names, scanOne, { concurrency: CLUSTERS_AT_ONCE });
}
