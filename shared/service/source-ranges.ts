import { uniq } from 'es-toolkit';
import { type ListenerSettings, type Rule, transportsOf } from '../model/aws.ts';
import { EVERYONE, isIpv6, parseCidr } from '../model/cidr.ts';
import { type Diagnostic, diagnostic } from '../model/diagnostic.ts';
import { type ParseContext, wrongValue } from './read-annotations.ts';
import { cidr } from './values.ts';

const FIELD = 'spec.loadBalancerSourceRanges';

const noEffect = (message: string): Diagnostic => diagnostic('NoEffect', message, FIELD);

function askedRanges({ service, values, errors, warnings }: ParseContext): string[] {
  const typed = service.spec.loadBalancerSourceRanges;
  if (typed.length === 0) return values.sourceRanges ?? [];
  if (values.sourceRanges) {
    warnings.push(noEffect(`The load-balancer-source-ranges annotation has no effect beside ${FIELD}.`));
  }
  for (const text of typed) if (!parseCidr(text)) errors.push(wrongValue(FIELD, text, cidr.accepts));
  return uniq(typed.flatMap((text) => parseCidr(text) ?? []));
}

/** The rules of the NLB's own security group. It is open to all only if the user named no source at all. */
export function readSourceRanges(context: ParseContext, listeners: ListenerSettings[]): Rule[] {
  const { values, warnings } = context;
  const asked = [...askedRanges(context), ...(values.prefixLists ?? [])];
  if (values.securityGroups) {
    const message =
      'Source ranges and prefix lists have no effect with your own security groups, which berth never edits. ' +
      'Put them in those groups, or remove the security-groups annotation.';
    if (asked.length > 0) warnings.push(noEffect(message));
    return [];
  }
  const dualStack = values.ipAddressType === 'dualstack';
  if (!dualStack && asked.some(isIpv6)) {
    warnings.push(noEffect('IPv6 source ranges have no effect unless ip-address-type is dualstack.'));
  }
  const sources = (asked.length > 0 ? asked : EVERYONE).filter((each) => dualStack || !isIpv6(each));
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
