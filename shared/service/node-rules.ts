import type { Settings } from '../core/settings.ts';
import {
  type HealthCheck,
  type Instance,
  type PortRange,
  type SecurityGroup,
  type ServiceResources,
  transportsOf,
} from '../model/aws.ts';
import { contains } from '../model/cidr.ts';
import { type Backend, backendOf } from '../model/desired.ts';
import type { Service } from '../model/kubernetes.ts';
import { NODE_RULE_DESCRIPTION } from '../model/names.ts';
import { NODE_HEALTH_PORT } from './health-check.ts';
import type { ParsedService } from './parse.ts';
import { type BackendState, isFollowed, selectedInstances, wantedTargets } from './targets.ts';

/** What a target group needs to reach, and how it checks it. */
export type CheckedBackend = Backend & { healthCheck: HealthCheck };

export interface Firewalls {
  groups: SecurityGroup[];
  /** The groups of the interface that holds each pod address. */
  podGroups: ReadonlyMap<string, string[]>;
}

export interface RequiredNodeRules {
  /** By security group id. */
  ranges: Map<string, PortRange[]>;
  /** Targets for which no group could be chosen. */
  withoutGroup: string[];
}

/** The set is fixed and never resized, so the count does not grow with the Services and nothing races. */
function rangesFor(backend: CheckedBackend, [low, high]: Settings['nodePortRange']): PortRange[] {
  const allPorts = (protocol: string): PortRange => ({ protocol, from: 0, to: 65535 });
  const transports = transportsOf(backend.protocol);
  if (backend.targetType === 'ip') return [...new Set([...transports, 'tcp'])].map(allPorts);

  const checkPort = Number(backend.healthCheck.port) || backend.port;
  const outside = (port: number): boolean => port < low || port > high;
  return [
    { protocol: 'tcp', from: low, to: high },
    { protocol: 'udp', from: low, to: high },
    { protocol: 'tcp', from: NODE_HEALTH_PORT, to: NODE_HEALTH_PORT },
    ...(outside(backend.port) ? transports.map(allPorts) : []),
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
  backend: CheckedBackend,
  service: Service,
  backends: BackendState,
  firewalls: Firewalls,
): [string, string[]][] {
  const { nodes, instances, slices } = backends;
  if (backend.targetType !== 'ip') {
    return selectedInstances(backend, nodes).flatMap((id) => {
      const instance = instances.get(id);
      return instance?.state === 'running' ? [[id, instance.interfaces[0]?.groups ?? []]] : [];
    });
  }
  const nodeOf = new Map(
    slices.flatMap(({ endpoints }) => endpoints.map(({ address, node }) => [address, node])),
  );
  return wantedTargets(backend, service, backends).targets.map(({ id }) => {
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
export function requiredNodeRules(
  service: Service,
  toAdmit: CheckedBackend[],
  backends: BackendState,
  firewalls: Firewalls,
  settings: Settings,
): RequiredNodeRules {
  const ranges = new Map<string, PortRange[]>();
  const unplaced = new Set<string>();
  for (const backend of toAdmit) {
    const ids = new Set<string>();
    for (const [target, attached] of groupsOfTargets(backend, service, backends, firewalls)) {
      const id = chooseGroup(attached, firewalls.groups, settings);
      if (id) ids.add(id);
      else unplaced.add(target);
    }
    for (const id of ids) {
      ranges.set(id, [...(ranges.get(id) ?? []), ...rangesFor(backend, settings.nodePortRange)]);
    }
  }
  return { ranges, withoutGroup: [...unplaced] };
}

/** The backends that a Service asks for, and those that its NLB has now. Both need their rules while it changes. */
export function backendsToAdmit(
  service: ParsedService,
  owned?: ServiceResources,
  backendGroupId = '',
): CheckedBackend[] {
  const listeners = service.config?.usesBackendGroup ? service.config.listeners : [];
  const carried =
    listeners.length > 0 ||
    owned?.loadBalancers.some(({ securityGroups }) => securityGroups.includes(backendGroupId));
  const present = (carried && owned?.targetGroups) || [];
  return [
    ...listeners.map(({ targetGroup }) => ({ ...targetGroup, healthCheck: targetGroup.health.check })),
    ...present
      .filter((group) => isFollowed(group, service))
      .map((group) => ({ ...backendOf(group), healthCheck: group.healthCheck })),
  ];
}
