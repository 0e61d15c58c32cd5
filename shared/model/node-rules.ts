import { contains } from './cidr.ts';
import type { HealthCheck, Instance, Owned, Rule, SecurityGroup } from './cloud.ts';
import { NODE_HEALTH_PORT } from './health-check.ts';
import { transportsOf } from './ingress.ts';
import { backendGroupName, NODE_RULE_DESCRIPTION, type ClusterIdentity } from './names.ts';
import type { Service } from './objects.ts';
import { clusterTags, sameOwner } from './ownership.ts';
import { isFollowed } from './plan-targets.ts';
import type { Settings } from './settings.ts';
import type { Spec } from './spec.ts';
import { selectedInstances, selectionOf, wantedTargets, type Backends, type Selection } from './targets.ts';

/** What a target group needs to reach, and how it checks it. */
export type Reach = Selection & { healthCheck: HealthCheck };

export interface Firewalls {
  groups: SecurityGroup[];
  /** The groups of the interface that holds each pod address. */
  podGroups: ReadonlyMap<string, string[]>;
}

export type PortRange = Omit<Rule, 'source'>;

export interface NodeNeeds {
  /** By security group id. */
  ranges: Map<string, PortRange[]>;
  /** Targets for which no group could be chosen. */
  unplaced: string[];
}

export function findBackendGroup(
  groups: SecurityGroup[],
  cluster: ClusterIdentity,
): SecurityGroup | undefined {
  const name = backendGroupName(cluster);
  return groups.find((group) => group.name === name && sameOwner(group.tags, clusterTags(cluster)));
}

export function isOwnNodeRule({ source, description }: Rule, backendGroupId: string): boolean {
  return source === backendGroupId && description === NODE_RULE_DESCRIPTION;
}

/** The set is fixed and never resized, so the count does not grow with the Services and nothing races. */
function rangesFor(reach: Reach, [low, high]: Settings['nodePortRange']): PortRange[] {
  const allPorts = (protocol: string): PortRange => ({ protocol, from: 0, to: 65535 });
  const transports = transportsOf(reach.protocol);
  if (reach.targetType === 'ip') return [...new Set([...transports, 'tcp'])].map(allPorts);

  const checkPort = Number(reach.healthCheck.port) || reach.port;
  const outside = (port: number): boolean => port < low || port > high;
  return [
    { protocol: 'tcp', from: low, to: high },
    { protocol: 'udp', from: low, to: high },
    { protocol: 'tcp', from: NODE_HEALTH_PORT, to: NODE_HEALTH_PORT },
    ...(outside(reach.port) ? transports.map(allPorts) : []),
    ...(outside(checkPort) && checkPort !== NODE_HEALTH_PORT ? [allPorts('tcp')] : []),
  ];
}

/** For a pod address that no interface lists: one from a delegated prefix, or from a range that is routed to the node. */
export function groupsOnHost(host: Instance | undefined, address: string): string[] | undefined {
  const interfaces = host?.interfaces ?? [];
  return (
    interfaces.find(({ prefixes }) => prefixes.some((prefix) => contains(prefix, address))) ?? interfaces[0]
  )?.groups;
}

/** The groups on each target's interface. An instance target is reached on its primary one. */
function groupsOfTargets(
  reach: Reach,
  service: Service,
  backends: Backends,
  firewalls: Firewalls,
): [string, string[]][] {
  const { nodes, instances, slices } = backends;
  if (reach.targetType !== 'ip') {
    return selectedInstances(reach, nodes).flatMap((id) => {
      const instance = instances.get(id);
      return instance?.state === 'running' ? [[id, instance.interfaces[0]?.groups ?? []]] : [];
    });
  }
  const nodeOf = new Map(
    slices.flatMap(({ endpoints }) => endpoints.map(({ address, node }) => [address, node])),
  );
  return wantedTargets(reach, service, backends).targets.map(({ id }) => {
    const direct = firewalls.podGroups.get(id);
    if (direct) return [id, direct];
    const instanceId = nodes.find(({ name }) => name === nodeOf.get(id))?.instanceId;
    return [id, groupsOnHost(instances.get(instanceId ?? ''), id) ?? []];
  });
}

function chooseGroup(attached: string[], groups: SecurityGroup[], settings: Settings): string | undefined {
  const { nodeSecurityGroupId: chosen, clusterName } = settings;
  if (chosen && attached.includes(chosen)) return chosen;
  if (attached.length === 1) return attached[0];
  const tagged = groups
    .filter(({ id, tags }) => attached.includes(id) && `kubernetes.io/cluster/${clusterName}` in tags)
    .sort((a, b) => (a.id < b.id ? -1 : 1));
  const opened = tagged.find(({ ingress }) =>
    ingress.some(({ description }) => description === NODE_RULE_DESCRIPTION),
  );
  return (opened ?? tagged[0])?.id;
}

/** Which groups must admit the backend group on which ports, for one Service. */
export function nodeNeeds(
  service: Service,
  reaches: Reach[],
  backends: Backends,
  firewalls: Firewalls,
  settings: Settings,
): NodeNeeds {
  const ranges = new Map<string, PortRange[]>();
  const unplaced = new Set<string>();
  for (const reach of reaches) {
    const ids = new Set<string>();
    for (const [target, attached] of groupsOfTargets(reach, service, backends, firewalls)) {
      const id = chooseGroup(attached, firewalls.groups, settings);
      if (id) ids.add(id);
      else unplaced.add(target);
    }
    for (const id of ids) {
      ranges.set(id, [...(ranges.get(id) ?? []), ...rangesFor(reach, settings.nodePortRange)]);
    }
  }
  return { ranges, unplaced: [...unplaced] };
}

/** The ranges that a group does not yet admit the backend group on, by anybody's rule. */
export function missingRanges(
  group: SecurityGroup | undefined,
  ranges: PortRange[],
  backendGroupId: string | undefined,
): PortRange[] {
  const covers = (rule: PortRange, range: PortRange): boolean =>
    rule.protocol === '-1' ||
    (rule.protocol === range.protocol && rule.from <= range.from && rule.to >= range.to);
  const present = group?.ingress.filter(({ source }) => source === backendGroupId) ?? [];
  const distinct = new Map(ranges.map((range) => [`${range.protocol} ${range.from} ${range.to}`, range]));
  return [...distinct.values()].filter((range) => !present.some((rule) => covers(rule, range)));
}

/** What a Service asks to reach, and what its NLB reaches now. Both need their rules while it changes. */
export function reachesOf(
  service: Service,
  spec: Spec | undefined,
  owned?: Owned,
  backendGroupId?: string,
): Reach[] {
  const asked = (spec?.usesBackendGroup ? spec.listeners : []).map(({ group }) => ({
    ...group,
    nodeLabels: spec?.values.nodeLabels,
    healthCheck: group.health.check,
  }));
  const marked =
    spec?.usesBackendGroup ||
    owned?.loadBalancers.some(({ securityGroups }) => securityGroups.includes(backendGroupId ?? ''));
  const present = (marked ? (owned?.targetGroups ?? []) : []).filter((group) => isFollowed(group, service));
  return [...asked, ...present.map((group) => ({ ...selectionOf(group), healthCheck: group.healthCheck }))];
}
