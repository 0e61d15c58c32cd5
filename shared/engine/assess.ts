import { describeElasticIps } from '../aws/network.ts';
import type { LoadBalancer, ObservedState, ServiceResources, Subnet } from '../model/aws.ts';
import { type BoundGroup, isBoundAlone, recordOf } from '../model/binding.ts';
import type { DesiredState, TargetsByArn } from '../model/desired.ts';
import { type Diagnostic, diagnostic, isDiagnostic } from '../model/diagnostic.ts';
import type { BindingRecord, Service } from '../model/kubernetes.ts';
import { backendGroupName, ownerFor } from '../model/names.ts';
import { isAdopted } from '../model/origin.ts';
import { findBackendGroup } from '../model/owner-tags.ts';
import type { Plan } from '../model/plan.ts';

import { namesTargetGroups, wantsLoadBalancer } from '../model/service.ts';
import { refTo, resourcesOf } from '../model/steps.ts';
import { ownerOf } from '../peers/owner.ts';
import { asResources } from '../model/resources.ts';
import { foreignListenerInTheWay } from '../load-balancer/plan/listeners.ts';
import { plan } from '../load-balancer/plan/plan.ts';
import { boundWarnings, combinedProblem } from '../bindings/resolve.ts';
import { foundTargetWarnings, targetsOfBound, withProgress } from '../targets/found-targets.ts';
import { desiredState } from '../load-balancer/desired-state.ts';
import { combinedError, type ParsedService, parseService } from '../sources/service/parse.ts';
import { judgeReach, type Reach } from '../targets/reach.ts';
import { standingRejection } from './rejection.ts';
import { needsSubnets, newElasticIps } from '../load-balancer/subnet-mappings.ts';
import { subnetsCalled } from '../load-balancer/subnets.ts';
import { type Done, NOTHING_DONE, type TargetState, targetStates } from '../targets/states.ts';
import { type BackendState, isSynced, targetsToSync } from '../targets/wanted.ts';
import { holdsFor, noNodeSecurityGroup, stateWarnings } from '../load-balancer/warnings.ts';
import { readAdmissions } from '../node-rules/read-senders.ts';
import { type BackendNeeds, readBackends, withRegistered } from '../targets/read-backends.ts';
import { readBindings } from '../bindings/read.ts';
import { readBoundAdmissions } from '../node-rules/bound-rules.ts';
import { fromListings, observe, withTargets } from '../load-balancer/read.ts';
import {
  groupsLackingRules,
  hasOtherDirectRules,
  readRequiredNodeRules,
} from '../node-rules/read-required.ts';
import type { ClusterSnapshot } from '../cluster/snapshot.ts';
import { nameInTheWay } from '../load-balancer/read-names.ts';

/** How a wanted Service stands. The reconciler, the drift check and the command line all go by this. */
export interface Assessment {
  observed: ObservedState;
  backends: BackendState;
  /** Somebody else's target groups that the Service names, or has yet to leave. */
  bound: BoundGroup[];
  /** What the Service must remember of them. */
  record?: BindingRecord;
  /** Why one of the groups that it names does not work. The plan does the rest. */
  bindingProblem?: Diagnostic;
  /** Absent if there is a refusal, or the Service is to have no NLB. */
  desired?: DesiredState;
  /** Why the Service cannot have what it asks for. The plan then only keeps it serving as it was. */
  refusal?: Diagnostic;
  /** A setting that AWS has rejected. The plan leaves the settings as they are, and does the rest. */
  rejectedSetting?: Diagnostic;
  targets: TargetsByArn;
  plan: Plan;
  warnings: Diagnostic[];
  /** The node security groups that lack a rule. */
  closedGroups: string[];
  /** Whether it may have left direct rules behind, for the cluster's reconcile to revoke. */
  mayHaveSpareRules: boolean;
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
  const current = listed.loadBalancer?.subnetMappings.map(({ subnetId }) => subnetId);
  const isKnown = (subnets: Subnet[], name: string): boolean =>
    subnetsCalled(subnets, name).some(({ id }) => current?.includes(id) ?? true);
  // A Service that was turned away gets a fresh look, and so does a subnet that is new to the cache or the NLB.
  return (subnets) => ready?.reason !== 'Blocked' && names.every((name) => isKnown(subnets, name));
}

/** `bulk` uses only the listings, and so misses drift in listeners, targets and attributes. `targets` adds those. */
export type Depth = 'bulk' | 'targets' | 'full';

/** A Service that names target groups gets no NLB, but keeps one that it has. Only AWS can tell which it is. */
async function readOwned(
  snapshot: ClusterSnapshot,
  parsed: ParsedService,
): Promise<[ParsedService, ServiceResources]> {
  const { settings, cluster, inventory } = snapshot;
  const owned = await inventory.owned(ownerFor(parsed, cluster));
  if (!namesTargetGroups(parsed)) return [parsed, owned];
  const alone = !wantsLoadBalancer(parsed, settings) || resourcesOf(owned).length === 0;
  const bound = { groups: [], ...parsed.bound, alone };
  const service = alone === isBoundAlone(parsed) ? parsed : parseService({ ...parsed, bound }, settings);
  return [service, alone ? { loadBalancers: [], targetGroups: [], securityGroups: [] } : owned];
}

