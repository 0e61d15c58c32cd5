import {
  assessCluster,
  planBackendGroupRemoval,
  planNodeRules,
  usersOf,
} from '../../shared/inspect/assess-cluster.ts';
import type { View } from '../../shared/inspect/view.ts';
import { backendGroupName } from '../../shared/model/names.ts';
import { findBackendGroup } from '../../shared/model/node-rules.ts';
import type { Service } from '../../shared/model/objects.ts';
import { backendGroupTags } from '../../shared/model/ownership.ts';
import { planTags } from '../../shared/model/plan-settings.ts';
import { fullName, isWanted } from '../../shared/model/service.ts';
import { refTo, type Step } from '../../shared/model/steps.ts';
import { Preview } from './preview.ts';
import type { ServicePlan } from './report.ts';
import type { Subject } from './subjects.ts';
import { withinRange } from './unknown.ts';

/** What the subjects need of the backend group and of the rules on the nodes. */
async function provision(view: View, subjects: Subject[]): Promise<Step[]> {
  const { cluster, settings, inventory } = view;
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
  const needs = await assessCluster(new Preview(view, edits));
  const { backendGroup: group } = needs;
  if (!group && !needs.needsBackendGroup) return [];

  const on = refTo('security-group', group ?? { name: backendGroupName(cluster) });
  const tags = backendGroupTags(cluster, settings.defaultTags);
  const own: Step[] = group
    ? planTags(on, group.tags, tags)
    : [{ kind: 'create-security-group', on, description: '', tags }];
  return [...own, ...planNodeRules(needs, await inventory.securityGroups(), on.id ?? on.name)];
}

/** The backend group goes once no Service wants a load balancer, and none is left that carries it. */
async function removal(view: View, subjects: Subject[], plans: ServicePlan[]): Promise<Step[]> {
  const groups = await view.inventory.securityGroups();
  const group = findBackendGroup(groups, view.cluster);
  if (!group) return [];
  const planned = new Set(subjects.map(({ name }) => fullName(name)));
  const others = (await view.services()).filter((service) => !planned.has(fullName(service)));
  const going = plans
    .flatMap(({ changes }) => changes)
    .filter(({ action, kind }) => action === 'delete' && kind === 'load-balancer');
  const staying = (await usersOf(view.inventory, group)).filter(
    (user) => !going.some(({ name }) => name === user),
  );
  const needed = staying.length > 0 || others.some((service) => isWanted(service, view.settings));
  return needed ? [] : planBackendGroupRemoval(group, groups);
}

/** The steps of the cluster key, once the subjects are as their plans say. */
export function planCluster(view: View, subjects: Subject[], plans: ServicePlan[]): Promise<Step[]> {
  return subjects.some(({ after }) => after && isWanted(after, view.settings))
    ? provision(view, subjects)
    : removal(view, subjects, plans);
}
