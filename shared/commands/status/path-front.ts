import { compact, difference, uniq } from 'es-toolkit';
import { PRESERVE_CLIENT_IP } from '../../annotations/attributes.ts';
import type { Inventory } from '../../aws/inventory.ts';
import { listSome } from '../../core/text.ts';
import { hasNoGroups, type Listener, soleGroupOf, transportsOf } from '../../model/aws.ts';
import { isIpv6 } from '../../model/cidr.ts';
import { findGroup, type Group, isBound } from '../../model/group.ts';
import type { Wait } from '../../model/plan.ts';
import { type CheckResult, fail, pass, type PathNode, pathNode, warning } from '../checks.ts';
import { describeFlow, peersOf } from './firewalls.ts';
import { groupsCalled, outboundFault, type PathInput, rulesOf, targetGroupNode } from './path-targets.ts';

/** The part of a path before the target groups: the load balancer, its listeners and its firewall. */

function loadBalancerNode({ loadBalancer }: PathInput, next: PathNode[]): PathNode {
  const { name, type, state, stateReason, scheme, subnetMappings } = loadBalancer;
  const zones = subnetMappings.map(({ zone }) => zone).sort();
  const message = `${scheme}, ${state} in ${zones.join(', ')}${stateReason ? `: ${stateReason}` : ''}`;
  // An impaired NLB routes traffic, but cannot scale.
  const verdict = state === 'active' ? pass : state === 'active_impaired' ? warning : fail;
  return pathNode(
    'load-balancer',
    `${type === 'application' ? 'ALB' : 'NLB'} ${name}`,
    verdict(message),
    next,
  );
}

/** The move away from a listener's target group, if one is under way. */
function moveOf({ plan }: PathInput, listener: Listener): Wait['move'] {
  return plan.waitingFor.find(({ move }) => move?.from.some(({ id }) => id === soleGroupOf(listener)))?.move;
}

/** A listener, with the load balancer's firewall in both directions and the listener's target groups. */
function listenerNode(input: PathInput, listener: Listener, result: CheckResult, group?: Group): PathNode {
  const { protocol, port } = listener;
  const { securityGroups: ids, ipAddressType } = input.loadBalancer;
  const rules = rulesOf(input, ids, 'ingress');
  const usable = (source: string): boolean => ipAddressType !== 'ipv4' || !isIpv6(source);
  const flows = transportsOf(protocol).map((transport) => ({ protocol: transport, port }));
  const clients = uniq(flows.flatMap((flow) => peersOf(rules, flow)).filter(usable));
  const closed = flows.flatMap((flow) => {
    const admitted = peersOf(rules, flow).filter(usable);
    const missing = difference(peersOf(input.desired?.securityGroup?.ingress ?? [], flow), admitted);
    if (missing.length > 0) return `no rule admits ${describeFlow(flow)} from ${listSome(missing)}`;
    return admitted.length === 0 ? `no rule admits ${describeFlow(flow)}` : [];
  });
  const open = pass(`admits ${flows.map(describeFlow).join(' and ')} from ${listSome(clients)}`);
  const fault = closed.length > 0 ? fail(closed.join('; ')) : group && outboundFault(input, group);
  const firewall =
    ids.length === 0 ? pass('it has no security group, and so admits everybody') : (fault ?? open);
  const successor = input.observed.targetGroups.find(({ arn }) => arn === moveOf(input, listener)?.to.id);
  return pathNode('listeners', `listener ${protocol}:${port}`, result, [
    pathNode('load-balancer-firewall', `NLB firewall ${groupsCalled(input, ids)}`.trim(), firewall),
    ...compact([group, successor]).map((each) => targetGroupNode(input, each, clients)),
  ]);
}

function checkListener(input: PathInput, listener: Listener, group?: Group): CheckResult {
  const { port, protocol } = listener;
  const move = moveOf(input, listener);
  if (move) return warning(`moving to target group ${move.to.name} once that is healthy`);
  const want = input.desired?.listeners.find((each) => each.port === port);
  const unserved = input.service.spec.ports.find(
    (each) => each.port === port && !transportsOf(protocol).includes(each.protocol.toLowerCase()),
  );
  if (unserved || (want && want.protocol !== protocol)) {
    return fail(`the Service asks for ${want?.protocol ?? unserved?.protocol}`);
  }
  if (!group) {
    return fail(
      `forwards to ${soleGroupOf(listener) ?? 'no single target group'}, not to a group of this Service`,
    );
  }
  const forwards = input.desired?.targetGroups.find(({ role }) => role === want?.forward[0]?.role);
  if (forwards && findGroup(input.observed.targetGroups, forwards) !== group) {
    return fail(`should forward to ${forwards.name}`);
  }
  return pass(`to ${group.protocol} on the targets`);
}

export async function ownNode(inventory: Inventory, input: PathInput): Promise<PathNode> {
  const { loadBalancer, observed, service } = input;
  // An invalid Service keeps serving as it was, but `assess` does not read its listeners.
  const listeners = observed.loadBalancer?.listeners ?? (await inventory.listeners(loadBalancer.arn));
  const next = uniq(service.spec.ports.map(({ port }) => port)).map((port) => {
    const listener = listeners.find((each) => each.port === port);
    if (!listener) return pathNode('listeners', `listener ${port}`, fail('there is none'));
    const group = observed.targetGroups.find((each) => each.arn === soleGroupOf(listener) && !isBound(each));
    return listenerNode(input, listener, checkListener(input, listener, group), group);
  });
  return loadBalancerNode(input, next);
}

/** The path to a bound group. berth checks only that a listener exists, because the listeners are not berth's. */
export async function boundNode(
  inventory: Inventory,
  shared: Omit<PathInput, 'loadBalancer'>,
  bound: Group,
): Promise<PathNode> {
  const { front: loadBalancer, arn, name } = bound;
  const port = `port ${bound.backend.servicePort}`;
  if (!loadBalancer) return pathNode('load-balancer', port, warning(`no load balancer forwards to ${name}`));
  const isAlb = loadBalancer.type === 'application';
  const attributes = isAlb ? { [PRESERVE_CLIENT_IP]: 'false' } : await inventory.groupAttributes(arn);
  const input = { ...shared, loadBalancer, desired: undefined };
  const group = { ...bound, attributes };

  const next = (await inventory.listeners(loadBalancer.arn)).flatMap((listener) => {
    const isStandby = listener.forward.some(({ targetGroup, weight }) => targetGroup === arn && weight === 0);
    const result = isStandby ? warning('gives it the weight 0') : pass(`to ${port} of the Service`);
    return isStandby || soleGroupOf(listener) === arn ? listenerNode(input, listener, result, group) : [];
  });
  if (next.length > 0) return loadBalancerNode(input, next);

  const fault = !hasNoGroups(loadBalancer) && outboundFault(input, group);
  const firewall = fault ? [pathNode('load-balancer-firewall', 'firewall', fault)] : [];
  const result = pass('one of them shares its traffic, by rules or weights that berth does not read');
  const behind = [...firewall, targetGroupNode(input, group, [])];
  return loadBalancerNode(input, [pathNode('listeners', 'listeners', result, behind)]);
}
