// From one reading of a VPC and a cluster to a finding for each set. The sweeps, teardown and the scan share this.
import { compact, partition } from 'es-toolkit';
import pMap from 'p-map';
import { connect, type Runtime } from '../cluster/connect.ts';
import { ClusterSnapshot } from '../cluster/snapshot.ts';
import { SECOND } from '../core/clock.ts';
import { asFailure, type Failure } from '../core/failure.ts';
import type { CallContext } from '../core/retry.ts';
import { fullName } from '../model/kubernetes.ts';
import { isBerths, type Resource, type ResourceSet, serviceOf } from '../model/resources.ts';
import { clusterSays, type Policy } from './evidence.ts';
import { type Finding, findingOf, keepWhatOthersNeed, unexamined } from './findings.ts';
import type { Sources } from './read-evidence.ts';
import { resourceSets } from './resource-sets.ts';
import { unusedBy } from './unused.ts';

/** One reading of the VPC and then the cluster. */
export interface Reading extends Sources {
  /** Everything in the VPC. */
  resources: Resource[];
  /** What controllers made for a cluster of this name. */
  sets: ResourceSet[];
  /** What could not be read. */
  failure?: Failure;
}

export type Judged = Reading & { findings: Finding[] };
export type VpcReading = Pick<Reading, 'inventory' | 'resources' | 'sets'>;

export async function readCluster(runtime: Runtime, ctx: CallContext, vpc: VpcReading): Promise<Reading> {
  try {
    const cluster = await connect(runtime, ctx);
    // Stryker disable next-line ObjectLiteral,BooleanLiteral: `bulk` only saves requests in the drift check
    const snapshot = cluster && new ClusterSnapshot(runtime.settings, cluster, vpc.inventory, { bulk: true });
    return { ...vpc, snapshot, services: (await snapshot?.services()) ?? [] };
  } catch (error) {
    return { ...vpc, services: [], failure: asFailure(error) };
  }
}

/** Requests to a deleted cluster's address often hang. */
const ANSWER_WITHIN_MS = 15 * SECOND;

/** If the cluster does not answer in time, returns a runtime whose connector fails at once. */
export async function failFastIfSilent<R extends Runtime>(runtime: R, ctx: CallContext): Promise<R> {
  const over = new AbortController();
  const signal = AbortSignal.any(compact([over.signal, ctx.signal]));
  void ctx.clock.sleep(ANSWER_WITHIN_MS, signal).then(() => over.abort());
  try {
    await connect(runtime, { ...ctx, signal });
    return runtime;
  } catch (error) {
    return { ...runtime, connector: () => Promise.reject(error) };
  } finally {
    over.abort();
  }
}

/** Moves the resources that a Service no longer uses into a separate set. `choose` picks the cluster's sets from the VPC's. */
export function splitOffUnused(reading: Reading, choose: (all: ResourceSet[]) => ResourceSet[]): Reading {
  const { resources, services, sets } = reading;
  const byName = new Map(services.map((each) => [fullName(each), each]));
  const unused = sets.flatMap((set) => {
    const service = !isBerths(set) && byName.get(serviceOf(set.owner) ?? '');
    return service ? unusedBy(service, set, services).map(({ id }) => id) : [];
  });
  // Stryker disable next-line ConditionalExpression,EqualityOperator: with nothing unused, the same sets come out
  return unused.length > 0 ? { ...reading, sets: choose(resourceSets(resources, new Set(unused))) } : reading;
}

/** Judges each set. A failed read makes that set `unknown`, and does not hold up the others. */
export async function judgeAll(
  reading: Reading,
  policy: Policy,
  judgeOne: (set: ResourceSet) => Promise<Finding>,
  concurrency = 1,
): Promise<Judged> {
  const failures = compact([reading.failure]);
  const staying = new Set<string>();
  const judgeSafely = async (set: ResourceSet): Promise<Finding> => {
    const assume = (state: 'in-use' | 'unknown', text: string): Finding =>
      findingOf(set, unexamined(policy, clusterSays(state, text)));
    // Skip the reads if a load balancer that stays uses the set.
    const finding = set.users.some(({ id }) => staying.has(id))
      ? assume('in-use', 'a load balancer that stays needs it')
      : await judgeOne(set).catch((error: unknown) => {
          failures.push(asFailure(error));
          return { ...assume('unknown', 'it could not be checked'), unchecked: true as const };
        });
    const { verdict } = finding.decision;
    if (verdict === 'in-use' || verdict === 'kept') {
      for (const { id } of set.resources) staying.add(id);
    }
    return finding;
  };
  const findings: Finding[] = [];
  for (const sets of partition(reading.sets, ({ users }) => users.length === 0)) {
    findings.push(...(await pMap(sets, judgeSafely, { concurrency })));
  }
  return { ...reading, failure: failures[0], findings };
}

/** Decides again, under another policy, without reading anything. */
export function redecide(findings: Finding[], change: Partial<Policy>): Finding[] {
  return keepWhatOthersNeed(findings.map((each) => findingOf(each, { ...each.evidence, ...change })));
}