/** Observes and plans. */
export async function assess(
  snapshot: ClusterSnapshot,
  given: ParsedService,
  depth: Depth = 'full',
): Promise<Assessment> {
  const { settings, cluster, inventory } = snapshot;
  const now = inventory.aws.clock.now();
  const [parsed, owned] = await readOwned(snapshot, given);
  const standing = standingRejection(parsed, settings, now);
  const [rejectedSetting, rejection] =
    standing?.code === 'SettingRejected' ? [standing] : [undefined, standing];
  const service = rejection ? { ...parsed, config: undefined } : parsed;
  const { config } = service;

  const listed = fromListings(owned, service);
  const bindings = await readBindings(snapshot, service);
  const types = [...(config ? [config] : []), ...owned.targetGroups, ...bindings.groups].map(
    ({ targetType }) => targetType,
  );
  const needs = { types, pods: depth !== 'bulk', subnetsSuffice: subnetNeeds(service, listed) };
  const [observed, filled, selected, securityGroups, elasticIps] = await Promise.all([
    depth === 'bulk' ? listed : observe(inventory, listed, depth === 'full' ? config : undefined),
    depth === 'bulk' ? bindings.groups : withTargets(inventory, bindings.groups),
    readBackends(snapshot, service, needs),
    inventory.securityGroups(),
    describeElasticIps(inventory.aws, newElasticIps(config?.values, listed.loadBalancer)),
  ]);
  const backends = await withRegistered(snapshot, service, selected, [...observed.targetGroups, ...filled]);
  const bound = withProgress(filled, service, backends, now);
  const existingBackendGroup = findBackendGroup(securityGroups, cluster);
  const backendGroup = refTo('security-group', existingBackendGroup ?? { name: backendGroupName(cluster) });
  const toAdmit = [
    ...(await readAdmissions(snapshot, service, owned)),
    ...(await readBoundAdmissions(snapshot, service, bound)),
  ];
  const required = await readRequiredNodeRules(snapshot, service, toAdmit, backends);
  const closedGroups = await groupsLackingRules(snapshot, required);
  const hasDirectRules =
    toAdmit.some(({ rules }) => rules) || owned.loadBalancers.some(isAdopted) || bound.length > 0;

  // A retained NLB that another controller has taken over is not this Service's to inherit.
  const inherited = asResources(owned).filter((each) => !isSynced(each, service));
  const takenOver = inherited.map((each) => ownerOf(each)?.exemption).find(Boolean);
  const remedy = 'remove the berth/ tags from it and its groups, or rename the Service';
  const asked = takenOver
    ? diagnostic('NameTaken', `${takenOver}. berth leaves it alone: ${remedy}.`)
    : config
      ? desiredState(service, config, { settings, cluster, backends, securityGroups, elasticIps, observed })
      : (rejection ?? (service.errors.length > 0 ? combinedError(service) : undefined));
  const refusal =
    !asked || isDiagnostic(asked)
      ? asked
      : (foreignListenerInTheWay(asked, observed) ?? (await nameInTheWay(inventory, asked, observed)));
  const desired = refusal || !asked || isDiagnostic(asked) ? undefined : asked;
  const targets = new Map([
    ...targetsToSync(takenOver ? [] : observed.targetGroups, service, backends),
    ...targetsOfBound(bound, service, backends),
  ]);
  const planned = plan({
    bound,
    desired,
    observed,
    owned,
    targets,
    backendGroup,
    closedGroups,
    keepsSettings: !!rejectedSetting,
    keepsAdopted: service.handover?.verb === 'adopt',
    now,
  });

  // An invalid Service gets one Warning. The others can wait until that is mended.
  const warnings = [
    ...(parsed.entries ? parsed.warnings.filter((each) => holdsFor(each, observed)) : []),
    ...bindings.warnings,
    ...boundWarnings(service, bound),
    ...foundTargetWarnings(bound, service, backends),
    ...surplus(owned, observed),
    ...noNodeSecurityGroup(required.withoutGroup, cluster.name),
    ...(config && desired ? stateWarnings(config, desired, observed, backends, !!service.handover) : []),
  ];
  return {
    observed,
    backends,
    bound,
    record: recordOf(given, bound, isBoundAlone(service)),
    bindingProblem: combinedProblem(bindings),
    desired,
    refusal,
    rejectedSetting,
    targets,
    plan: planned,
    warnings,
    closedGroups,
    mayHaveSpareRules:
      hasDirectRules && (planned.steps.length > 0 || (await hasOtherDirectRules(snapshot, toAdmit))),
  };
}

/** The load balancer that the Service's clients use: its own NLB, or else that of its first bound target group. */
export function frontOf({ observed, bound, desired }: Assessment): LoadBalancer | undefined {
  if (observed.loadBalancer || desired) return observed.loadBalancer;
  return bound.find(({ binding }) => binding.state !== 'dropped' && binding.loadBalancer)?.binding
    .loadBalancer;
}

/** Whether connections reach the Service, once what is `done` of a full assessment's plan has taken effect. */
export function reachOf(
  service: Service,
  assessment: Assessment,
  done: Done = NOTHING_DONE,
): Reach & { states: TargetState[] } {
  const {
    desired,
    observed,
    bound,
    targets,
    backends,
    plan: { waitingFor },
  } = assessment;
  // With a desired state, the other target groups count only while they serve in a move.
  const matters = (arn: string): boolean =>
    !desired ||
    bound.some((each) => each.arn === arn) ||
    waitingFor.some(({ move }) => move?.from.id === arn);
  const zones = (desired ?? observed).loadBalancer?.subnetMappings.map(({ zone }) => zone);
  const others = new Map([...targets].filter(([arn]) => matters(arn)));
  const states = targetStates(desired, [...observed.targetGroups, ...bound], others, done);
  return { ...judgeReach(service, backends, states, { waitingFor, refused: done.refused, zones }), states };
}
