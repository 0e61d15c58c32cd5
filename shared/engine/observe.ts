// Reads all that a plan for one owner depends on. Nothing here writes.
import { zipWith } from 'es-toolkit';
import { boundWarnings, withProgress } from '../bindings/progress.ts';
import { readBindings } from '../bindings/read.ts';
import type { Bindings } from '../bindings/resolve.ts';
import type { OwnerInCluster } from '../cluster/snapshot.ts';
import { fromListings, readOwned, readSite, withSettings } from '../load-balancer/read.ts';
import type { Site } from '../load-balancer/subnet-mappings.ts';
import { surplusWarnings } from '../load-balancer/warnings.ts';
import type { SecurityGroup, ServiceResources } from '../model/aws.ts';
import { combined, type Diagnostic } from '../model/diagnostic.ts';
import type { ObservedState } from '../model/group.ts';
import { ownSpecs, workloadsOf } from '../model/intent.ts';
import { placeRules, type RequiredRules } from '../node-rules/read-placement.ts';
import { type Admission, readAdmissions } from '../node-rules/read-senders.ts';
import type { Backends } from '../targets/backends.ts';
import { readBackends, withRegistered, withTargets } from '../targets/read-backends.ts';
import { withWanted } from '../targets/wanted.ts';

/** `listings` misses drift in targets, listeners and attributes. `targets` adds the targets, and `full` the rest. */
export type Depth = 'listings' | 'targets' | 'full';

export interface Observation extends RequiredRules {
  /** Everything with the owner's tags. */
  owned: ServiceResources;
  observed: ObservedState;
  backends: Backends;
  site: Site;
  securityGroups: SecurityGroup[];
  admissions: Admission[];
  /** Why some of the target groups that the owner names do not work. The plan does the rest. */
  groupProblem?: Diagnostic;
}

/** The owner's resources as the listings show them, with its bound target groups beside its own. */
export async function listResources(
  subject: OwnerInCluster,
  owned: ServiceResources,
): Promise<ObservedState & Omit<Bindings, 'groups'>> {
  const listed = fromListings(owned, subject.intent);
  const { groups, problems, warnings } = await readBindings(subject);
  return { ...listed, targetGroups: [...listed.targetGroups, ...groups], problems, warnings };
}

export async function observe(subject: OwnerInCluster, depth: Depth): Promise<Observation> {
  const { snapshot, intent } = subject;
  const { inventory } = snapshot;
  const owned = await readOwned(subject);
  const { problems, warnings, ...listed } = await listResources(subject, owned);
  const podsOf = depth === 'listings' ? [] : workloadsOf(intent);
  const [filled, configured, selected, site, securityGroups] = await Promise.all([
    depth === 'listings' ? listed.targetGroups : withTargets(inventory, listed.targetGroups),
    // Without a spec, nothing but targets is planned.
    depth === 'full' && intent.loadBalancer ? withSettings(subject, listed) : listed,
    readBackends(snapshot, [...ownSpecs(intent), ...listed.targetGroups], podsOf),
    readSite(subject, listed.loadBalancer),
    inventory.securityGroups(),
  ]);
  const read = zipWith(configured.targetGroups, filled, (group, { targets }) => ({ ...group, targets }));
  const backends = await withRegistered(snapshot, selected, read);
  const targetGroups = withWanted(withProgress(read, backends, inventory.aws.clock.now()), backends);
  const observed = { ...configured, targetGroups };
  const admissions = await readAdmissions(subject, observed);
  const required = await placeRules(snapshot, admissions, backends);
  const more = [boundWarnings(intent, targetGroups), surplusWarnings(owned, observed), required.warnings];
  const found = {
    owned,
    observed,
    backends,
    site,
    securityGroups,
    admissions,
    ...required,
  };
  return { ...found, groupProblem: combined(problems), warnings: [...warnings, ...more.flat()] };
}
