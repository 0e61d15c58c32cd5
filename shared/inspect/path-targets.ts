import { defaultAttributes, PRESERVE_CLIENT_IP } from '../model/attributes.ts';
import { isIpv6 } from '../model/cidr.ts';
import type {
  LoadBalancer,
  ObservedGroup,
  RegisteredTarget,
  Rule,
  SecurityGroup,
  Subnet,
  Target,
} from '../model/cloud.ts';
import { transportsOf } from '../model/ingress.ts';
import type { Service } from '../model/objects.ts';
import { describeCheck, some } from '../model/steps.ts';
import { isActive, targetLabel } from '../model/targets.ts';
import type { Assessment } from './assess.ts';
import {
  describeFlow,
  isCidr,
  judgeEgress,
  judgeIngress,
  judgePreserved,
  type Flow,
  type Peer,
} from './firewalls.ts';
import { hop, judge, worst, type Hop, type Judgement } from './hops.ts';

/** The part of a path from a target group on. */

/** All that has been read about one Service. */
export interface Scene extends Assessment {
  service: Service;
  loadBalancer: LoadBalancer;
  securityGroups: SecurityGroup[];
  subnets: Subnet[];
  /** By target id. A target whose interface was not found is absent. */
  peers: ReadonlyMap<string, Peer>;
}

export function groupsCalled({ securityGroups }: Scene, ids: string[]): string {
  const name = (id: string): string | undefined => securityGroups.find((each) => each.id === id)?.name;
  return ids
    .map((id) => (name(id)?.startsWith('berth-') || !name(id) ? id : `${id} (${name(id)})`))
    .join(', ');
}

export function ingressOf({ securityGroups }: Scene, ids: string[]): Rule[] {
  return securityGroups.filter(({ id }) => ids.includes(id)).flatMap(({ ingress }) => ingress);
}

function flowsTo({ protocol, healthCheck }: ObservedGroup, { port }: Target): Flow[] {
  return [
    ...transportsOf(protocol).map((transport) => ({ protocol: transport, port })),
    { protocol: 'tcp', port: Number(healthCheck.port) || port, isHealthCheck: true },
  ];
}

function combined(faults: (Judgement | undefined)[]): Judgement | undefined {
  const found = worst(faults.filter((each) => each !== undefined));
  return found[0] && judge(found[0].verdict, [...new Set(found.map(({ message }) => message))].join('; '));
}

/** What keeps the NLB's own groups from letting traffic out to the targets, if anything does. */
export function outboundFault(scene: Scene, group: ObservedGroup): Judgement | undefined {
  const rules = scene.securityGroups.flatMap(({ id, egress }) =>
    scene.loadBalancer.securityGroups.includes(id) ? egress : [],
  );
  return combined(
    (group.targets ?? []).filter(isActive).flatMap((target) => {
      const peer = scene.peers.get(target.id);
      return peer ? flowsTo(group, target).map((flow) => judgeEgress(rules, flow, peer)) : [];
    }),
  );
}

function judgeFirewall(scene: Scene, group: ObservedGroup, target: Target, clients: string[]): Judgement {
  const { loadBalancer, subnets, peers } = scene;
  const attached = peers.get(target.id)?.groups;
  if (!attached) return judge('unknown', 'EC2 lists no interface for these targets in this VPC');

  const rules = ingressOf(scene, attached);
  const ipv6 = group.ipAddressType === 'ipv6';
  const peer = (ranges: string[]): Peer => ({
    groups: loadBalancer.securityGroups,
    cidrs: ranges.filter((each) => isCidr(each) && isIpv6(each) === ipv6),
  });
  const own = subnets.filter(({ id }) => loadBalancer.placements.some(({ subnetId }) => subnetId === id));
  const everyone = ['0.0.0.0/0', '::/0'];
  const attributes = { ...defaultAttributes('target-group', group), ...group.attributes };
  const flows = flowsTo(group, target);
  const faults = flows.map((flow) =>
    attributes[PRESERVE_CLIENT_IP] === 'true' && !flow.isHealthCheck
      ? judgePreserved(rules, flow, peer(clients.length > 0 && clients.every(isCidr) ? clients : everyone), {
          isPublic: loadBalancer.scheme === 'internet-facing',
          ipv6,
        })
      : judgeIngress(rules, flow, peer(own.flatMap(({ cidrs }) => cidrs))),
  );
  return combined(faults) ?? judge('pass', `admits ${flows.map(describeFlow).join(' and ')}`);
}

/** Under the policy Local, the check is there to fail on the nodes that have no pod. */
function hasNoLocalPod({ service, backends }: Scene, { id }: Target): boolean {
  const node = backends.nodes.find(({ instanceId }) => instanceId === id);
  return (
    service.spec.externalTrafficPolicy === 'Local' &&
    node !== undefined &&
    !backends.slices.some(({ endpoints }) => endpoints.some((each) => each.ready && each.node === node.name))
  );
}

function judgeHealth(scene: Scene, target: RegisteredTarget, anyHealthy: boolean): Judgement {
  const { state, reason } = target;
  if (state === 'healthy') return judge('pass', state);
  if (!isActive(target)) return judge('skip', 'draining');
  if (state === 'unhealthy' && hasNoLocalPod(scene, target)) {
    return judge(anyHealthy ? 'skip' : 'fail', 'no ready pod on this node, and the traffic policy is Local');
  }
  return judge(anyHealthy ? 'warn' : 'fail', reason ? `${state} (${reason})` : state);
}

function judgeMembers({ steps }: Scene, group: ObservedGroup): Judgement {
  const planned = (kind: 'register' | 'deregister'): string[] =>
    steps.flatMap((step) =>
      step.kind === kind && step.on.id === group.arn ? step.targets.map(targetLabel) : [],
    );
  const [missing, extra] = [planned('register'), planned('deregister')];
  const faults = [
    ...(missing.length > 0 ? [`lacks ${some(missing)}`] : []),
    ...(extra.length > 0 ? [`should not hold ${some(extra)}`] : []),
  ];
  if (faults.length > 0) return judge('fail', faults.join(', and '));
  if (!group.targets?.some(isActive)) {
    return judge(
      'fail',
      `has no target: ${group.targetType === 'ip' ? 'no pod is ready' : 'no node qualifies'}`,
    );
  }
  return judge('pass', `${group.targetType} targets, checked by ${describeCheck(group.healthCheck)}`);
}

/** `clients` are the sources that the NLB admits. Targets behind the same firewall hang from one hop. */
export function targetGroupHop(scene: Scene, group: ObservedGroup, clients: string[]): Hop {
  const targets = (group.targets ?? []).toSorted((a, b) => a.id.localeCompare(b.id, 'en', { numeric: true }));
  const anyHealthy = targets.some(({ state }) => state === 'healthy');
  const firewalls = new Map<string, Hop>();
  const draining: Hop[] = [];
  for (const target of targets) {
    const leaf = hop('health', targetLabel(target), judgeHealth(scene, target, anyHealthy));
    if (!isActive(target)) {
      draining.push(leaf);
      continue;
    }
    const attached = scene.peers.get(target.id)?.groups.toSorted() ?? [];
    const key = `${attached.join()} ${target.port}`;
    const name = `target firewall ${groupsCalled(scene, attached)}`.trim();
    const firewall =
      firewalls.get(key) ?? hop('target-firewall', name, judgeFirewall(scene, group, target, clients));
    firewall.next.push(leaf);
    firewalls.set(key, firewall);
  }
  return hop('targets', `target group ${group.name}`, judgeMembers(scene, group), [
    ...firewalls.values(),
    ...draining,
  ]);
}
