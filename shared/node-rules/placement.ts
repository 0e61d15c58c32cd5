import { sortBy, uniq } from 'es-toolkit';
import type { Settings } from '../core/settings.ts';
import {
  type Instance,
  type PortRange,
  type Rule,
  type SecurityGroup,
  type ServiceResources,
  type Tagged,
  type TargetGroup,
  transportsOf,
} from '../model/aws.ts';
import { inAny } from '../model/cidr.ts';
import { type Backend, BACKEND_GROUP, backendOf, type NodeRules } from '../model/desired.ts';
import type { Service } from '../model/kubernetes.ts';
import { NODE_RULE_DESCRIPTION } from '../model/names.ts';
import { NODE_HEALTH_PORT } from '../sources/service/health-check.ts';
import { nodeNamed, type NodePool, poolOf } from '../targets/node-pool.ts';
import type { ParsedService } from '../sources/service/parse.ts';
import { type BackendState, endpointsOf, isDraining, isSynced, wantedTargets } from '../targets/wanted.ts';

/** What a target group needs to reach, and the port on which it checks it. */
export type CheckedBackend = Backend & { healthCheck: { port: string } };

/** Whom a backend's targets must admit: the backend group, unless there are direct `rules`. */
export type Admission = CheckedBackend & { rules?: Rule[] };

/** A Service's backends, and the security groups around them. */
export interface NodeRuleInputs extends BackendState {
  securityGroups: SecurityGroup[];
  /** The security groups of the interface that holds each pod address. */
  podGroups: ReadonlyMap<string, string[]>;
  /** The instances that run the other pods. */
  hosts: ReadonlyMap<string, Instance>;
}

export interface RequiredNodeRules {
  ranges: NodeRules;
  /** Targets for which no security group could be chosen. */
  withoutGroup: string[];
}

/** The set is fixed and never resized, so the count does not grow with the Services and nothing races. */
export function rangesFor(backend: CheckedBackend, [low, high]: Settings['nodePortRange']): PortRange[] {
  const allPorts = (protocol: string): PortRange => ({ protocol, from: 0, to: 65535 });
  const transports = transportsOf(backend.protocol);
  if (backend.targetType === 'ip') return uniq([...transports, 'tcp']).map(allPorts);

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

/** The same for another's load balancer, which is given only the kinds of traffic that it sends. */
export function rangesForBound(
  backend: CheckedBackend,
  nodePortRange: Settings['nodePortRange'],
): PortRange[] {
  const protocols = [...transportsOf(backend.protocol), 'tcp'];
  const checksNode = backend.healthCheck.port === String(NODE_HEALTH_PORT);
  return rangesFor(backend, nodePortRange).filter(
    ({ protocol, from }) => protocols.includes(protocol) && (from !== NODE_HEALTH_PORT || checksNode),
  );
}

/** For a pod address that no interface lists: one from a delegated prefix, or from a range that is routed to the node. */
export function groupsOnHost(host: Instance | undefined, address: string): string[] | undefined {
  const interfaces = host?.interfaces ?? [];
  return (interfaces.find(({ prefixes }) => inAny(prefixes, address)) ?? interfaces[0])?.groups;
}

/** The security groups on the targets' interfaces. An instance target is reached on its primary one. */
function firewallsOf(backend: Backend, service: Service, inputs: NodeRuleInputs): NodePool['firewalls'] {
  const { nodes, hosts, slices, podGroups } = inputs;
  if (backend.targetType !== 'ip') return poolOf(inputs, backend.nodeLabels).firewalls;
  const nodeOf = new Map(endpointsOf(slices).map(({ address, node }) => [address, node]));
  return wantedTargets(backend, service, inputs).targets.flatMap(({ id, zone }) => {
    const direct = podGroups.get(id);
    if (direct) return { ids: [id], groups: direct };
    const instanceId = nodeNamed(nodes, nodeOf.get(id))?.instanceId;
    // A pod outside the VPC, as on a hybrid node, has no security group.
    if (zone === 'all' && !instanceId) return [];
    return { ids: [id], groups: groupsOnHost(hosts.get(instanceId ?? ''), id) ?? [] };
  });
}

export const isNodeRule = ({ description }: Rule): boolean => description === NODE_RULE_DESCRIPTION;

const indexes = new WeakMap<SecurityGroup[], Map<string, SecurityGroup>>();

function groupWithId(groups: SecurityGroup[], id: string): SecurityGroup | undefined {
  const index = indexes.get(groups) ?? new Map(groups.map((group) => [group.id, group]));
  indexes.set(groups, index);
  return index.get(id);
}

function chooseGroup(attached: string[], groups: SecurityGroup[], settings: Settings): string | undefined {
  const { nodeSecurityGroupId: chosen, clusterName } = settings;
  if (chosen && attached.includes(chosen)) return chosen;
  if (attached.length === 1) return attached[0];
  const clusterTag = `kubernetes.io/cluster/${clusterName}`;
  const candidates = attached
    .flatMap((id) => groupWithId(groups, id) ?? [])
    .filter(({ tags }) => clusterTag in tags);
  const tagged = sortBy(candidates, ['id']);
  return (tagged.find(({ ingress }) => ingress.some(isNodeRule)) ?? tagged[0])?.id;
}

function rulesFor(admission: Admission, { nodePortRange }: Settings): Rule[] {
  const [source, description] = [BACKEND_GROUP, NODE_RULE_DESCRIPTION];
  return (
    admission.rules ?? rangesFor(admission, nodePortRange).map((each) => ({ ...each, source, description }))
  );
}

/** Which security groups must hold which rules, for one Service. */
export function requiredNodeRules(
  service: Service,
  toAdmit: Admission[],
  inputs: NodeRuleInputs,
  settings: Settings,
): RequiredNodeRules {
  const ranges: NodeRules = new Map();
  const withoutGroup = new Set<string>();
  for (const backend of toAdmit) {
    const ids = new Set<string>();
    for (const { groups, ids: targets } of firewallsOf(backend, service, inputs)) {
      const id = chooseGroup(groups, inputs.securityGroups, settings);
      if (id) ids.add(id);
      else for (const target of targets) withoutGroup.add(target);
    }
    for (const id of ids) {
      ranges.set(id, [...(ranges.get(id) ?? []), ...rulesFor(backend, settings)]);
    }
  }
  return { ranges, withoutGroup: [...withoutGroup] };
}

/** The target groups that may get new connections. */
export function servingGroups<T extends Tagged<TargetGroup>>(all: T[], service: Service): T[] {
  return all.filter((each) => isSynced(each, service) && !isDraining(each));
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
    ...servingGroups(present, service).map((each) => ({ ...backendOf(each), healthCheck: each.healthCheck })),
  ];
}
