import { apply } from '../aws/apply.ts';
import { nameTaken } from '../aws/created.ts';
import { createSecurityGroup } from '../aws/security-groups.ts';
import {
  assessCluster,
  planBackendGroup,
  planBackendGroupRemoval,
  usersOf,
  type ClusterNeeds,
} from '../inspect/assess-cluster.ts';
import { SERVICES } from '../kube/api.ts';
import type { SecurityGroup } from '../model/cloud.ts';
import { Failure } from '../model/failure.ts';
import { backendGroupName } from '../model/names.ts';
import { backendGroupTags, sameOwner } from '../model/ownership.ts';
import { isWanted } from '../model/service.ts';
import { refTo } from '../model/steps.ts';
import { hintCluster, type LivePass } from './pass.ts';
import { carryOut } from './remove.ts';
import { warn } from './report.ts';

/** The cluster key is the one writer of the shared backend group and of the rules on node groups. */

async function createBackendGroup({
  view: { cluster },
  settings,
  inventory,
  log,
}: LivePass): Promise<SecurityGroup> {
  const [name, tags] = [backendGroupName(cluster), backendGroupTags(cluster, settings.defaultTags)];
  const group = await createSecurityGroup(
    inventory.aws,
    name,
    `berth: marks the load balancers of ${cluster.name}`,
    tags,
  );
  if (!sameOwner(group.tags, tags)) throw nameTaken(refTo('security-group', group));
  log.info(`create security group ${name}`, { action: 'create-security-group', resource: group.id });
  return group;
}

async function provide(pass: LivePass, needs: ClusterNeeds): Promise<void> {
  const { view, inventory, log } = pass;
  const group = needs.backendGroup ?? (await createBackendGroup(pass));
  const steps = await planBackendGroup(view, needs, group);
  // One full node group does not keep the others closed.
  const { failure } = await apply(inventory.aws, steps, log, () => true);
  if (failure) throw failure;
}

async function remove(pass: LivePass, group: SecurityGroup): Promise<void> {
  const { view, settings, inventory } = pass;
  if ((await usersOf(inventory, group)).length > 0) return;
  try {
    const why = 'no Service wants a load balancer, and none carries the backend group';
    await carryOut(
      pass,
      { action: 'delete', why },
      planBackendGroupRemoval(group, await inventory.securityGroups()),
    );
  } finally {
    // A Service that came meanwhile may have seen the rules just before they went.
    if ((await view.cluster.kube.list(SERVICES)).some((service) => isWanted(service, settings))) {
      hintCluster(pass);
    }
  }
}

export async function reconcileCluster(pass: LivePass): Promise<void> {
  const needs = await assessCluster(pass.view);
  if (needs.wanted.length === 0) return needs.backendGroup && remove(pass, needs.backendGroup);
  if (pass.settings.mode === 'sweeper' || (!needs.backendGroup && !needs.needsBackendGroup)) return;
  try {
    await provide(pass, needs);
  } catch (error) {
    // The cluster key has no object of its own, so the Services are told.
    if (error instanceof Failure && (error.kind === 'blocked' || error.kind === 'invalid')) {
      for (const service of needs.wanted) await warn(pass, service, 'NodeRules', error.message);
    }
    throw error;
  }
}
