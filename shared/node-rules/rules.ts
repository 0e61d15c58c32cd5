import { uniq } from 'es-toolkit';
import { covers, type PortRange, type Rule, transportsOf } from '../model/aws.ts';
import { isIpv6, isWithin } from '../model/cidr.ts';
import { NAMED_PORT } from '../model/desired.ts';
import type { EndpointSlice, Service } from '../model/kubernetes.ts';
import type { CheckedBackend } from './placement.ts';
import { pathMtuRule } from '../sources/service/source-ranges.ts';
import { portIn } from '../targets/wanted.ts';

/** An NLB without security groups filters nothing, and no rule can name it. Its targets admit addresses instead. */

export interface Senders {
  /** Whom the Service admits. */
  clients: string[];
  /** The ranges of the NLB's subnets. */
  subnets: string[];
  preservesClientIp: boolean;
  dualStack: boolean;
  pathMtuDiscovery: boolean;
}

/** The ports on which a backend's targets take traffic. */
export function trafficPorts(backend: CheckedBackend, service: Service, slices: EndpointSlice[]): number[] {
  const named = service.spec.ports.filter(
    ({ port, targetPort }) => port === backend.servicePort && typeof targetPort === 'string',
  );
  const found = backend.targetType === 'ip' ? named : [];
  const ports = found.flatMap(({ name }) => slices.flatMap((slice) => portIn(slice, name) ?? []));
  return uniq(backend.port === NAMED_PORT ? ports : [backend.port, ...ports]);
}

function rangesOf(protocols: string[], ports: number[]): PortRange[] {
  return protocols.flatMap((protocol) => ports.map((port) => ({ protocol, from: port, to: port })));
}

export function trafficRanges({ protocol }: CheckedBackend, ports: number[]): PortRange[] {
  return rangesOf(transportsOf(protocol), ports);
}

export function healthCheckRanges({ healthCheck }: CheckedBackend, ports: number[]): PortRange[] {
  const port = Number(healthCheck.port);
  return rangesOf(['tcp'], port ? [port] : ports);
}

/** What the security groups of a backend's targets must admit. */
export function directRules(backend: CheckedBackend, ports: number[], senders: Senders): Rule[] {
  const ipv6 = backend.ipAddressType === 'ipv6';
  const inFamily = (source: string): boolean => source.startsWith('pl-') || isIpv6(source) === ipv6;
  const from = (sources: string[], ranges: PortRange[]): Rule[] =>
    ranges.flatMap((range) => sources.filter(inFamily).map((source) => ({ ...range, source })));
  const clients = senders.preservesClientIp ? senders.clients : [];
  const traffic = trafficRanges(backend, ports);
  const ofClients = from(clients, traffic);
  // A client of the other address family arrives from the NLB's own address.
  const translated = !senders.preservesClientIp || senders.dualStack ? traffic : [];
  const ofNlb = from(senders.subnets, [...translated, ...healthCheckRanges(backend, ports)]).filter(
    (rule) => !ofClients.some((each) => admits(each, rule)),
  );
  const tooBig = senders.pathMtuDiscovery ? clients.filter(inFamily).map(pathMtuRule) : [];
  return [...ofClients, ...ofNlb, ...tooBig];
}

/** Whether a rule lets through all that another does. */
export function admits(rule: Rule, other: Rule): boolean {
  return covers(rule, other) && (rule.source === other.source || isWithin(other.source, rule.source));
}

/** For a Service that cannot be read: those of the rules in place that its backend uses (safety rule 6). */
export function standingRules(backend: CheckedBackend, ports: number[], present: Rule[]): Rule[] {
  const used = [...trafficRanges(backend, ports), ...healthCheckRanges(backend, ports)];
  const rules = present.filter((rule) => used.some((range) => covers(rule, range)));
  const isTheirMtu = ({ protocol, source }: Rule): boolean =>
    protocol.startsWith('icmp') && rules.some((each) => each.source === source);
  return [...rules, ...present.filter(isTheirMtu)];
}
