import { partition } from 'es-toolkit';
import { emptyCache } from '../aws/cache.ts';
import { type AwsRuntime, openInventory } from '../cluster/connect.ts';
import type { CallContext } from '../core/retry.ts';
import type { Settings } from '../core/settings.ts';
import { isBerths, type ResourceSet } from '../model/resources.ts';
import type { Tags } from '../model/tags.ts';
import { clusterSays, type Policy } from './evidence.ts';
import { lastRestore } from './findings.ts';
import { exemptIfIngress } from './ingresses.ts';
import { judgeSet } from './read-evidence.ts';
import { type OwnerLookup, ownerLookupFor } from './read-owners.ts';
import { judgeAll, type Judged, readCluster, type Reading, redecide, splitOffUnused } from './read-vpc.ts';
import { namesCluster, resourceSets } from './resource-sets.ts';
import { selectedIn, selectorOfResource, unselectedUser } from './selection.ts';

export type Collected = Judged & Pick<OwnerLookup, 'doubt'>;

/** What the operator has named on the command line. */
export interface Selection {
  /** The values of `--only`: names of objects and ids of resources. Everything else is left out. */
  only?: string[];
  /** Whether to delete resources that the named objects no longer use. */
  includeUnused?: boolean;
}

export interface CollectOptions extends Selection {
  brake?: Policy['brake'];
  /** The cluster's ARN, if EKS has announced the cluster's deletion. */
  deletedArn?: string;
  /** The tags that need not be read again, by ARN. */
  knownTags?: ReadonlyMap<string, Tags>;
}

function ofCluster(all: ResourceSet[], { clusterName, includeIngress }: Settings): ResourceSet[] {
  const sets = all.filter((set) => namesCluster(set, clusterName));
  return partition(includeIngress ? sets : sets.map(exemptIfIngress), isBerths).flat();
}

/** Reads the VPC before the cluster, so that a new object's resources are never seen without the object. */
export async function read(
  runtime: AwsRuntime,
  ctx: CallContext,
  knownTags?: CollectOptions['knownTags'],
): Promise<Reading> {
  const inventory = openInventory(runtime, ctx, { ...emptyCache(ctx.clock), knownTags });
  const resources = await inventory.resources();
  const sets = ofCluster(resourceSets(resources), runtime.settings);
  return readCluster(runtime, ctx, { inventory, resources, sets });
}

/** Reads and decides, and writes nothing. */
export async function collect(
  runtime: AwsRuntime,
  ctx: CallContext,
  { brake = 'none', deletedArn, knownTags, only, includeUnused }: CollectOptions,
): Promise<Collected> {
  const { settings } = runtime;
  const { graceSeconds, includeForeign } = settings;
  const whole = await read(runtime, ctx, knownTags);
  const reading = includeUnused ? splitOffUnused(whole, (all) => ofCluster(all, settings)) : whole;
  const policy: Policy = { actor: 'sweep', now: ctx.clock.now(), graceSeconds, includeForeign, brake };
  const owners = ownerLookupFor(reading, deletedArn);

  const chosen = reading.sets.filter((set) => selectedIn(set, only).length > 0);
  const { findings, failure } = await judgeAll({ ...reading, sets: chosen }, policy, async (set) => {
    const said = await owners.evidenceFor(set, only && includeUnused ? 'given-up' : undefined);
    const user = said.state !== 'in-use' && unselectedUser(set, only);
    const owner = user
      ? clusterSays('unknown', `${said.text}, but --only leaves out ${selectorOfResource(user)}`)
      : said;
    return judgeSet(reading, set, owner, policy);
  });
  // Narrow each set only after the decision, because a resource that is left out may be what keeps the set.
  const decided = redecide(findings, { restoredAt: lastRestore(findings) });
  const selected = decided.map((each) => ({ ...each, resources: selectedIn(each, only) }));
  return { ...reading, failure, doubt: owners.doubt, findings: selected };
}
