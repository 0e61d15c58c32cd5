import { listSome } from '../core/text.ts';
import {
  isActive,
  type LoadBalancer,
  type ObservedTargetGroup,
  type RegisteredTarget,
  type Rule,
  type SecurityGroup,
  type Subnet,
  type Target,
  targetLabel,
  transportsOf,
} from '../model/aws.ts';
import { isIpv6 } from '../model/cidr.ts';
import { describeCheck } from '../model/describe.ts';
import type { Service } from '../model/kubernetes.ts';
import { allSteps } from '../model/plan.ts';
import type { Assessment } from '../observe/assess.ts';
import { defaultAttributes, PRESERVE_CLIENT_IP } from '../service/attributes.ts';
import { type CheckResult, checkResult, type PathNode, pathNode, worst } from './checks.ts';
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
  securityGroups: SecurityGroup[];
  subnets: Subnet[];
  /** By target id. A target whose interface was not found is absent. */
  peers: ReadonlyMap<string, FlowEnd>;
}

export function groupsCalled({ securityGroups }: PathInput, ids: string[]): string {
  const name = (id: string): string | undefined => securityGroups.find((each) => each.id === id)?.name;
  return ids
    .map((id) => (name(id)?.startsWith('berth-') || !name(id) ? id : `${id} (${name(id)})`))
    .join(', ');
}

export function ingressOf({ securityGroups }: PathInput, ids: string[]): Rule[] {
  return securityGroups.filter(({ id }) => ids.includes(id)).flatMap(({ ingress }) => ingress);
}

function flowsTo({ protocol, healthCheck }: ObservedTargetGroup, { port }: Target): Flow[] {
  return [
    ...transportsOf(protocol).map((transport) => ({ protocol: transport, port })),
    { protocol: 'tcp', port: Number(healthCheck.port) || port, isHealthCheck: true },
  ];
}

function combined(faults: (CheckResult | undefined)[]): CheckResult | undefined {
  const found = worst(faults.filter((each) => each !== undefined));
  return (
    found[0] && checkResult(found[0].verdict, [...new Set(found.map(({ message }) => message))].join('; '))
  );
}

/** What keeps the NLB's own groups from letting traffic out to the targets, if anything does. */
export function outboundFault(input: PathInput, group: ObservedTargetGroup): CheckResult | undefined {
  const rules = input.securityGroups.flatMap(({ id, egress }) =>
    input.loadBalancer.securityGroups.includes(id) ? egress : [],
  );
  return combined(
    (group.targets ?? []).filter(isActive).flatMap((target) => {
      const peer = input.peers.get(target.id);
      return peer ? flowsTo(group, target).map((flow) => checkEgress(rules, flow, peer)) : [];
    }),
  );
}

function checkFirewall(
  input: PathInput,
  group: ObservedTargetGroup,
  target: Target,
  clients: string[],
): CheckResult {
  const { loadBalancer, subnets, peers } = input;
  const attached = peers.get(target.id)?.groups;
  if (!attached) return checkResult('unknown', 'EC2 lists no interface for these targets in this VPC');

  const rules = ingressOf(input, attached);
  const ipv6 = group.ipAddressType === 'ipv6';
  const peer = (ranges: string[]): FlowEnd => ({
    groups: loadBalancer.securityGroups,
    cidrs: ranges.filter((each) => isCidr(each) && isIpv6(each) === ipv6),
  });
  const own = subnets.filter(({ id }) => loadBalancer.subnetMappings.some(({ subnetId }) => subnetId === id));
  const everyone = ['0.0.0.0/0', '::/0'];
  const attributes = { ...defaultAttributes('target-group', group), ...group.attributes };
  const flows = flowsTo(group, target);
  const faults = flows.map((flow) =>
    attributes[PRESERVE_CLIENT_IP] === 'true' && !flow.isHealthCheck
      ? checkPreserved(rules, flow, peer(clients.length > 0 && clients.every(isCidr) ? clients : everyone), {
          isPublic: loadBalancer.scheme === 'internet-facing',
          ipv6,
        })
      : checkIngress(rules, flow, peer(own.flatMap(({ cidrs }) => cidrs))),
  );
  return combined(faults) ?? checkResult('pass', `admits ${flows.map(describeFlow).join(' and ')}`);
}

/** Under the policy Local, the check is there to fail on the nodes that have no pod. */
function hasNoLocalPod({ service, backends }: PathInput, { id }: Target): boolean {
  const node = backends.nodes.find(({ instanceId }) => instanceId === id);
  return (
    service.spec.externalTrafficPolicy === 'Local' &&
    node !== undefined &&
    !backends.slices.some(({ endpoints }) => endpoints.some((each) => each.ready && each.node === node.name))
  );
}

function checkHealth(input: PathInput, target: RegisteredTarget, anyHealthy: boolean): CheckResult {
  const { state, reason } = target;
  if (state === 'healthy') return checkResult('pass', state);
  if (!isActive(target)) return checkResult('skip', 'draining');
  if (state === 'unhealthy' && hasNoLocalPod(input, target)) {
    return checkResult(
      anyHealthy ? 'skip' : 'fail',
      'no ready pod on this node, and the traffic policy is Local',
    );
  }
  return checkResult(anyHealthy ? 'warn' : 'fail', reason ? `${state} (${reason})` : state);
}

function checkTargets({ plan }: PathInput, group: ObservedTargetGroup): CheckResult {
  const planned = (kind: 'register' | 'deregister'): string[] =>
    allSteps(plan).flatMap((step) =>
      step.kind === kind && step.on.id === group.arn ? step.targets.map(targetLabel) : [],
    );
  const [missing, extra] = [planned('register'), planned('deregister')];
  const faults = [
    ...(missing.length > 0 ? [`lacks ${listSome(missing)}`] : []),
    ...(extra.length > 0 ? [`should not hold ${listSome(extra)}`] : []),
  ];
  if (faults.length > 0) return checkResult('fail', faults.join(', and '));
  if (!group.targets?.some(isActive)) {
    return checkResult(
      'fail',
      `has no target: ${group.targetType === 'ip' ? 'no pod is ready' : 'no node qualifies'}`,
    );
  }
  return checkResult('pass', `${group.targetType} targets, checked by ${describeCheck(group.healthCheck)}`);
}

/** `clients` are the sources that the NLB admits. Targets behind the same firewall hang from one hop. */
export function targetGroupNode(input: PathInput, group: ObservedTargetGroup, clients: string[]): PathNode {
  const targets = (group.targets ?? []).toSorted((a, b) => a.id.localeCompare(b.id, 'en', { numeric: true }));
  const anyHealthy = targets.some(({ state }) => state === 'healthy');
  const firewalls = new Map<string, PathNode>();
  const draining: PathNode[] = [];
  for (const target of targets) {
    const leaf = pathNode('health', targetLabel(target), checkHealth(input, target, anyHealthy));
    if (!isActive(target)) {
      draining.push(leaf);
      continue;
    }
    const attached = input.peers.get(target.id)?.groups.toSorted() ?? [];
    const key = `${attached.join()} ${target.port}`;
    const name = `target firewall ${groupsCalled(input, attached)}`.trim();
    const firewall =
      firewalls.get(key) ?? pathNode('target-firewall', name, checkFirewall(input, group, target, clients));
    firewall.next.push(leaf);
    firewalls.set(key, firewall);
  }
  return pathNode('targets', `target group ${group.name}`, checkTargets(input, group), [
    ...firewalls.values(),
    ...draining,
  ]);
}
