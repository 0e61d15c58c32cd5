import { pick, uniq } from 'es-toolkit';
import { type ListenerSettings, type Rule, transportsOf } from '../../model/aws.ts';
import { EVERYONE, isIpv6, parseCidr } from '../../model/cidr.ts';
import { type Diagnostic, diagnostic } from '../../model/diagnostic.ts';
import type { Service } from '../../model/kubernetes.ts';
import type { Origin } from '../../model/origin.ts';
import { ANNOTATIONS } from '../../annotations/annotations.ts';
import {
  type AnnotationValues,
  type ParseContext,
  readAnnotations,
  wrongValue,
} from '../../annotations/read.ts';
import { cidr } from '../../annotations/values.ts';

const FIELD = 'spec.loadBalancerSourceRanges';

const noEffect = (message: string): Diagnostic => diagnostic('NoEffect', message, FIELD);

export function askedRanges({ service, values, errors, warnings }: ParseContext): string[] {
  const typed = service.spec.loadBalancerSourceRanges;
  if (typed.length === 0) return values.sourceRanges ?? [];
  if (values.sourceRanges) {
    warnings.push(noEffect(`The load-balancer-source-ranges annotation has no effect beside ${FIELD}.`));
  }
  for (const text of typed) if (!parseCidr(text)) errors.push(wrongValue(FIELD, text, cidr.accepts));
  return uniq(typed.flatMap((text) => parseCidr(text) ?? []));
}

/** The sources that the Service names. */
export function readSourceRanges(context: ParseContext): string[] {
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
  return asked;
}

/** The source ranges alone, for a Service without an NLB of berth's. Undefined if they cannot be read. */
export function sourceRangesOf(service: Service): string[] | undefined {
  const context = { service, ...readAnnotations(pick(service.annotations, [ANNOTATIONS.sourceRanges.name])) };
  const asked = askedRanges(context);
  return context.errors.length === 0 ? asked : undefined;
}

type Admitting = { values: AnnotationValues; sources: string[] };

/** Whom the NLB admits. It is open to all only if the user named no source, and it was so before berth adopted it. */
export function clientsOf({ values, sources }: Admitting, origin?: Origin): string[] {
  if (values.securityGroups) return [];
  const all = sources.length > 0 ? sources : (origin?.sources ?? EVERYONE);
  return all.filter((each) => values.ipAddressType === 'dualstack' || !isIpv6(each));
}

/** For ICMP, "from" is the type and "to" the code: fragmentation needed, and packet too big. */
export function pathMtuRule(source: string): Rule {
  return isIpv6(source)
    ? { protocol: 'icmpv6', from: 2, to: 0, source }
    : { protocol: 'icmp', from: 3, to: 4, source };
}

/** The rules of the NLB's own security group. */
export function ingressOf(config: Admitting & { listeners: ListenerSettings[] }, origin?: Origin): Rule[] {
  const sources = clientsOf(config, origin);
  const traffic = config.listeners.flatMap(({ protocol, port }) =>
    transportsOf(protocol).flatMap((transport) =>
      sources.map((source) => ({ protocol: transport, from: port, to: port, source })),
    ),
  );
  return config.values.pathMtuDiscovery ? [...traffic, ...sources.map(pathMtuRule)] : traffic;
}
