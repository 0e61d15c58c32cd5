import type { Inventory } from '../aws/inventory.ts';
import { listSome } from '../core/text.ts';
import type { ObservedState, ServiceResources } from '../model/aws.ts';
import { type DesiredState, findTargetGroup } from '../model/desired.ts';
import { type Diagnostic, diagnostic, isDiagnostic, nameTaken } from '../model/diagnostic.ts';
import type { Service } from '../model/kubernetes.ts';
import { backendGroupName, ownerFor } from '../model/names.ts';
import { findBackendGroup, sameOwner } from '../model/owner-tags.ts';
import type { Plan } from '../model/plan.ts';
import { isReported } from '../model/status.ts';
import { refTo } from '../model/steps.ts';
import { ownerOf } from '../ownership/owner.ts';
import { asResources } from '../ownership/resources.ts';
import { foreignListenerInTheWay } from '../plan/listeners.ts';
import { plan } from '../plan/plan.ts';
import { desiredState } from '../service/desired-state.ts';
import { backendsToAdmit } from '../service/node-rules.ts';
import { combinedError, type ParsedService } from '../service/parse.ts';
import { needsSubnets } from '../service/subnet-mappings.ts';
import { subnetsCalled } from '../service/subnets.ts';
import { type BackendState, isSynced, targetsToSync } from '../service/targets.ts';
import { healthWarnings, stateWarnings } from '../service/warnings.ts';
import { type BackendNeeds, readBackends } from './backends.ts';
import { fromListings, observe } from './load-balancer.ts';
import { groupsLackingRules, readRequiredNodeRules } from './node-rules.ts';
import type { ClusterSnapshot } from './snapshot.ts';

/** How a wanted Service stands. The reconciler, the drift check and the command line all go by this. */
export interface Assessment {
  observed: ObservedState;
  backends: BackendState;
  /** Absent if there is a refusal. */
  desired?: DesiredState;
  /** Why the Service cannot have what it asks for. The plan then only keeps it serving as it was. */
  refusal?: Diagnostic;
  plan: Plan;
  warnings: Diagnostic[];
  /** The node security groups that do not yet admit the backend group. */
  closedGroups: string[];
}

/** What AWS has rejected is not sent again until the Service changes. */
function standingRejection(service: Service): Diagnostic | undefined {
  const rejection = diagnostic('RejectedByAws', service.ready?.message ?? '');
  return service.ready?.reason === 'Invalid' && isReported(service, rejection) ? rejection : undefined;
}

/** A repeated create may put its tags on somebody else's resource, so a name that is listed is checked first. */
async function nameInTheWay(
  inventory: Inventory,
  want: DesiredState,
  have: ObservedState,
): Promise<Diagnostic | undefined> {
  const missing = want.targetGroups.filter((each) => !findTargetGroup(have.targetGroups, each));
  const fresh = missing.map((each) => refTo('target-group', each));
  if (!have.loadBalancer) fresh.unshift(refTo('load-balancer', want.loadBalancer));
  for (const ref of fresh) {
    const list = ref.kind === 'load-balancer' ? inventory.loadBalancers : inventory.targetGroups;
    const namesakes = (await list()).filter(({ name }) => name.toLowerCase() === ref.name.toLowerCase());
    const [namesake] = await inventory.tagged(namesakes);
    if (namesake && !sameOwner(namesake.tags, want.loadBalancer.tags)) return nameTaken(ref);
  }
  return undefined;
}

function surplus({ loadBalancers }: ServiceResources, { loadBalancer }: ObservedState): Diagnostic[] {
  const rest = 'is tagged for this Service and not used. It goes with the Service; you may delete it now.';
  return loadBalancers
    .filter(({ arn }) => arn !== loadBalancer?.arn)
    .map(({ name }) => diagnostic('LeftAsItIs', `A second NLB, ${name}, ${rest}`));
}

function subnetNeeds(
  { config, ready }: ParsedService,
  listed: ObservedState,
): BackendNeeds['subnetsSuffice'] {
  if (!config || !needsSubnets(config.values, listed.loadBalancer)) return undefined;
  const names = config.values.subnets ?? [];
  // A Service that was turned away gets a fresh look, and so does a subnet that was not there before.
  return (subnets) =>
    ready?.reason !== 'Blocked' && names.every((name) => subnetsCalled(subnets, name).length > 0);
}

/** `bulk` uses only the listings, and so misses drift in listeners, targets and attributes. */
export type Depth = 'bulk' | 'full';

/** Observes and plans. */
export async function assess(
  snapshot: ClusterSnapshot,
  parsed: ParsedService,
  depth: Depth = 'full',
): Promise<Assessment> {
  const { settings, cluster, inventory } = snapshot;
  const rejection = standingRejection(parsed);
  const service = rejection ? { ...parsed, config: undefined } : parsed;
  const { config } = service;

  const owned = await inventory.owned(ownerFor(service, cluster));
  const listed = fromListings(owned, service);
  const types = [...(config ? [config] : []), ...owned.targetGroups].map(({ targetType }) => targetType);
  const needs = { types, pods: depth === 'full', subnetsSuffice: subnetNeeds(service, listed) };
  const [observed, backends, securityGroups] = await Promise.all([
    depth === 'full' ? observe(inventory, listed, config) : listed,
    readBackends(snapshot, service, needs),
    inventory.securityGroups(),
  ]);
  const existingBackendGroup = findBackendGroup(securityGroups, cluster);
  const backendGroup = refTo('security-group', existingBackendGroup ?? { name: backendGroupName(cluster) });
  const toAdmit = backendsToAdmit(service, owned, backendGroup.id);
  const required = await readRequiredNodeRules(snapshot, service, toAdmit, backends);
  const closedGroups = await groupsLackingRules(snapshot, required);

  // A retained NLB that another controller has taken over is not this Service's to inherit.
  const inherited = asResources(owned).filter((each) => !isSynced(each, service));
  const takenOver = inherited.map((each) => ownerOf(each)?.exemption).find(Boolean);
  const remedy = 'remove the berth/ tags from it and its groups, or rename the Service';
  const asked = takenOver
    ? diagnostic('NameTaken', `${takenOver}. berth leaves it alone: ${remedy}.`)
    : config
      ? desiredState(service, config, { settings, cluster, backends, securityGroups, observed })
      : (rejection ?? combinedError(service));
  const refusal = isDiagnostic(asked)
    ? asked
    : (foreignListenerInTheWay(asked, observed) ?? (await nameInTheWay(inventory, asked, observed)));
  const desired = refusal || isDiagnostic(asked) ? undefined : asked;
  const targets = targetsToSync(takenOver ? [] : observed.targetGroups, service, backends);
  const planned = plan({ desired, observed, owned, targets, backendGroup, closedGroups });

  // An invalid Service gets one Warning. The others can wait until that is mended.
  const warnings = [...(parsed.config ? parsed.warnings : []), ...surplus(owned, observed)];
  if (required.withoutGroup.length > 0) {
    const message =
      `berth cannot tell which security group should admit the NLB to ${listSome(required.withoutGroup.sort())}. ` +
      `Tag one of their groups kubernetes.io/cluster/${cluster.name}, or set nodeSecurityGroupId.`;
    warnings.push(diagnostic('NoNodeSecurityGroup', message));
  }
  if (config && desired) {
    warnings.push(...stateWarnings(config, desired, observed, backends));
    const settled = planned.steps.length === 0 && !planned.waitingFor;
    if (settled) warnings.push(...healthWarnings(desired, observed, backends));
  }
  return { observed, backends, desired, refusal, plan: planned, warnings, closedGroups };
}
