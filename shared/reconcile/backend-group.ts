import { apply } from '../aws/apply.ts';
import { nameTakenFailure } from '../aws/created.ts';
import { createSecurityGroup } from '../aws/security-groups.ts';
import { asFailure, type Failure } from '../core/failure.ts';
import { SERVICES } from '../kube/api.ts';
import type { SecurityGroup } from '../model/aws.ts';
import { backendGroupName } from '../model/names.ts';
import { backendGroupTags, sameOwner } from '../model/owner-tags.ts';
import { fullName, isReady, isWanted } from '../model/service.ts';
import { isReported } from '../model/status.ts';
import { refTo } from '../model/steps.ts';
import { assessCluster, type ClusterNeeds, planBackendGroup } from '../observe/assess-cluster.ts';
import { readOwnSet } from '../observe/evidence.ts';
import { requestWithin } from '../queue/messages.ts';
import { noNodeSecurityGroup } from '../service/warnings.ts';
import { type LiveContext, now, requestClusterReconcile } from './context.ts';
import { deleteResources } from './finalize.ts';
import { DONE, failed, type Outcome } from './outcome.ts';
import { warn } from './report.ts';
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

/** `groupId` is the security group that the failure concerns. Without one, it concerns all. */
type Obstacle = { failure: Failure; groupId?: string };

async function provide(context: LiveContext, needs: ClusterNeeds): Promise<Obstacle[]> {
  const { snapshot, inventory, log } = context;
  try {
    const group = needs.backendGroup ?? (await createBackendGroup(context));
    const steps = await planBackendGroup(snapshot, needs, group);
    // One full security group does not keep the others closed.
    const applied = await apply(inventory.aws, steps, log, () => true);
    return applied.failed.map(({ step, failure }) => ({ failure, groupId: step.on.id }));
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
  for (const [service, { groupIds, withoutGroup }] of groupsOf) {
    const { failure } = obstacles.find(({ groupId }) => !groupId || groupIds.includes(groupId)) ?? {};
    if (failure && failure.kind !== 'blocked' && failure.kind !== 'invalid') continue;
    const obstacle = failure?.message;
    if (obstacle) await warn(context, service, 'NodeRules', obstacle);
    const unadmitted = noNodeSecurityGroup(withoutGroup, context.settings.clusterName);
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

async function remove(context: LiveContext): Promise<Outcome> {
  const { snapshot, settings, inventory } = context;
  const set = await readOwnSet(inventory, snapshot.cluster.uid);
  if (!set || set.users.length > 0) return DONE;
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
  const needs = await assessCluster(context.snapshot);
  if (needs.wanted.length === 0) return remove(context);
  if (context.settings.mode === 'sweeper' || (!needs.backendGroup && !needs.needsBackendGroup)) return DONE;
  const obstacles = await provide(context, needs);
  await tellServices(context, needs, obstacles);
  return obstacles[0] ? failed(obstacles[0].failure) : DONE;
}
