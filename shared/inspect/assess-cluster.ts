import pMap from 'p-map';
import type { Inventory } from '../aws/inventory.ts';
import type { SecurityGroup } from '../model/cloud.ts';
import { keyFor } from '../model/desired.ts';
import { NODE_RULE_DESCRIPTION } from '../model/names.ts';
import {
  findBackendGroup,
  isOwnNodeRule,
  missingRanges,
  reachesOf,
  type PortRange,
} from '../model/node-rules.ts';
import type { Service } from '../model/objects.ts';
import { backendGroupTags } from '../model/ownership.ts';
import { planTags } from '../model/plan-settings.ts';
import { isReady, isWanted } from '../model/service.ts';
import { readSpec } from '../model/spec.ts';
import { refTo, type Step } from '../model/steps.ts';
import { readBackends, readNodeNeeds } from './backends.ts';
import type { View } from './view.ts';

/** What the wanted Services need of the cluster key. */
export interface ClusterNeeds {
  wanted: Service[];
  backendGroup: SecurityGroup | undefined;
  needsBackendGroup: boolean;
  /** By node group. */
  ranges: Map<string, PortRange[]>;
}

export async function assessCluster(view: View): Promise<ClusterNeeds> {
  const { settings, cluster, inventory } = view;
  const backendGroup = findBackendGroup(await inventory.securityGroups(), cluster);
  const wanted = (await view.services()).filter((service) => isWanted(service, settings));
  const needs: ClusterNeeds = { wanted, backendGroup, needsBackendGroup: false, ranges: new Map() };

  const add = async (service: Service): Promise<void> => {
    const { spec } = readSpec(service, settings);
    needs.needsBackendGroup ||= spec?.usesBackendGroup === true;
    // A Service that is ready has what it asks for, so its resources need not be read.
    const settled = !backendGroup || (spec && isReady(service));
    const owned = settled ? undefined : await inventory.owned(keyFor(service, cluster));
    const reaches = reachesOf(service, spec, owned, backendGroup?.id);
    const backends = await readBackends(view, service, {
      types: reaches.map(({ targetType }) => targetType),
    });
    for (const [id, ranges] of (await readNodeNeeds(view, service, reaches, backends)).ranges) {
      needs.ranges.set(id, [...(needs.ranges.get(id) ?? []), ...ranges]);
    }
  };
  await pMap(wanted, add, { concurrency: 100 });
  return needs;
}

export function planNodeRules(needs: ClusterNeeds, all: SecurityGroup[], backendGroupId: string): Step[] {
  return [...needs.ranges].flatMap(([id, ranges]): Step[] => {
    const group = all.find((each) => each.id === id);
    const rules = missingRanges(group, ranges, backendGroupId).map((range) => ({
      ...range,
      source: backendGroupId,
      description: NODE_RULE_DESCRIPTION,
    }));
    return rules.length > 0
      ? [{ kind: 'grant', on: refTo('security-group', group ?? { name: id, id }), rules }]
      : [];
  });
}

/** What a backend group that exists has yet to get: its node rules, and its tags. */
export async function planBackendGroup(
  view: View,
  needs: ClusterNeeds,
  group: SecurityGroup,
): Promise<Step[]> {
  const tags = backendGroupTags(view.cluster, view.settings.defaultTags);
  return [
    ...planNodeRules(needs, await view.inventory.securityGroups(), group.id),
    ...planTags(refTo('security-group', group), group.tags, tags),
  ];
}

/** The names of the load balancers that still carry the backend group. */
export async function usersOf(inventory: Inventory, backendGroup: SecurityGroup): Promise<string[]> {
  return (await inventory.loadBalancers())
    .filter(({ securityGroups }) => securityGroups.includes(backendGroup.id))
    .map(({ name }) => name);
}

/** Rules are found by the group that they cite. Those that others made stay (safety rule 7). */
export function planBackendGroupRemoval(backendGroup: SecurityGroup, all: SecurityGroup[]): Step[] {
  const revokes = all.flatMap((group): Step[] => {
    const rules = group.ingress.filter((rule) => isOwnNodeRule(rule, backendGroup.id));
    return rules.length > 0 ? [{ kind: 'revoke', on: refTo('security-group', group), rules }] : [];
  });
  return [...revokes, { kind: 'delete', on: refTo('security-group', backendGroup) }];
}
