import { memoize, once, partition, sortBy } from 'es-toolkit';
import { askEks } from '../aws/eks.ts';
import { asFailure, type Failure } from '../core/failure.ts';
import type { CallContext } from '../core/retry.ts';
import { type AwsRuntime, connect, openInventory } from '../observe/cluster.ts';
import { type Sources, weigh, weighOwn } from '../observe/evidence.ts';
import { doubtAboutIdentity, evidenceFromEks } from '../observe/identity.ts';
import { ClusterSnapshot } from '../observe/snapshot.ts';
import { evidenceFromServices, type OwnerEvidence, type Policy } from '../ownership/evidence.ts';
import { afterUsers, type Finding, findingOf, lastRestore } from '../ownership/findings.ts';
import { markable, recordedArn } from '../ownership/marks.ts';
import { namesCluster, resourceSets } from '../ownership/resource-sets.ts';
import type { Owner, Resource, ResourceSet } from '../ownership/resources.ts';

/** One reading of the VPC and then the cluster. */
export interface Reading extends Sources {
  /** Everything in the VPC. */
  resources: Resource[];
  /** What controllers made for a cluster of this name. */
  sets: ResourceSet[];
  /** What could not be read. */
  failure?: Failure;
}

export interface Collected extends Reading {
  findings: Finding[];
  /** Why the cluster that answers may not be the named one. */
  doubt: () => Promise<string | undefined>;
}

export const isBerths = ({ owner }: ResourceSet): boolean => owner.controller === 'berth';

/** The VPC comes first: whatever it lists was made for a Service that existed before the cluster is read. */
export async function read(runtime: AwsRuntime, ctx: CallContext): Promise<Reading> {
  const inventory = openInventory(runtime, ctx);
  const resources = await inventory.resources();
  const sets = resourceSets(resources).filter((set) => namesCluster(set, runtime.settings.clusterName));
  const vpc = { inventory, resources, sets: partition(sets, isBerths).flat() };
  try {
    const cluster = await connect(runtime, ctx);
    const snapshot = cluster && new ClusterSnapshot(runtime.settings, cluster, inventory, { bulk: true });
    return { ...vpc, snapshot, services: (await snapshot?.services()) ?? [] };
  } catch (error) {
    return { ...vpc, services: [], failure: asFailure(error) };
  }
}

/** Weighs each set. Trouble with one makes it unknown, and holds up no other. */
export async function weighAll(
  reading: Reading,
  policy: Policy,
  weighOne: (set: ResourceSet) => Promise<Finding>,
): Promise<Reading & { findings: Finding[] }> {
  let { failure } = reading;
  const found = new Map<ResourceSet, Finding>();
  const staying = new Set<string>();
  for (const set of sortBy(reading.sets, [({ users }) => Math.sign(users.length)])) {
    const assume = (state: 'in-use' | 'unknown', text: string): Finding =>
      findingOf(set, {
        ...policy,
        owner: { state, source: 'cluster', text },
        isProtected: false,
        targets: [],
      });
    // What a load balancer in use relies on is settled without a single call.
    const finding = set.users.some(({ id }) => staying.has(id))
      ? assume('in-use', 'a load balancer that stays needs it')
      : await weighOne(set).catch((error: unknown) => {
          failure ??= asFailure(error);
          return { ...assume('unknown', 'it could not be checked'), unchecked: true as const };
        });
    const { action, verdict } = finding.decision;
    if (action === 'keep' && (verdict === 'in-use' || verdict === 'kept')) {
      for (const { id } of set.resources) staying.add(id);
    }
    found.set(set, finding);
  }
  return { ...reading, failure, findings: [...found.values()] };
}

/** Decides again, under another policy. It makes no call. */
export function redecide(findings: Finding[], change: Partial<Policy>): Finding[] {
  return afterUsers(findings.map((each) => findingOf(each, { ...each.evidence, ...change })));
}

/** Reads and decides, and writes nothing. `witnessed` is the cluster's ARN, if EKS has said that it deletes it. */
export async function collect(
  runtime: AwsRuntime,
  ctx: CallContext,
  brake: Policy['brake'] = 'none',
  witnessed?: string,
): Promise<Collected> {
  const { clusterName: name, vpcId, loadBalancerClass, graceSeconds, includeForeign } = runtime.settings;
  const reading = await read(runtime, ctx);
  const { inventory, snapshot, services, sets } = reading;
  const policy: Policy = { actor: 'sweep', now: ctx.clock.now(), graceSeconds, includeForeign, brake };

  const described = once(async () =>
    (snapshot ? snapshot.cluster.arn : reading.failure) ? askEks(inventory.aws, name) : undefined,
  );
  const doubt = once(async () => snapshot && doubtAboutIdentity(snapshot, await described()));
  const askEksOnce = memoize(
    (cluster: Owner['cluster']) => evidenceFromEks(cluster, snapshot?.cluster, inventory.aws),
    { getCacheKey: ({ uid, arn }) => `${uid} ${arn}` },
  );

  /** Other controllers' tags hold only a name, so it takes proof that the cluster which answers, or is gone, has it. */
  const foreignEvidence = async (set: ResourceSet): Promise<OwnerEvidence> => {
    const unknown = (text: string): OwnerEvidence => ({ state: 'unknown', source: 'cluster', text });
    const inEks = await described();
    if (inEks?.status === 'DELETING' && inEks.vpcId === vpcId) {
      return { state: 'going', source: 'eks', text: `EKS is deleting ${inEks.arn}`, arn: inEks.arn };
    }
    if (snapshot) {
      const said = evidenceFromServices(set, services, loadBalancerClass);
      const unproven = said.state !== 'in-use' && !set.owner.exemption && (await doubt());
      return unproven ? unknown(unproven) : said;
    }
    const arn =
      witnessed ?? (markable(set).length > 0 ? recordedArn(set) : sets.map(recordedArn).find(Boolean));
    if (arn) return askEksOnce({ name, arn });
    const silence = reading.failure
      ? 'the cluster does not answer'
      : `EKS has no cluster ${name}, but no sweep saw it being deleted, and the name alone proves nothing`;
    return unknown(`${silence}; if it is gone, run berth teardown`);
  };

  const weighed = await weighAll(reading, policy, async (set) => {
    if (isBerths(set)) return weighOwn(reading, set, policy, askEksOnce);
    const owner = await foreignEvidence(set);
    return weigh(inventory, set, owner, policy, owner.source === 'cluster' ? snapshot : undefined);
  });
  return {
    ...weighed,
    doubt,
    findings: redecide(weighed.findings, { restoredAt: lastRestore(weighed.findings) }),
  };
}
