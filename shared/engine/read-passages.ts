// Reads the security groups between a load balancer and its targets, whoever wrote their rules.
import { compact, groupBy, uniq } from 'es-toolkit';
import pMap from 'p-map';
import type { ClusterSnapshot, OwnerInCluster } from '../cluster/snapshot.ts';
import { isAttached, type LoadBalancer, type Rule, type SecurityGroup } from '../model/aws.ts';
import { EVERYONE } from '../model/cidr.ts';
import { type Group, isBound, isFilled, type ObservedState } from '../model/group.ts';
import { refToBackendGroup } from '../model/owner-tags.ts';
import { BACKEND_GROUP, groupWithId } from '../model/rules.ts';
import { readFirewalls } from '../node-rules/read-placement.ts';
import { type Admission, readSubnetRanges, seesClients } from '../node-rules/read-senders.ts';
import { type Backends, stateOf } from '../targets/backends.ts';

/** The targets that have one port and the same security groups. */
export interface TargetSet {
  ids: string[];
  port: number;
  addresses: string[];
  groups: string[];
  ingress: Rule[];
}

/** The way from a load balancer to the targets of one group. */
export interface Passage {
  group: Group;
  front: LoadBalancer;
  /** The load balancer's outbound rules. Absent if they let everything out, or are unknown. */
  egress?: Rule[];
  sets: TargetSet[];
  /** Who arrives at the targets. Absent if berth's own node rules admit them. */
  arrivals?: { subnets: string[]; seesClients: boolean };
}

/** Undefined if EC2 does not list them all. */
export async function readGroupsOf(
  { inventory }: ClusterSnapshot,
  { vpcId, securityGroups }: LoadBalancer,
): Promise<SecurityGroup[] | undefined> {
  const all = await (vpcId === inventory.aws.vpcId
    ? inventory.securityGroups()
    : inventory.securityGroupsOf(vpcId));
  const found = compact(securityGroups.map((id) => groupWithId(all, id)));
  return found.length === securityGroups.length ? found : undefined;
}

interface Seen {
  observed: ObservedState;
  backends: Backends;
  admissions: Admission[];
  securityGroups: SecurityGroup[];
  closedGroups: string[];
}

async function readSets(
  snapshot: ClusterSnapshot,
  { backend, wanted }: Group,
  seen: Seen,
): Promise<TargetSet[]> {
  const { instances } = stateOf(seen.backends, backend.service);
  const firewalls = await readFirewalls(snapshot, backend, seen.backends);
  const groupsOf = new Map(
    firewalls.flatMap(({ ids, groups }) => ids.map((id) => [id, groups.toSorted()] as const)),
  );
  const alike = groupBy(wanted?.targets ?? [], ({ id, port }) => `${groupsOf.get(id)?.join()} ${port}`);
  return Object.values(alike).flatMap((targets) => {
    const groups = groupsOf.get(targets[0]?.id ?? '') ?? [];
    const found = compact(groups.map((id) => groupWithId(seen.securityGroups, id)));
    if (!targets[0] || found.length === 0 || found.length < groups.length) return [];
    const ids = uniq(targets.map(({ id }) => id));
    const addresses =
      backend.targetType === 'ip'
        ? ids
        : compact(ids.map((id) => instances.get(id)?.interfaces[0]?.addresses[0]));
    return {
      ids,
      port: targets[0].port,
      addresses,
      groups,
      ingress: found.flatMap(({ ingress }) => ingress),
    };
  });
}

/** Unless `all` are asked for, this leaves out the passages that are open by berth's rules and AWS's default. */
export async function readPassages(
  { snapshot }: OwnerInCluster,
  seen: Seen,
  all = false,
): Promise<Passage[]> {
  const { observed, admissions, securityGroups, closedGroups } = seen;
  const { id: backendGroup = '' } = refToBackendGroup(securityGroups, snapshot.cluster);
  const read = async (group: Group): Promise<Passage[]> => {
    const front = isBound(group) ? group.front : (group.front ?? observed.loadBalancer);
    if (!front) return [];
    const groups = await readGroupsOf(snapshot, front);
    const egress = groups?.length ? groups.flatMap((each) => each.egress) : undefined;
    const everywhere = EVERYONE[group.ipAddressType === 'ipv6' ? 1 : 0];
    const letsAllOut =
      egress?.some(({ protocol, source }) => protocol === '-1' && source === everywhere) ?? true;
    const isAdmitted = admissions.some(
      ({ backend, rules, rulesBeside }) =>
        backend === group.backend &&
        !rulesBeside &&
        (rules[0]?.source !== BACKEND_GROUP || front.securityGroups.includes(backendGroup)),
    );
    if (letsAllOut && isAdmitted && !all) return [];
    const passage = {
      group,
      front,
      egress: letsAllOut ? undefined : egress,
      sets: await readSets(snapshot, group, seen),
    };
    if (isAdmitted && closedGroups.length === 0) return [passage];
    const hides = front.type === 'application' || group.backend.link === 'transit';
    const subnets = await readSubnetRanges(snapshot, front);
    return [
      { ...passage, arrivals: { subnets, seesClients: !hides && (await seesClients(snapshot, group)) } },
    ];
  };
  return (
    await pMap(observed.targetGroups.filter(isAttached).filter(isFilled), read, { concurrency: 4 })
  ).flat();
}
