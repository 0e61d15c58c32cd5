// Observes and plans what a cluster's owners share: the backend group and the node rules. The reconciler, the drift
// check, `plan` and the dry runs all call this.
import pMap from 'p-map';
import { ClusterSnapshot, type OwnerInCluster } from '../cluster/snapshot.ts';
import { BACKEND_GROUP_PENDING } from '../load-balancer/plan/plan.ts';
import { NOTHING_OWNED, readOwned } from '../load-balancer/read.ts';
import { completesUsersRules, type Intent, isFrozen } from '../model/intent.ts';
import { backendGroupTags, findBackendGroup, refToBackendGroup } from '../model/owner-tags.ts';
import type { Plan, Wait } from '../model/plan.ts';
import { isUnsettled } from '../model/status.ts';
import type { Step } from '../model/steps.ts';
import { planTags } from '../model/tag-steps.ts';
import { planAllNodeRules } from '../node-rules/plan.ts';
import { placeRules } from '../node-rules/read-placement.ts';
import { mayLackGroups, readAdmissions } from '../node-rules/read-senders.ts';
import { type OwnerNeeds, readSpareRules } from '../node-rules/read-spare.ts';
import { withFamilies } from '../targets/read-families.ts';
import { listResources } from './groups.ts';

export interface ClusterAssessment {
  /** Whether any owner asks berth for anything. If none does, the backend group is an orphan. */
  hasOwners: boolean;
  /** Of each owner that needs node rules. */
  needs: OwnerNeeds[];
  plan: Plan;
}

async function readNeeds(subject: OwnerInCluster, hasBackendGroup: boolean): Promise<OwnerNeeds> {
  const { snapshot, intent } = subject;
  // If an owner has what it asks for, its intent says all that its resources would.
  const isSettled =
    !intent.handover &&
    !intent.move &&
    (!hasBackendGroup || (!isFrozen(intent) && !isUnsettled(intent.facts.reported)));
  const owned =
    isSettled && !completesUsersRules(intent) && !(await mayLackGroups(subject))
      ? NOTHING_OWNED
      : await readOwned(subject);
  const listed = await listResources(subject, owned);
  const admissions = await readAdmissions(subject, listed);
  const own = admissions.length > 0 ? owned.loadBalancers : [];
  const fronts = [...own, ...listed.targetGroups.flatMap(({ front }) => front ?? [])].map(({ arn }) => arn);
  return { ...(await placeRules(snapshot, admissions)), intent, admissions, fronts };
}

/** `intents` must be those of all the cluster's objects. Otherwise a rule that is needed could look spare. */
export async function assessCluster(
  snapshot: ClusterSnapshot,
  intents: Intent[],
): Promise<ClusterAssessment> {
  const { cluster, settings, inventory } = snapshot;
  const groups = await inventory.securityGroups();
  const [backendGroup, on] = [findBackendGroup(groups, cluster), refToBackendGroup(groups, cluster)];
  const needsOf = (which: (intent: Intent) => boolean): Promise<OwnerNeeds[]> =>
    pMap(
      intents.filter(which),
      async (intent) => readNeeds(await withFamilies({ snapshot, intent }), !!backendGroup),
      {
        concurrency: 100,
      },
    );
  const all = await needsOf(({ mode }) => mode === 'serve');
  // Another installation grants the rules for its bound groups. This one must only know not to revoke them.
  const held = await needsOf(({ mode, facts }) => mode === 'hold' && facts.boundGroups.length > 0);
  const required = all.map(({ rules }) => rules);
  const spare = await readSpareRules(snapshot, intents, [
    ...all,
    ...held.map((each) => ({ ...each, fronts: [] })),
  ]);
  const rules = planAllNodeRules(required, spare, groups, on.id ?? on.name);

  const hasOwners = intents.some(({ mode }) => mode !== 'remove');
  const needs = all.filter(({ admissions }) => admissions.length > 0);
  const planned = (steps: Step[], ...waitingFor: Wait[]): ClusterAssessment => ({
    hasOwners,
    needs,
    plan: { steps, waitingFor },
  });
  const tags = backendGroupTags(cluster, settings.defaultTags);
  if (!hasOwners) return planned(rules);
  // Another installation may have other default tags, and the two would overwrite each other's for ever.
  const mayBeShared = intents.some(({ mode }) => mode === 'hold');
  if (backendGroup) return planned([...rules, ...(mayBeShared ? [] : planTags(on, backendGroup.tags, tags))]);
  // Direct rules are deleted with the backend group, so they need that group although no NLB may carry it.
  const needsRules = needs.some(
    (each) => each.rules.size > 0 || each.admissions.some(({ rulesBeside }) => !rulesBeside),
  );
  if (!needsRules && !intents.some(({ loadBalancer }) => loadBalancer?.usesBackendGroup)) {
    return planned([]);
  }
  const description = `berth: marks the load balancers of ${cluster.name}`;
  const create: Step = { kind: 'create-security-group', on, description, tags };
  return planned([create], { ...BACKEND_GROUP_PENDING, deferred: rules });
}
