import { compact, groupBy, partition, uniq } from 'es-toolkit';
import { preservesClientIp } from '../../annotations/attributes.ts';
import { listSome } from '../../core/text.ts';
import type { Assessment } from '../../engine/assess.ts';
import {
  hasNoGroups,
  isActive,
  type LoadBalancer,
  type RegisteredTarget,
  type Rule,
  type Subnet,
  type Target,
  targetLabel,
  transportsOf,
} from '../../model/aws.ts';
import { EVERYONE, isIpv6 } from '../../model/cidr.ts';
import { describeCheck } from '../../model/describe.ts';
import { type Group, isBound } from '../../model/group.ts';
import { endpointsOf } from '../../model/kubernetes.ts';
import { allSteps } from '../../model/plan.ts';
import type { Service } from '../../model/service.ts';
import { stateOf } from '../../targets/backends.ts';
import {
  type CheckResult,
  fail,
  inconclusive,
  pass,
  type PathNode,
  pathNode,
  skip,
  warning,
  worst,
} from '../checks.ts';
import {
  checkEgress,
  checkIngress,
  checkPreserved,
  describeFlow,
  type Flow,
  type FlowEnd,
  isCidr,
} from './firewalls.ts';

/** The part of a path from a target group on. */

/** All that has been read about one Service. */
export interface PathInput extends Assessment {
  service: Service;
  loadBalancer: LoadBalancer;
  subnets: Subnet[];
  /** By target id. A target whose interface was not found is absent. */
  peers: ReadonlyMap<string, FlowEnd>;
}

export function groupsCalled({ securityGroups }: PathInput, ids: string[]): string {
  const label = (id: string): string => {
    const name = securityGroups.find((each) => each.id === id)?.name;
    return !name || name.startsWith('berth-') ? id : `${id} (${name})`;
  };
  return ids.map(label).join(', ');
}

export function rulesOf({ securityGroups }: PathInput, ids: string[], side: 'ingress' | 'egress'): Rule[] {
  return securityGroups.filter(({ id }) => ids.includes(id)).flatMap((each) => each[side]);
}

function flowsTo({ protocol, healthCheck }: Group, { port }: Target): Flow[] {
  return [
    ...transportsOf(protocol).map((transport) => ({ protocol: transport, port })),
    { protocol: 'tcp', port: Number(healthCheck.port) || port, isHealthCheck: true },
  ];
}

function combined(faults: (CheckResult | undefined)[]): CheckResult | undefined {
  const found = worst(compact(faults));
  return found[0] && { ...found[0], message: uniq(found.map(({ message }) => message)).join('; ') };
}

/** What keeps the NLB's own security groups from letting traffic out to the targets, if anything does. */
export function outboundFault(input: PathInput, group: Group): CheckResult | undefined {
  const rules = rulesOf(input, input.loadBalancer.securityGroups, 'egress');
  return combined(
    (group.targets ?? []).filter(isActive).flatMap((target) => {
      const peer = input.peers.get(target.id);
      return peer ? flowsTo(group, target).map((flow) => checkEgress(rules, flow, peer)) : [];
    }),
  );
}

function checkFirewall(input: PathInput, group: Group, target: Target, admitted: string[]): CheckResult {
  const { loadBalancer, subnets, peers, intent } = input;
  const attached = peers.get(target.id)?.groups;
  if (!attached) return inconclusive('EC2 lists no interface for these targets in this VPC');

  const rules = rulesOf(input, attached, 'ingress');
  const ipv6 = group.ipAddressType === 'ipv6';
  const peer = (ranges: string[]): FlowEnd => ({
    groups: loadBalancer.securityGroups,
    cidrs: ranges.filter((each) => isCidr(each) && isIpv6(each) === ipv6),
  });
  const own = subnets.filter(({ id }) => loadBalancer.subnetMappings.some(({ subnetId }) => subnetId === id));
  const clients =
    isBound(group) && hasNoGroups(loadBalancer) ? (intent.nodeRules.boundClients ?? []) : admitted;
  const clientEnd = peer(clients.length > 0 && clients.every(isCidr) ? clients : EVERYONE);
  const isPublic = loadBalancer.scheme === 'internet-facing';
  const flows = flowsTo(group, target);
  const faults = flows.map((flow) =>
    preservesClientIp(group, group.attributes) && !flow.isHealthCheck
      ? checkPreserved(rules, flow, clientEnd, { isPublic, ipv6 })
      : checkIngress(rules, flow, peer(own.flatMap(({ cidrs }) => cidrs))),
  );
  return combined(faults) ?? pass(`admits ${flows.map(describeFlow).join(' and ')}`);
}

