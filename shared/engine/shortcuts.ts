// The ways in which a reconcile saves calls. None of them writes anything that the full plan would not.
import { BACKEND_GROUP_PENDING } from '../load-balancer/plan/plan.ts';
import { combined } from '../model/diagnostic.ts';
import type { Intent } from '../model/intent.ts';
import { ownerFor, ownerHash, ownerHashIn } from '../model/names.ts';
import { TAG } from '../model/tags.ts';
import { detailsOf, type Result } from '../model/work.ts';
import { assess, type Assessment } from './assess.ts';
import { type LiveContext, mayStillLag, type Source } from './context.ts';
import { clusterReconcile } from './follow-ups.ts';
import { pollHealth } from './health-poll.ts';
import { followedBy, resultOf } from './outcome.ts';
import { pollGates } from './readiness-gates.ts';
import { syncTargets } from './sync-targets.ts';
import { provisioning, waitForCluster } from './verdict.ts';

/** An NLB takes minutes to become active. Until then one listing tells all there is to know. */
async function stillProvisioning(
  context: LiveContext,
  { owner, facts, loadBalancer: spec }: Intent,
): Promise<Result | undefined> {
  if (facts.reported?.state !== 'Provisioning') return undefined;
  const hash = ownerHash(ownerFor(owner, context.snapshot.cluster));
  const found = (await context.inventory.loadBalancers()).find(
    ({ name }) => name === spec?.name || ownerHashIn(name) === hash,
  );
  return found?.state === 'provisioning' ? resultOf(context, provisioning(found), facts.reported) : undefined;
}

/** Does the work that needs no full reading. Undefined if a full reconcile is needed. */
export async function lookBriefly(context: LiveContext, source: Source): Promise<Result | undefined> {
  const { work } = context;
  switch (work.kind) {
    case 'full':
      return undefined;
    case 'provisioning':
      return stillProvisioning(context, source.intent);
    case 'health':
      return (await pollHealth(context, source.intent, work.poll)) ?? syncTargets(context, source);
    case 'gates':
      return (await pollGates(context, source.intent)) ?? syncTargets(context, source);
    case 'targets':
    case 'joined':
      return syncTargets(context, source);
  }
}

/** Answers a new owner without reading its resources, if it is invalid or the cluster has no backend group yet. */
export async function turnAwayEarly(context: LiveContext, source: Source): Promise<Result | undefined> {
  const { snapshot, inventory, work } = context;
  const { intent } = source;
  const { isClaimed, published, reported } = intent.facts;
  // A sweep asks about an invalid owner because it may have inherited resources.
  const error = !isClaimed && !published && !detailsOf(work).brake && combined(intent.errors);
  if (error) return resultOf(context, { kind: 'refused', cause: error }, reported);

  if (
    reported ||
    !intent.loadBalancer?.usesBackendGroup ||
    !(await inventory.lacksBackendGroup(snapshot.cluster))
  ) {
    return undefined;
  }
  await source.claim();
  const outcome = waitForCluster(context, intent, BACKEND_GROUP_PENDING);
  return resultOf(context, followedBy(outcome, !detailsOf(work).obstacle && clusterReconcile(context)));
}

/** An NLB that was built, and only awaited its first health checks, needs no second reading of its listeners. */
export async function assessAsNeeded(context: LiveContext, intent: Intent): Promise<Assessment> {
  const { snapshot, work } = context;
  const trustsListings = !mayStillLag(context);
  if (
    detailsOf(work).promptedBy?.kind === 'health' &&
    intent.facts.reported?.cause?.code === 'TargetsPending'
  ) {
    const quick = await assess(snapshot, intent, { depth: 'targets', trustsListings });
    const { plan, observed, refusal } = quick;
    // Some warnings depend on the NLB's attributes.
    const hasAttributes = observed.loadBalancer?.tags[TAG.attributes] !== undefined;
    if (!refusal && !hasAttributes && plan.steps.length + plan.waitingFor.length === 0) return quick;
  }
  return assess(snapshot, intent, { trustsListings });
}
