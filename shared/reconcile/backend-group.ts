import { apply } from '../aws/apply.ts';
import { nameTakenFailure } from '../aws/created.ts';
import { createSecurityGroup } from '../aws/security-groups.ts';
import { Failure } from '../core/failure.ts';
import { SERVICES } from '../kube/api.ts';
import type { SecurityGroup } from '../model/aws.ts';
import { backendGroupName } from '../model/names.ts';
import { backendGroupTags, sameOwner } from '../model/owner-tags.ts';
import { isWanted } from '../model/service.ts';
import { refTo } from '../model/steps.ts';
import { assessCluster, type ClusterNeeds, planBackendGroup } from '../observe/assess-cluster.ts';
import { readOwnSet } from '../observe/evidence.ts';
import { type LiveContext, requestClusterReconcile } from './context.ts';
import { deleteResources } from './finalize.ts';
import { DONE, type Outcome } from './outcome.ts';
import { warn } from './report.ts';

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

async function provide(context: LiveContext, needs: ClusterNeeds): Promise<void> {
  const { snapshot, inventory, log } = context;
  const group = needs.backendGroup ?? (await createBackendGroup(context));
  const steps = await planBackendGroup(snapshot, needs, group);
  // One full security group does not keep the others closed.
  const { failure } = await apply(inventory.aws, steps, log, () => true);
  if (failure) throw failure;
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
  try {
    await provide(context, needs);
    return DONE;
  } catch (error) {
    // The backend group has no Kubernetes object of its own, so the Services are told.
    if (error instanceof Failure && (error.kind === 'blocked' || error.kind === 'invalid')) {
      for (const service of needs.wanted) await warn(context, service, 'NodeRules', error.message);
    }
    throw error;
  }
}
