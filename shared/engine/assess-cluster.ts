// Observes and plans what a cluster's owners share: the backend group and the node rules. The reconciler, the drift
// check, `plan` and the dry runs all call this.
import { groupBy } from 'es-toolkit';
import pMap from 'p-map';
import { ClusterSnapshot } from '../cluster/snapshot.ts';
import { BACKEND_GROUP_PENDING } from '../load-balancer/plan/plan.ts';
import { NOTHING_OWNED, readOwned } from '../load-balancer/read.ts';
import type { SecurityGroup } from '../model/aws.ts';
import { isBound } from '../model/group.ts';
import { type Intent, isFrozen } from '../model/intent.ts';
import { backendGroupName } from '../model/names.ts';
import { backendGroupTags, findBackendGroup } from '../model/owner-tags.ts';
import { NO_PLAN, type Plan } from '../model/plan.ts';
import type { NodeRules } from '../model/rules.ts';
import { isUnsettled } from '../model/status.ts';
import { refTo, type Step } from '../model/steps.ts';
import { planTags } from '../model/tag-steps.ts';
import { planAllNodeRules } from '../node-rules/plan.ts';
import { placeRules, type RequiredRules } from '../node-rules/read-placement.ts';
import { type Admission, directRulesOf, mayLackGroups, readAdmissions } from '../node-rules/read-senders.ts';
import { readSpareRules } from '../node-rules/read-spare.ts';
import { listResources } from './observe.ts';

export interface ClusterAssessment {
  /** Whether any owner asks berth for anything. If none does, the backend group is an orphan. */
  hasOwners: boolean;
  backendGroup?: SecurityGroup;
  /** The rules of each owner that needs some. */
  needs: Map<Intent, RequiredRules>;
  /** All those rules together. */
  required: NodeRules;
  /** berth's direct rules that nothing needs any more. */
  spare: NodeRules;
  plan: Plan;
}

interface OwnerNeeds {
  intent: Intent;
  admissions: Admission[];
  required: RequiredRules;
  /** The admissions of its bound groups. */
  bound: Admission[];
  /** The ARNs of the load balancers that these rules are for. */
  fronts: string[];
}

async function readNeeds(
  snapshot: ClusterSnapshot,
  intent: Intent,
  hasBackendGroup: boolean,
): Promise<OwnerNeeds> {
  // If an owner has what it asks for, its intent says all that its resources would.
  const isSettled =
    !intent.handover && (!hasBackendGroup || (!isFrozen(intent) && !isUnsettled(intent.facts.reported)));
  const owned =
    isSettled && !(await mayLackGroups(snapshot, intent)) ? NOTHING_OWNED : await readOwned(snapshot, intent);
  const listed = await listResources(snapshot, intent, owned);
  const admissions = await readAdmissions(snapshot, intent, listed);
  const boundGroups = listed.targetGroups.filter(isBound);
  return {
    intent,
    admissions,
    required: await placeRules(snapshot, admissions),
    bound: admissions.filter(({ backend }) => boundGroups.some((group) => group.backend === backend)),
    fronts: [
      ...boundGroups.flatMap(({ loadBalancerArns }) => loadBalancerArns),
      ...(admissions.length > 0 ? owned.loadBalancers.map(({ arn }) => arn) : []),
    ],
  };
}

/** The node rules that are missing or spare, given the backend group's id. */
export async function planRules(
  { inventory }: ClusterSnapshot,
  { needs, spare }: Pick<ClusterAssessment, 'needs' | 'spare'>,
  backendGroupId: string,
): Promise<Step[]> {
  return planAllNodeRules(
    [...needs.values()].map(({ rules }) => rules),
    spare,
    await inventory.securityGroups(),
    backendGroupId,
  );
}

async function planCluster(
  snapshot: ClusterSnapshot,
  found: Omit<ClusterAssessment, 'plan'>,
  needsBackendGroup: boolean,
): Promise<Plan> {
  const { cluster, settings } = snapshot;
  const { hasOwners, backendGroup } = found;
  const on = refTo('security-group', backendGroup ?? { name: backendGroupName(cluster) });
  const tags = backendGroupTags(cluster, settings.defaultTags);
  const rules = await planRules(snapshot, found, on.id ?? on.name);
  if (!hasOwners) return { steps: rules, waitingFor: [] };
  if (backendGroup) return { steps: [...rules, ...planTags(on, backendGroup.tags, tags)], waitingFor: [] };
  if (!needsBackendGroup) return NO_PLAN;
  const description = `berth: marks the load balancers of ${cluster.name}`;
  // The rules cite the backend group by its id, which only its creation gives.
  return {
    steps: [{ kind: 'create-security-group', on, description, tags }],
    waitingFor: [{ ...BACKEND_GROUP_PENDING, deferred: rules }],
  };
}

/** `intents` must be those of all the cluster's objects, or a rule that only a missing one needs would look spare. */
export async function assessCluster(
  snapshot: ClusterSnapshot,
  intents: Intent[],
): Promise<ClusterAssessment> {
  const backendGroup = findBackendGroup(await snapshot.inventory.securityGroups(), snapshot.cluster);
  const served = intents.filter(({ mode }) => mode === 'serve');
  const all = await pMap(served, (intent) => readNeeds(snapshot, intent, !!backendGroup), {
    concurrency: 100,
  });
  const placed = groupBy(
    all.flatMap(({ required }) => [...required.rules]),
    ([id]) => id,
  );
  const required = new Map(
    Object.entries(placed).map(([id, entries]) => [id, entries.flatMap(([, rules]) => rules)]),
  );
  const direct = directRulesOf(all.flatMap(({ admissions }) => admissions));
  const spare = await readSpareRules(snapshot, intents, {
    required,
    anywhere: direct,
    lasting: directRulesOf(all.flatMap(({ bound }) => bound)),
    loadBalancers: new Set(all.flatMap(({ fronts }) => fronts)),
  });
  const needs = new Map(
    all.filter(({ admissions }) => admissions.length > 0).map((each) => [each.intent, each.required]),
  );
  const found = {
    hasOwners: intents.some(({ mode }) => mode !== 'remove'),
    backendGroup,
    needs,
    required,
    spare,
  };
  // Direct rules are deleted with the backend group, so they need that group although no NLB may carry it.
  const needsBackendGroup =
    direct.length > 0 || intents.some(({ loadBalancer }) => loadBalancer?.usesBackendGroup);
  return { ...found, plan: await planCluster(snapshot, found, needsBackendGroup) };
}