/** Under the policy Local, the health check is meant to fail on a node that has no pod. */
function hasNoLocalPod({ service, backends }: PathInput, { id }: Target): boolean {
  const { nodes, slices } = stateOf(backends, service);
  const node = nodes.find(({ instanceId }) => instanceId === id);
  if (service.spec.externalTrafficPolicy !== 'Local' || !node) return false;
  return !endpointsOf(slices).some((each) => each.ready && each.node === node.name);
}

function checkHealth(input: PathInput, target: RegisteredTarget, anyHealthy: boolean): CheckResult {
  const { state, reason } = target;
  if (state === 'healthy') return pass(state);
  if (!isActive(target)) return skip('draining');
  if (state === 'unhealthy' && hasNoLocalPod(input, target)) {
    return (anyHealthy ? skip : fail)('no ready pod on this node, and the traffic policy is Local');
  }
  return (anyHealthy ? warning : fail)(reason ? `${state} (${reason})` : state);
}

function checkTargets({ plan }: PathInput, group: Group): CheckResult {
  const planned = (kind: 'register' | 'deregister'): string[] =>
    allSteps(plan).flatMap((step) =>
      step.kind === kind && step.on.id === group.arn ? step.targets.map(targetLabel) : [],
    );
  const [missing, extra] = [planned('register'), planned('deregister')];
  const faults = [
    ...(missing.length > 0 ? [`lacks ${listSome(missing)}`] : []),
    ...(extra.length > 0 ? [`should not hold ${listSome(extra)}`] : []),
  ];
  if (faults.length > 0) return fail(faults.join(', and '));
  if (!group.targets?.some(isActive)) {
    return fail(`has no target: ${group.targetType === 'ip' ? 'no pod is ready' : 'no node qualifies'}`);
  }
  return pass(`${group.targetType} targets, checked by ${describeCheck(group.healthCheck)}`);
}

/** `clients` are the sources that the NLB admits. Targets behind the same firewall share a parent in the path. */
export function targetGroupNode(input: PathInput, group: Group, clients: string[]): PathNode {
  const targets = (group.targets ?? []).toSorted((a, b) => a.id.localeCompare(b.id, 'en', { numeric: true }));
  const anyHealthy = targets.some(({ state }) => state === 'healthy');
  const leaf = (target: RegisteredTarget): PathNode =>
    pathNode('health', targetLabel(target), checkHealth(input, target, anyHealthy));
  const attached = ({ id }: Target): string[] => input.peers.get(id)?.groups.toSorted() ?? [];
  const [active, draining] = partition(targets, isActive);
  const alike = groupBy(active, (target) => `${attached(target).join()} ${target.port}`);
  const firewalls = Object.values(alike).flatMap((behind) => {
    const [first] = behind;
    if (!first) return [];
    const name = `target firewall ${groupsCalled(input, attached(first))}`.trim();
    return pathNode('target-firewall', name, checkFirewall(input, group, first, clients), behind.map(leaf));
  });
  const next = [...firewalls, ...draining.map(leaf)];
  return pathNode('targets', `target group ${group.name}`, checkTargets(input, group), next);
}
