import { difference, uniq } from 'es-toolkit';
import { listSome } from '../../core/text.ts';
import { type Listener, type LoadBalancer, type ObservedTargetGroup, transportsOf } from '../../model/aws.ts';
import { isIpv6 } from '../../model/cidr.ts';
import { type CheckResult, fail, pass, type PathNode, pathNode, warning } from '../checks.ts';
import { describeFlow, peersOf } from './firewalls.ts';
import { groupsCalled, outboundFault, type PathInput, rulesOf } from './path-targets.ts';

/** The part of a path before the target groups, for berth's own load balancers and for others'. */

export function checkLoadBalancer({ state, stateReason, scheme, subnetMappings }: LoadBalancer): CheckResult {
  const zones = subnetMappings.map(({ zone }) => zone).sort();
  const message = `${scheme}, ${state} in ${zones.join(', ')}${stateReason ? `: ${stateReason}` : ''}`;
  if (state === 'active') return pass(message);
  // An impaired NLB routes traffic, but cannot scale.
  return state === 'active_impaired' ? warning(message) : fail(message);
}

/** The NLB's security groups, inbound from the clients and outbound to the targets. Also says whom they admit. */
export function frontFirewall(
  input: PathInput,
  { protocol, port }: Listener,
  targetGroup: ObservedTargetGroup | undefined,
): [PathNode, string[]] {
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
  const result =
    ids.length === 0
      ? pass('it has no security group, and so admits everybody')
      : closed.length > 0
        ? fail(closed.join('; '))
        : ((targetGroup && outboundFault(input, targetGroup)) ?? open);
  const name = `NLB firewall ${groupsCalled(input, ids)}`.trim();
  return [pathNode('load-balancer-firewall', name, result), clients];
}
