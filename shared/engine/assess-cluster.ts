import pMap from 'p-map';
import type { SecurityGroup } from '../model/aws.ts';
import type { NodeRules } from '../model/desired.ts';
import { isHeld } from '../model/handover.ts';
import type { Service } from '../model/kubernetes.ts';
import { ownerFor } from '../model/names.ts';
import { backendGroupTags, findBackendGroup } from '../model/owner-tags.ts';
import { isWanted } from '../model/service.ts';
import { refTo, type Step } from '../model/steps.ts';
import { planAllNodeRules } from '../node-rules/plan.ts';
import { planTags } from '../load-balancer/plan/tags-and-attributes.ts';
import type { RequiredNodeRules } from '../node-rules/placement.ts';
import { parseService } from '../sources/service/parse.ts';
import { isUnsettled } from '../targets/wanted.ts';
import { mayLackGroups, readAdmissions } from '../node-rules/read-senders.ts';
import { readBackends } from '../targets/read-backends.ts';
import { readBindings } from '../bindings/read.ts';
import { readBoundAdmissions } from '../node-rules/bound-rules.ts';
import { readRequiredNodeRules } from '../node-rules/read-required.ts';
import type { ClusterSnapshot } from '../cluster/snapshot.ts';
import { type KnownNeeds, readSpareRules } from '../node-rules/read-spare.ts';

/** What the wanted Services need of the cluster's own reconcile. */
export interface ClusterNeeds {
  wanted: Service[];
  backendGroup: SecurityGroup | undefined;
  needsBackendGroup: boolean;
  ranges: NodeRules;
  /** berth's direct rules that nothing needs any more. */
  spare: NodeRules;
  /** For each Service, the rules that it needs, and the targets that have no security group to choose. */
  groupsOf: Map<Service, RequiredNodeRules>;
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
    spare: new Map(),
    groupsOf: new Map(),
  };
  const known: KnownNeeds = { required: needs.ranges, anywhere: [], lasting: [], loadBalancers: new Set() };

  const add = async (listed: Service): Promise<void> => {
    const service = parseService(listed, settings);
    needs.needsBackendGroup ||= service.config?.usesBackendGroup === true;
    if (isHeld(service)) return;
    if (service.handover) inventory.forgetOwner(service.handover.loadBalancerArn);
    // A Service that has what it asks for needs no reading of its resources.
    const settled = !service.handover && (!backendGroup || (service.entries && !isUnsettled(service)));
    const owned =
      settled && !(await mayLackGroups(snapshot, service))
        ? undefined
        : await inventory.owned(ownerFor(service, cluster));
    const { groups } = await readBindings(snapshot, service);
    const forBound = await readBoundAdmissions(snapshot, service, groups);
    known.lasting.push(...forBound.flatMap(({ rules = [] }) => rules));
    for (const arn of groups.flatMap(({ loadBalancerArns }) => loadBalancerArns)) {
      known.loadBalancers.add(arn);
    }
    const toAdmit = [...(await readAdmissions(snapshot, service, owned)), ...forBound];
    // Direct rules are deleted with the backend group, so they need one although no NLB may carry it.
    needs.needsBackendGroup ||= toAdmit.some(({ rules }) => rules);
    known.anywhere.push(...toAdmit.flatMap(({ rules = [] }) => rules));
    if (toAdmit.length > 0) for (const { arn } of owned?.loadBalancers ?? []) known.loadBalancers.add(arn);
    const types = toAdmit.map(({ targetType }) => targetType);
    const backends = await readBackends(snapshot, service, { types });
    const required = await readRequiredNodeRules(snapshot, service, toAdmit, backends);
    if (toAdmit.length > 0) needs.groupsOf.set(listed, required);
    for (const [id, ranges] of required.ranges) {
      needs.ranges.set(id, [...(needs.ranges.get(id) ?? []), ...ranges]);
    }
  };
  await pMap(wanted, add, { concurrency: 100 });
  return { ...needs, spare: await readSpareRules(snapshot, known) };
}

/** What a backend group that exists has yet to get: its node rules, and its tags. */
export async function planBackendGroup(
  { cluster, settings, inventory }: ClusterSnapshot,
  needs: ClusterNeeds,
  backendGroup: SecurityGroup,
): Promise<Step[]> {
  const ofServices = needs.wanted.flatMap((service) => needs.groupsOf.get(service)?.ranges ?? []);
  const tags = backendGroupTags(cluster, settings.defaultTags);
  return [
    ...planAllNodeRules(ofServices, needs.spare, await inventory.securityGroups(), backendGroup.id),
    ...planTags(refTo('security-group', backendGroup), backendGroup.tags, tags),
  ];
}
