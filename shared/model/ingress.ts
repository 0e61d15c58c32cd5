import { isIpv6, parseCidr } from './cidr.ts';
import type { ListenerSettings, Rule } from './cloud.ts';
import type { Service } from './objects.ts';
import { wrongValue, type Remarks, type Values } from './read-annotations.ts';
import { cidr } from './values.ts';

/** The IP protocols that a listener or target group protocol travels on. */
export function transportsOf(protocol: string): string[] {
  if (protocol === 'TCP_UDP') return ['tcp', 'udp'];
  return [protocol === 'UDP' ? 'udp' : 'tcp'];
}

function askedRanges(service: Service, values: Values, remarks: Remarks): string[] {
  const typed = service.spec.loadBalancerSourceRanges;
  if (typed.length === 0) return values.sourceRanges ?? [];
  if (values.sourceRanges) {
    remarks.warnings.push(
      'The load-balancer-source-ranges annotation has no effect beside spec.loadBalancerSourceRanges.',
    );
  }
  for (const text of typed.filter((each) => !parseCidr(each))) {
    remarks.problems.push(wrongValue('spec.loadBalancerSourceRanges', text, cidr.accepts));
  }
  return [...new Set(typed.flatMap((text) => parseCidr(text) ?? []))];
}

/** The rules of the NLB's own group. It is open to all only if the user named no source at all. */
export function readIngress(
  service: Service,
  values: Values,
  listeners: ListenerSettings[],
  remarks: Remarks,
): Rule[] {
  const asked = [...askedRanges(service, values, remarks), ...(values.prefixLists ?? [])];
  if (values.securityGroups) {
    if (asked.length > 0) {
      remarks.warnings.push(
        'Source ranges and prefix lists have no effect with your own security groups, which berth never edits. ' +
          'Put them in those groups, or remove the security-groups annotation.',
      );
    }
    return [];
  }
  const dualStack = values.ipAddressType === 'dualstack';
  if (!dualStack && asked.some(isIpv6)) {
    remarks.warnings.push('IPv6 source ranges have no effect unless ip-address-type is dualstack.');
  }
  const sources = (asked.length > 0 ? asked : ['0.0.0.0/0', '::/0']).filter(
    (each) => dualStack || !isIpv6(each),
  );
  const traffic = listeners.flatMap(({ protocol, port }) =>
    transportsOf(protocol).flatMap((transport) =>
      sources.map((source) => ({ protocol: transport, from: port, to: port, source })),
    ),
  );
  // For ICMP, "from" is the type and "to" the code: fragmentation needed, and packet too big.
  const tooBig = (source: string): Rule =>
    isIpv6(source)
      ? { protocol: 'icmpv6', from: 2, to: 0, source }
      : { protocol: 'icmp', from: 3, to: 4, source };
  return values.pathMtuDiscovery ? [...traffic, ...sources.map(tooBig)] : traffic;
}
