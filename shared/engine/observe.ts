// Reads all that a plan for one owner depends on. Nothing here writes.
import { zipWith } from 'es-toolkit';
import { Inventory } from '../aws/inventory.ts';
import { boundWarnings, withProgress } from '../bindings/progress.ts';
import { readBindings } from '../bindings/read.ts';
import type { Bindings } from '../bindings/resolve.ts';
import { ClusterSnapshot } from '../cluster/snapshot.ts';
import { fromListings, readOwned, readSite, withSettings } from '../load-balancer/read.ts';
import type { Site } from '../load-balancer/subnet-mappings.ts';
import { surplusWarnings } from '../load-balancer/warnings.ts';
import type { SecurityGroup, ServiceResources } from '../model/aws.ts';
import { combined, type Diagnostic } from '../model/diagnostic.ts';
import type { ObservedState } from '../model/group.ts';
import { type Intent, ownSpecs, workloadsOf } from '../model/intent.ts';
import { groupsLackingRules, placementWarnings, placeRules } from '../node-rules/read-placement.ts';
import { type Admission, readAdmissions } from '../node-rules/read-senders.ts';
import type { Backends } from '../targets/backends.ts';
import { readBackends, withRegistered, withTargets } from '../targets/read-backends.ts';
import { withWanted } from '../targets/wanted.ts';

/** `listings` misses drift in targets, listeners and attributes. `targets` adds the targets, and `full` the rest. */
export type Depth = 'listings' | 'targets' | 'full';

export interface Observation {
  /** Everything with the owner's tags. */
  owned: ServiceResources;
  observed: ObservedState;
  backends: Backends;
  site: Site;
  securityGroups: SecurityGroup[];
  /** The node rules that the owner needs. */
  admissions: Admission[];
  /** The ids of the security groups that lack one of those rules. */
  closedGroups: string[];
  /** Why some of the target groups that the owner names do not work. The plan does the rest. */
  groupProblem?: Diagnostic;
  warnings: Diagnostic[];
}

/** The owner's resources as the listings show them, with its bound target groups beside its own. */
export async function listResources(
  snapshot: ClusterSnapshot,
  intent: Intent,
  owned: ServiceResources,
): Promise<ObservedState & Omit<Bindings, 'groups'>> {
  const listed = fromListings(owned, intent);
  const { groups, problems, warnings } = await readBindings(snapshot, intent);
  return { ...listed, targetGroups: [...listed.targetGroups, ...groups], problems, warnings };
}

async function readDetails(
  inventory: Inventory,
  intent: Intent,
  listed: ObservedState,
  depth: Depth,
): Promise<ObservedState> {
  if (depth === 'listings') return listed;
  const [filled, configured] = await Promise.all([
    withTargets(inventory, listed.targetGroups),
    // Without a spec, nothing but targets is planned.
    depth === 'full' && intent.loadBalancer ? withSettings(inventory, listed, intent) : listed,
  ]);
  return {
    ...configured,
    targetGroups: zipWith(configured.targetGroups, filled, (group, { targets }) => ({ ...group, targets })),
  };
}

export async function observe(snapshot: ClusterSnapshot, intent: Intent, depth: Depth): Promise<Observation> {
  const { inventory, cluster } = snapshot;
  const owned = await readOwned(snapshot, intent);
  const { problems, warnings, ...listed } = await listResources(snapshot, intent, owned);
  const behind = [...ownSpecs(intent), ...listed.targetGroups].map(({ backend }) => backend);
  const [detailed, selected, site, securityGroups] = await Promise.all([
    readDetails(inventory, intent, listed, depth),
    readBackends(snapshot, behind, depth === 'listings' ? [] : workloadsOf(intent)),
    readSite(inventory, intent, listed.loadBalancer),
    inventory.securityGroups(),
  ]);
  const backends = await withRegistered(snapshot, selected, detailed.targetGroups);
  const targetGroups = withWanted(
    withProgress(detailed.targetGroups, backends, inventory.aws.clock.now()),
    backends,
  );
  const observed = { ...detailed, targetGroups };
  const admissions = await readAdmissions(snapshot, intent, observed);
  const required = await placeRules(snapshot, admissions, backends);
  return {
    owned,
    observed,
    backends,
    site,
    securityGroups,
    admissions,
    closedGroups: await groupsLackingRules(snapshot, required),
    groupProblem: combined(problems),
    warnings: [
      ...warnings,
      ...boundWarnings(intent, targetGroups),
      ...surplusWarnings(owned, observed),
      ...placementWarnings(required, cluster.name),
    ],
  };
}
