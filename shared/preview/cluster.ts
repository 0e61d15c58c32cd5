import type { Service } from '../model/kubernetes.ts';
import { backendGroupName } from '../model/names.ts';
import { backendGroupTags, findBackendGroup } from '../model/owner-tags.ts';
import { fullName, isWanted } from '../model/service.ts';
import { refTo, type Step } from '../model/steps.ts';
import { assessCluster, usersOf } from '../observe/assess-cluster.ts';
import type { ClusterSnapshot } from '../observe/snapshot.ts';
import { planBackendGroupRemoval, planNodeRules } from '../plan/backend-group.ts';
import { planTags } from '../plan/tags-and-attributes.ts';
import type { ServicePlan } from './report.ts';
import { Preview } from './snapshot.ts';
import { withinRange } from './stand-ins.ts';
import type { Subject } from './subjects.ts';

/** What the subjects need of the backend group and of the rules on the nodes. */
async function provision(snapshot: ClusterSnapshot, subjects: Subject[]): Promise<Step[]> {
  const { cluster, settings, inventory } = snapshot;
  const inRange = (port: number | undefined): number | undefined => withinRange(port, settings.nodePortRange);
  const allocated = ({ spec, ...rest }: Service): Service => ({
    ...rest,
    spec: {
      ...spec,
      ports: spec.ports.map((port) => ({ ...port, nodePort: inRange(port.nodePort) })),
      healthCheckNodePort: inRange(spec.healthCheckNodePort),
    },
  });
  const edits = subjects.flatMap(({ before, after }) =>
    after ? { before, after: after === before ? after : allocated(after) } : [],
  );
  const needs = await assessCluster(new Preview(snapshot, edits));
  const { backendGroup: group } = needs;
  if (!group && !needs.needsBackendGroup) return [];

  const on = refTo('security-group', group ?? { name: backendGroupName(cluster) });
  const tags = backendGroupTags(cluster, settings.defaultTags);
  const own: Step[] = group
    ? planTags(on, group.tags, tags)
    : [{ kind: 'create-security-group', on, description: '', tags }];
  return [...own, ...planNodeRules(needs.ranges, await inventory.securityGroups(), on.id ?? on.name)];
}

/** The backend group goes once no Service wants a load balancer, and none is left that carries it. */
async function removal(
  snapshot: ClusterSnapshot,
  subjects: Subject[],
  plans: ServicePlan[],
): Promise<Step[]> {
  const groups = await snapshot.inventory.securityGroups();
  const group = findBackendGroup(groups, snapshot.cluster);
  if (!group) return [];
  const planned = new Set(subjects.map(({ name }) => fullName(name)));
  const others = (await snapshot.services()).filter((service) => !planned.has(fullName(service)));
  const going = plans
    .flatMap(({ changes }) => changes)
    .filter(({ action, kind }) => action === 'delete' && kind === 'load-balancer');
  const staying = (await usersOf(snapshot.inventory, group)).filter(
    (user) => !going.some(({ name }) => name === user),
  );
  const needed = staying.length > 0 || others.some((service) => isWanted(service, snapshot.settings));
  return needed ? [] : planBackendGroupRemoval(group, groups);
}

/** The steps of the cluster key, once the subjects are as their plans say. */
export function planCluster(
  snapshot: ClusterSnapshot,
  subjects: Subject[],
  plans: ServicePlan[],
): Promise<Step[]> {
  return subjects.some(({ after }) => after && isWanted(after, snapshot.settings))
    ? provision(snapshot, subjects)
    : removal(snapshot, subjects, plans);
}
