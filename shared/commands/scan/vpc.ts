// The findings in one VPC, for each cluster that its resources' tags name.
import { memoize, once, union, uniq } from 'es-toolkit';
import pMap from 'p-map';
import { emptyCache } from '../../aws/cache.ts';
import { Inventory } from '../../aws/inventory.ts';
import { CALLS_AT_ONCE } from '../../aws/region.ts';
import { asFailure, type Failure } from '../../core/failure.ts';
import { INGRESS_KINDS } from '../../model/ingress.ts';
import { fullName } from '../../model/service.ts';
import { weighAnswer } from '../../orphans/read-evidence.ts';
import { questionsAbout } from '../../orphans/read-owners.ts';
import { type Reading, type VpcReading, weighAll, withUnusedApart } from '../../orphans/read-vpc.ts';
import type { OwnerEvidence, Policy } from '../../orphans/evidence.ts';
import { afterUsers, type Finding, findingOf, unexamined } from '../../orphans/findings.ts';
import { ingressKindsFor } from '../../orphans/ingresses.ts';
import { resourceSets } from '../../orphans/resource-sets.ts';
import { balancersIn, isBerths, type ResourceSet } from '../../model/resources.ts';
import { type Answer, ask } from './ask.ts';
import type { RegionContext } from './context.ts';
import { VpcTraces } from './life.ts';

export interface ClusterScan {
  name: string;
  vpcId: string;
  /** `gone` has no sign of life, or is being deleted. `silent` may be alive, and was not heard. */
  state: 'answered' | 'silent' | 'gone';
  /** The same in words. It is also the evidence of each finding that rests on nothing else. */
  note: string;
  context?: string;
  loadBalancerClass?: string;
  findings: Finding[];
  /** What AWS would not tell. */
  failure?: Failure;
}

/** What each DNS name is published by. */
type Publishers = Map<string, string>;

interface Site {
  region: RegionContext;
  traces: VpcTraces;
  answerOf: (name: string) => Promise<Answer>;
  publishers: () => Promise<Publishers>;
}

const CLUSTERS_AT_ONCE = 8;

const says = (state: OwnerEvidence['state'], text: string): OwnerEvidence => ({
  state,
  source: 'cluster',
  text,
});

const taggedFor = (name: string, sets: ResourceSet[]): ResourceSet[] =>
  sets.filter(({ owner }) => owner.cluster.name === name);

/** That of the commands which the scan prints. */
function policyAt(now: number): Policy {
  return { actor: 'sweep', now, graceSeconds: 0, includeForeign: true, brake: 'none' };
}

async function publishersIn(
  name: string,
  { reading: { snapshot, services } }: Answer,
): Promise<[string, string][]> {
  const lists = await Promise.allSettled(INGRESS_KINDS.map(async (kind) => snapshot?.ingresses(kind)));
  const objects = [
    ...services.map((each) => ({
      ...each,
      kind: 'Service',
      hostnames: [each.hostname?.toLowerCase() ?? ''],
    })),
    ...lists.flatMap((list) => (list.status === 'fulfilled' && list.value) || []),
  ];
  return objects.flatMap((each) =>
    each.hostnames.map((hostname): [string, string] => [
      hostname,
      `${each.kind} ${fullName(each)} of the cluster ${name}`,
    ]),
  );
}

function publisherOf({ resources }: ResourceSet, publishers: Publishers): string | undefined {
  return balancersIn(resources)
    .map(({ dnsName }) => publishers.get(dnsName))
    .find(Boolean);
}

/** `orElse` speaks for a set of which neither the cluster nor EKS can tell. */
function weighSets(
  reading: Reading,
  policy: Policy,
  orElse?: (set: ResourceSet) => OwnerEvidence,
): Promise<Reading & { findings: Finding[] }> {
  const questions = questionsAbout(reading);
  const evidenceFor = async (set: ResourceSet): Promise<OwnerEvidence> => {
    // Somebody who may list Services and not Ingresses still learns about the former.
    const kinds = set.owner.exemption ? [] : ingressKindsFor(set);
    const refusal = await Promise.all(kinds.map(async (kind) => reading.snapshot?.ingresses(kind))).then(
      () => undefined,
      asFailure,
    );
    const said = refusal ? says('unknown', refusal.message) : await questions.evidenceFor(set, 'suspected');
    return said.state === 'unknown' && orElse ? orElse(set) : said;
  };
  const weighOne = async (set: ResourceSet): Promise<Finding> => {
    const owner = await evidenceFor(set);
    // No further call could show it to be a leak.
    return owner.state === 'unknown'
      ? findingOf(set, unexamined(policy, owner))
      : weighAnswer(reading, set, owner, policy);
  };
  return weighAll({ ...reading, failure: undefined }, policy, weighOne, CALLS_AT_ONCE);
}

async function scanCluster(site: Site, name: string): Promise<Omit<ClusterScan, 'name' | 'vpcId'>> {
  const { reading, inEks, context } = await site.answerOf(name);
  const { vpcId } = reading.inventory.aws;
  const policy = policyAt(site.region.ctx.clock.now());
  if (reading.snapshot) {
    const apart = withUnusedApart(reading, (all) => taggedFor(name, all));
    const { findings, failure } = await weighSets(apart, policy);
    const { loadBalancerClass } = reading.snapshot.settings;
    return {
      state: 'answered',
      note: `the cluster answers as the context ${context}`,
      context,
      loadBalancerClass,
      findings,
      failure,
    };
  }

  // A controller can be run with a name that is not its cluster's.
  const isInEks = inEks?.vpcId === vpcId;
  const publishers: Publishers = isInEks ? new Map() : await site.publishers();
  const assuming = async (state: 'silent' | 'gone', note: string): ReturnType<typeof scanCluster> => {
    const { findings, failure } = await weighSets(reading, policy, (set) => {
      const publisher = publisherOf(set, publishers);
      return publisher
        ? says('in-use', `${publisher} publishes its DNS name`)
        : says(state === 'gone' && !isInEks ? 'suspected' : 'unknown', note);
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
  const target = served.map(({ decision }) => decision.servedTarget).find(Boolean);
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
  const answerOf = memoize((name: string) => ask(region, readingOf(name), traces));
  const publishers = once(async () => {
    const everyone = region.contexts.length > 0 ? union(names, await traces.clusters()) : [];
    const published = await pMap(everyone, async (name) => publishersIn(name, await answerOf(name)), {
      concurrency: CLUSTERS_AT_ONCE,
    });
    return new Map(published.flat());
  });

  const scanOne = async (name: string): Promise<ClusterScan> => {
    const scanned = await scanCluster({ region, traces, answerOf, publishers }, name).catch(
      (error: unknown) => {
        const failure = asFailure(error);
        const evidence = unexamined(
          policyAt(region.ctx.clock.now()),
          says('unknown', 'it could not be checked'),
        );
        const findings = readingOf(name).sets.map((set) => findingOf(set, evidence));
        return { state: 'silent' as const, note: evidence.owner.text, findings, failure };
      },
    );
    return { ...scanned, name, vpcId, findings: afterUsers(scanned.findings) };
  };
  return pMap(names, scanOne, { concurrency: CLUSTERS_AT_ONCE });
}
