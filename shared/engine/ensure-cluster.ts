import { intersectionBy } from 'es-toolkit';
import { apply } from '../aws/apply.ts';
import { nameTakenFailure } from '../aws/created.ts';
import { createSecurityGroup } from '../aws/security-groups.ts';
import { asFailure, type Failure, hasCode } from '../core/failure.ts';
import { SERVICES } from '../kube/api.ts';
import { type Rule, ruleId, type SecurityGroup } from '../model/aws.ts';
import { BACKEND_GROUP } from '../model/desired.ts';
import { backendGroupName } from '../model/names.ts';
import { backendGroupTags, sameOwner } from '../model/owner-tags.ts';
import { fullName, isReady, isWanted } from '../model/service.ts';
import { isReported } from '../model/status.ts';
import { refTo, type Step } from '../model/steps.ts';
import { assessCluster, type ClusterNeeds, planBackendGroup } from './assess-cluster.ts';
import { readOwnSet } from '../orphans/read-evidence.ts';
import { findOtherClusterUsingRules } from '../orphans/read-traffic.ts';
import { planAllNodeRules, survivesFailure } from '../node-rules/plan.ts';
import { nodesChanged, requestWithin } from '../queue/messages.ts';
import { isNodeRule, type RequiredNodeRules } from '../node-rules/placement.ts';
import { noNodeSecurityGroup } from '../load-balancer/warnings.ts';
import { type LiveContext, now, requestClusterReconcile } from './context.ts';
import { deleteResources } from '../controller/reconcile/finalize.ts';
import { DONE, failed, type Outcome } from './outcome.ts';
import { warn } from '../sources/service/report.ts';
import { nodeRulesRefused } from './verdict.ts';

/** The cluster's own reconcile is the one writer of the shared backend group and of the node rules. */

async function createBackendGroup({ snapshot, log }: LiveContext): Promise<SecurityGroup> {
  const { cluster, settings, inventory } = snapshot;
  const [name, tags] = [backendGroupName(cluster), backendGroupTags(cluster, settings.defaultTags)];
  const description = `berth: marks the load balancers of ${cluster.name}`;
  const group = await createSecurityGroup(inventory.aws, name, description, tags);
  if (!sameOwner(group.tags, tags)) throw nameTakenFailure(refTo('security-group', group));
  log.info(`create security group ${name}`, { action: 'create-security-group', resource: group.id });
  return group;
}

/** `step` is the one that failed. Without one, the failure concerns every Service. */
type Obstacle = { failure: Failure; step?: Step };

const QUOTA =
  'The quota is "Inbound or outbound rules per security group", 60 by default. Raise it in Service Quotas, ' +
  'remove rules, or use fewer ports and source ranges on NLBs without security groups.';

function explained({ failure }: Obstacle): string {
  const isFull = hasCode(failure, 'RulesPerSecurityGroupLimitExceeded');
  return isFull ? `${failure.message.replace(/\.?$/, '.')} ${QUOTA}` : failure.message;
}

function holdsUp({ step }: Obstacle, { ranges }: RequiredNodeRules): boolean {
  if (!step) return true;
  const needed = ranges.get(step.on.id ?? '') ?? [];
  if (step.kind !== 'grant') return needed.some(({ source }) => source !== BACKEND_GROUP);
  const asNeeded = (rule: Rule): Rule => (isNodeRule(rule) ? { ...rule, source: BACKEND_GROUP } : rule);
  return intersectionBy(step.rules.map(asNeeded), needed, ruleId).length > 0;
}

async function provide(context: LiveContext, needs: ClusterNeeds): Promise<Obstacle[]> {
  const { snapshot, inventory, log } = context;
  try {
    const group = needs.backendGroup ?? (await createBackendGroup(context));
    const steps = await planBackendGroup(snapshot, needs, group);
    return (await apply(inventory.aws, steps, log, survivesFailure)).failed;
  } catch (error) {
    return [{ failure: asFailure(error) }];
  }
}

/** The backend group has no Kubernetes object of its own. Each Service that it holds up says so in its condition. */
async function tellServices(
  context: LiveContext,
  { groupsOf }: ClusterNeeds,
  obstacles: Obstacle[],
): Promise<void> {
  for (const [service, required] of groupsOf) {
    const found = obstacles.find((each) => holdsUp(each, required));
    if (found && found.failure.kind !== 'blocked' && found.failure.kind !== 'invalid') continue;
    const obstacle = found && explained(found);
    if (obstacle) await warn(context, service, 'NodeRules', obstacle);
    const unadmitted = noNodeSecurityGroup(required.withoutGroup, context.settings.clusterName);
    const isNews = obstacle
      ? service.ready?.reason !== 'Invalid' && !isReported(service, nodeRulesRefused(obstacle))
      : service.diagnosed?.code === 'NodeRulesRefused' ||
        (isReady(service) && !isReported(service, ...unadmitted));
    if (!isNews) continue;
    const { correlationId } = context.request;
    const request = { v: 1, service: fullName(service), scope: 'full', obstacle, correlationId } as const;
    context.followUps.push(requestWithin(request, 1, now(context)));
  }
}

/** For rules that do not go with the backend group, because that stays or is missing. */
async function revokeSpare(
  { inventory, settings, log }: LiveContext,
  { spare }: ClusterNeeds,
): Promise<Outcome> {
  if (settings.mode === 'sweeper') return DONE;
  const steps = planAllNodeRules([], spare, await inventory.securityGroups(), '');
  const { failure } = await apply(inventory.aws, steps, log, survivesFailure);
  return failure ? failed(failure) : DONE;
}

async function remove(context: LiveContext, needs: ClusterNeeds): Promise<Outcome> {
  const { snapshot, settings, inventory } = context;
  const set = await readOwnSet(inventory, snapshot.cluster.uid);
  if (!set || set.users.length > 0 || (await findOtherClusterUsingRules(inventory, set))) {
    return revokeSpare(context, needs);
  }
  try {
    const sources = { inventory, snapshot, services: await snapshot.services() };
    const [outcome] = await deleteResources(context, sources, set);
    return outcome;
  } finally {
    // A Service that came meanwhile may have seen the rules just before they went.
    const services = await snapshot.cluster.kube.list(SERVICES);
    if (services.some((service) => isWanted(service, settings))) requestClusterReconcile(context);
  }
}

export async function reconcileCluster(context: LiveContext): Promise<Outcome> {
  const { nodes, correlationId } = context.request;
  if (nodes) context.followUps.push(nodesChanged('targets', correlationId, now(context)));
  context.request = { ...context.request, nodes: undefined };

  const needs = await assessCluster(context.snapshot);
  if (needs.wanted.length === 0) return remove(context, needs);
  if (context.settings.mode === 'sweeper' || (!needs.backendGroup && !needs.needsBackendGroup)) return DONE;
  const obstacles = await provide(context, needs);
  await tellServices(context, needs, obstacles);
  return obstacles[0] ? failed(obstacles[0].failure) : DONE;
}
