import { type ListenerSettings, type Rule, transportsOf } from '../model/aws.ts';
import { isIpv6, parseCidr } from '../model/cidr.ts';
import { diagnostic, type Diagnostics } from '../model/diagnostic.ts';
import type { Service } from '../model/kubernetes.ts';
import { type AnnotationValues, wrongValue } from './read-annotations.ts';
import { cidr } from './values.ts';

const FIELD = 'spec.loadBalancerSourceRanges';

function askedRanges(service: Service, values: AnnotationValues, diagnostics: Diagnostics): string[] {
  const typed = service.spec.loadBalancerSourceRanges;
  if (typed.length === 0) return values.sourceRanges ?? [];
  if (values.sourceRanges) {
    const message = `The load-balancer-source-ranges annotation has no effect beside ${FIELD}.`;
    diagnostics.warnings.push(diagnostic('NoEffect', message, FIELD));
  }
  for (const text of typed.filter((each) => !parseCidr(each))) {
    diagnostics.errors.push(wrongValue(FIELD, text, cidr.accepts));
  }
  return [...new Set(typed.flatMap((text) => parseCidr(text) ?? []))];
}

/** The rules of the NLB's own group. It is open to all only if the user named no source at all. */
export function readSourceRanges(
  service: Service,
  values: AnnotationValues,
  listeners: ListenerSettings[],
  diagnostics: Diagnostics,
): Rule[] {
  const asked = [...askedRanges(service, values, diagnostics), ...(values.prefixLists ?? [])];
  if (values.securityGroups) {
    const message =
      'Source ranges and prefix lists have no effect with your own security groups, which berth never edits. ' +
      'Put them in those groups, or remove the security-groups annotation.';
    if (asked.length > 0) diagnostics.warnings.push(diagnostic('NoEffect', message, FIELD));
    return [];
  }
  const dualStack = values.ipAddressType === 'dualstack';
  if (!dualStack && asked.some(isIpv6)) {
    const message = 'IPv6 source ranges have no effect unless ip-address-type is dualstack.';
    diagnostics.warnings.push(diagnostic('NoEffect', message, FIELD));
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
