import { nameTaken } from '../aws/created.ts';
import { advise, adviseOnHealth } from '../model/advice.ts';
import type { Observed, Owned, Subnet } from '../model/cloud.ts';
import { desired, keyFor, type Desired } from '../model/desired.ts';
import { Failure } from '../model/failure.ts';
import { backendGroupName } from '../model/names.ts';
import { findBackendGroup, reachesOf } from '../model/node-rules.ts';
import type { Service } from '../model/objects.ts';
import { belongsTo } from '../model/ownership.ts';
import { needsSubnets } from '../model/placement.ts';
import { planUntag } from '../model/plan-settings.ts';
import { planFollowing } from '../model/plan-targets.ts';
import { plan } from '../model/plan.ts';
import { resourcesOf } from '../model/retirement.ts';
import { revision } from '../model/service.ts';
import { readSpec, type Spec } from '../model/spec.ts';
import { refTo, some, type Step } from '../model/steps.ts';
import { TAG } from '../model/tags.ts';
import type { Backends } from '../model/targets.ts';
import { groupsLackingRules, readBackends, readNodeNeeds } from './backends.ts';
import { glance, observe } from './observe.ts';
import type { View } from './view.ts';

/** How a wanted Service stands. The reconciler, the drift check and the command line all go by this. */
export interface Assessment {
  observed: Observed;
  backends: Backends;
  /** Absent if there is a refusal. */
  desired?: Desired;
  /** Why the Service cannot have what it asks for. `steps` then only keeps it serving as it was. */
  refusal?: Failure;
  steps: Step[];
  warnings: string[];
  /** What the cluster key has yet to provide. */
  lacks: { backendGroup: boolean; rulesIn: string[] };
}

/** Ends the message of a Service that AWS rejected, which is not tried again until this changes. */
export function revisionNote(service: Service): string {
  return `(revision ${revision(service)})`;
}

function standingRejection(service: Service): Failure | undefined {
  const { reason, message } = service.ready ?? {};
  return reason === 'Invalid' && message?.endsWith(revisionNote(service))
    ? new Failure('invalid', message)
    : undefined;
}

/** A repeated create may put its tags on somebody else's resource, so a name that is listed is checked first. */
async function assertNamesFree({ inventory, cluster }: View, service: Service, steps: Step[]): Promise<void> {
  const listed = {
    'create-load-balancer': await inventory.loadBalancers(),
    'create-target-group': await inventory.targetGroups(),
  };
  for (const { kind, on } of steps) {
    if (kind !== 'create-load-balancer' && kind !== 'create-target-group') continue;
    const [namesake] = await inventory.tagged<{ arn: string }>(
      listed[kind].filter(({ name }) => name.toLowerCase() === on.name.toLowerCase()),
    );
    if (namesake && !belongsTo(namesake.tags, cluster.name, keyFor(service, cluster))) throw nameTaken(on);
  }
}

/** The owner has been seen, whatever it can or cannot have. Clears the marks that `planned` leaves. */
function unmark(owned: Owned, planned: Step[]): Step[] {
  return resourcesOf(owned)
    .filter(({ on }) => !planned.some((step) => step.kind === 'untag' && step.on.id === on.id))
    .flatMap(({ on, tags }) => planUntag(on, tags, [TAG.orphanedAt]));
}

function surplus({ loadBalancers }: Owned, { loadBalancer }: Observed): string[] {
  return loadBalancers
    .filter(({ arn }) => arn !== loadBalancer?.arn)
    .map(
      ({ name }) =>
        `A second NLB, ${name}, is tagged for this Service and not used. It goes with the Service; you may delete it now.`,
    );
}

function subnetNeeds(
  service: Service,
  spec: Spec | undefined,
  seen: Observed,
): ((subnets: Subnet[]) => boolean) | undefined {
  if (!spec || !needsSubnets(spec.values, seen.loadBalancer)) return undefined;
  // A Service that was turned away gets a fresh look, and so does a subnet that was not there before.
  return (subnets) =>
    service.ready?.reason !== 'Blocked' &&
    (spec.values.subnets ?? []).every((name) =>
      subnets.some(({ id, tags }) => id === name || tags.Name === name),
    );
}

/** `bulk` uses only what the listings show, and so misses drift in listeners, targets and attributes. */
export async function assess(
  view: View,
  service: Service,
  depth: 'bulk' | 'full' = 'full',
): Promise<Assessment> {
  const { settings, cluster, inventory } = view;
  const reading = readSpec(service, settings);
  const rejection = standingRejection(service);
  const spec = rejection ? undefined : reading.spec;

  const owned = await inventory.owned(keyFor(service, cluster));
  const seen = glance(owned, service);
  const types = [
    ...(spec ? [spec.targetType] : []),
    ...owned.targetGroups.map(({ targetType }) => targetType),
  ];
  const [observed, backends, securityGroups] = await Promise.all([
    depth === 'full' ? observe(inventory, seen, spec) : seen,
    readBackends(view, service, {
      types,
      pods: depth === 'full',
      placeable: subnetNeeds(service, spec, seen),
    }),
    inventory.securityGroups(),
  ]);

  const backendGroup = findBackendGroup(securityGroups, cluster);
  const needs = await readNodeNeeds(
    view,
    service,
    reachesOf(service, spec, owned, backendGroup?.id),
    backends,
  );
  const lacks = {
    backendGroup: !backendGroup && spec?.usesBackendGroup === true,
    rulesIn: await groupsLackingRules(view, needs),
  };
  // An invalid Service gets one Warning. Advice on the rest can wait until that is mended.
  const warnings = [...(reading.spec ? reading.warnings : []), ...surplus(owned, observed)];
  if (needs.unplaced.length > 0) {
    warnings.push(
      `berth cannot tell which security group should admit the NLB to ${some(needs.unplaced.sort())}. ` +
        `Tag one of their groups kubernetes.io/cluster/${cluster.name}, or set nodeSecurityGroupId.`,
    );
  }

  const findings = { observed, backends, lacks, warnings };
  try {
    if (!spec) throw rejection ?? new Failure('invalid', reading.problems.join(' '));
    const want = desired(service, spec, { settings, cluster, backends, securityGroups, observed });
    const backendRef = refTo('security-group', backendGroup ?? { name: backendGroupName(cluster) });
    const changes = plan(want, observed, backendRef);
    await assertNamesFree(view, service, changes);
    warnings.push(...advise(spec, want, observed, backends));
    if (changes.length + lacks.rulesIn.length === 0) {
      warnings.push(...adviseOnHealth(want, observed, backends));
    }
    // A group that is being replaced serves until its listener has moved, which may be held up.
    const outgoing = observed.targetGroups.filter(
      ({ name, loadBalancerArns }) =>
        loadBalancerArns.length > 0 && !want.listeners.some(({ group }) => group.name === name),
    );
    const steps = [...unmark(owned, changes), ...planFollowing(outgoing, service, backends), ...changes];
    return { ...findings, desired: want, steps };
  } catch (error) {
    if (!(error instanceof Failure) || (error.kind !== 'invalid' && error.kind !== 'blocked')) throw error;
    const steps = [...unmark(owned, []), ...planFollowing(observed.targetGroups, service, backends)];
    return { ...findings, refusal: error, steps };
  }
}
