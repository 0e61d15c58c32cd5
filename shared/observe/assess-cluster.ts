import pMap from 'p-map';
import type { SecurityGroup } from '../model/aws.ts';
import type { NodeRules } from '../model/desired.ts';
import type { Service } from '../model/kubernetes.ts';
import { ownerFor } from '../model/names.ts';
import { backendGroupTags, findBackendGroup } from '../model/owner-tags.ts';
import { isWanted } from '../model/service.ts';
import { refTo, type Step } from '../model/steps.ts';
import { planNodeRules } from '../plan/backend-group.ts';
import { planTags } from '../plan/tags-and-attributes.ts';
import { backendsToAdmit } from '../service/node-rules.ts';
import { parseService } from '../service/parse.ts';
import { isUnsettled } from '../service/targets.ts';
import { readBackends } from './backends.ts';
import { readRequiredNodeRules } from './node-rules.ts';
import type { ClusterSnapshot } from './snapshot.ts';

/** What the wanted Services need of the cluster's own reconcile. */
export interface ClusterNeeds {
  wanted: Service[];
  backendGroup: SecurityGroup | undefined;
  needsBackendGroup: boolean;
  ranges: NodeRules;
  /** For each Service, the ids of the security groups in which it needs rules, and the targets that have none to choose. */
  groupsOf: Map<Service, { groupIds: string[]; withoutGroup: string[] }>;
}

export async function assessCluster(snapshot: ClusterSnapshot): Promise<ClusterNeeds> {
  const { settings, cluster, inventory } = snapshot;
  const backendGroup = findBackendGroup(await inventory.securityGroups(), cluster);
  const wanted = (await snapshot.services()).filter((service) => isWanted(service, settings));
  const needs: ClusterNeeds = {
    wanted,
    backendGroup,
    needsBackendGroup: false,
    ranges: new Map(),
    groupsOf: new Map(),
  };

  const add = async (listed: Service): Promise<void> => {
    const service = parseService(listed, settings);
    needs.needsBackendGroup ||= service.config?.usesBackendGroup === true;
    // A Service that has what it asks for needs no reading of its resources.
    const settled = !backendGroup || (service.config && !isUnsettled(service));
    const owned = settled ? undefined : await inventory.owned(ownerFor(service, cluster));
    const toAdmit = backendsToAdmit(service, owned, backendGroup?.id);
    const types = toAdmit.map(({ targetType }) => targetType);
    const backends = await readBackends(snapshot, service, { types });
    const required = await readRequiredNodeRules(snapshot, service, toAdmit, backends);
    const { withoutGroup } = required;
    if (toAdmit.length > 0) {
      needs.groupsOf.set(listed, { groupIds: [...required.ranges.keys()], withoutGroup });
    }
    for (const [id, ranges] of required.ranges) {
      needs.ranges.set(id, [...(needs.ranges.get(id) ?? []), ...ranges]);
    }
  };
  await pMap(wanted, add, { concurrency: 100 });
  return needs;
}

/** What a backend group that exists has yet to get: its node rules, and its tags. */
export async function planBackendGroup(
  { cluster, settings, inventory }: ClusterSnapshot,
  needs: ClusterNeeds,
  backendGroup: SecurityGroup,
): Promise<Step[]> {
  const tags = backendGroupTags(cluster, settings.defaultTags);
  return [
    ...planNodeRules(needs.ranges, await inventory.securityGroups(), backendGroup.id),
    ...planTags(refTo('security-group', backendGroup), backendGroup.tags, tags),
  ];
}
