import { partition } from 'es-toolkit';
import type { CallContext } from '../core/retry.ts';
import type { Settings } from '../core/settings.ts';
import { type AwsRuntime, openInventory } from '../cluster/connect.ts';
import { weighAnswer } from './read-evidence.ts';
import { type OwnerQuestions, questionsAbout } from './read-owners.ts';
import { readCluster, type Reading, redecide, weighAll, withUnusedApart } from './read-vpc.ts';
import type { Policy } from './evidence.ts';
import { type Finding, lastRestore } from './findings.ts';
import { exemptIfIngress } from './ingresses.ts';
import { namesCluster, resourceSets, selectorOf } from './resource-sets.ts';
import { isBerths, type ResourceSet } from '../model/resources.ts';

export interface Collected extends Reading, Pick<OwnerQuestions, 'doubt'> {
  findings: Finding[];
}

/** What a person has named. */
export interface Selection {
  /** Objects, and the security groups of what is shared. Everything else is left out. */
  only?: string[];
  /** Whether what those objects no longer use may go. */
  includeUnused?: boolean;
}

export interface CollectOptions extends Selection {
  brake?: Policy['brake'];
  /** The cluster's ARN, if EKS has said that it deletes it. */
  witnessed?: string;
}

function ofCluster(all: ResourceSet[], { clusterName, includeIngress }: Settings): ResourceSet[] {
  const sets = all.filter((set) => namesCluster(set, clusterName));
  return partition(includeIngress ? sets : sets.map(exemptIfIngress), isBerths).flat();
}

/** The VPC comes first: whatever it lists was made for an object that existed before the cluster is read. */
export async function read(runtime: AwsRuntime, ctx: CallContext): Promise<Reading> {
  const inventory = openInventory(runtime, ctx);
  const resources = await inventory.resources();
  return readCluster(runtime, ctx, {
    inventory,
    resources,
    sets: ofCluster(resourceSets(resources), runtime.settings),
  });
}

/** Reads and decides, and writes nothing. */
export async function collect(
  runtime: AwsRuntime,
  ctx: CallContext,
  { brake = 'none', witnessed, only, includeUnused }: CollectOptions,
): Promise<Collected> {
  const { settings } = runtime;
  const { graceSeconds, includeForeign } = settings;
  const whole = await read(runtime, ctx);
  const reading = includeUnused ? withUnusedApart(whole, (all) => ofCluster(all, settings)) : whole;
  const policy: Policy = { actor: 'sweep', now: ctx.clock.now(), graceSeconds, includeForeign, brake };
  const questions = questionsAbout(reading, witnessed);

  const chosen = reading.sets.filter((set) => only?.includes(selectorOf(set)) ?? true);
  const { findings, failure } = await weighAll({ ...reading, sets: chosen }, policy, async (set) => {
    const owner = await questions.evidenceFor(set, only && includeUnused ? 'given-up' : undefined);
    return weighAnswer(reading, set, owner, policy);
  });
  return {
    ...reading,
    failure,
    doubt: questions.doubt,
    findings: redecide(findings, { restoredAt: lastRestore(findings) }),
  };
}
