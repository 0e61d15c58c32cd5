// Which rules the targets of one backend need. `rulesFor` is the only function that makes a node rule.
import { uniq } from 'es-toolkit';
import type { Settings } from '../core/settings.ts';
import { covers, type HealthCheck, type PortRange, type Rule, transportsOf } from '../model/aws.ts';
import { type Backend, KUBELET_PORT, NAMED_PORT, NODE_HEALTH_PORT, portsOf } from '../model/backend.ts';
import { isIpv6, isWithin, PRIVATE } from '../model/cidr.ts';
import { type EndpointSlice, portIn } from '../model/kubernetes.ts';
import { admits, BACKEND_GROUP, pathMtuRule, rangesOf, rulesFrom } from '../model/rules.ts';

/** Whom the targets must admit. It follows from the load balancer in front, whoever made that. */
export type Senders =
  /** The backend group, or a security group of somebody else's load balancer. */
  | { kind: 'group'; id: string }
  /** An NLB with only the user's security groups, which the user's own rules may admit already. */
  | UsersGroups
  /** An NLB without security groups filters nothing, and no rule can cite it. */
  | {
      kind: 'addresses';
      /** Whom the owner admits, if the targets see the clients' own addresses. */
      clients: string[];
      /** The ranges of the NLB's subnets, which health checks come from. */
      subnets: string[];
      /** Whether traffic comes from those ranges too, because the NLB replaces some clients' addresses. */
      translates: boolean;
      /** Whether the subnets get the fixed ranges of a group, so that Services behind one NLB share the rules. */
      sharesRanges?: boolean;
      pathMtuDiscovery?: boolean;
    }
  /** A frozen owner's senders are unknown, so it keeps those of the present rules that it uses (safety rule 6). */
  | { kind: 'unchanged'; rules: Rule[] };

interface UsersGroups {
  kind: 'users';
  ids: string[];
  /** The ranges of the NLB's subnets. */
  subnets: string[];
  /** Whose addresses the targets see, if not the NLB's. */
  clients?: 'public' | 'any';
}

/** A backend, and the ports on which a load balancer reaches its targets. */
export interface Receiver {
  backend: Backend;
  /** Named target ports are among these only if the EndpointSlices were read. */
  trafficPorts: number[];
  /** A number, or `traffic-port`. */
  checkPort: string;
}

export function receiverOf(backend: Backend, check: HealthCheck, slices: EndpointSlice[] = []): Receiver {
  const fixed = backend.port === NAMED_PORT ? [] : [backend.port];
  const ofPods = (backend.targetType === 'ip' ? portsOf(backend) : []).flatMap(({ name, targetPort }) => {
    if (typeof targetPort === 'string') return slices.flatMap((slice) => portIn(slice, name) ?? []);
    return backend.port === NAMED_PORT ? targetPort : [];
  });
  return { backend, trafficPorts: uniq([...fixed, ...ofPods]), checkPort: check.port };
}

export function trafficRanges({ backend, trafficPorts }: Receiver): PortRange[] {
  return rangesOf(transportsOf(backend.protocol), trafficPorts);
}

export function checkRanges({ checkPort, trafficPorts }: Receiver): PortRange[] {
  return rangesOf(['tcp'], Number(checkPort) ? [Number(checkPort)] : trafficPorts);
}

/** These ranges do not depend on a Service's ports, so the rules do not grow with the Services and nothing races. */
function fixedRanges({ backend, checkPort }: Receiver, [low, high]: Settings['nodePortRange']): PortRange[] {
  const allPorts = (protocol: string): PortRange => ({ protocol, from: 0, to: 65535 });
  const transports = transportsOf(backend.protocol);
  if (backend.targetType === 'ip') return uniq([...transports, 'tcp']).map(allPorts);

  const checked = Number(checkPort) || backend.port;
  // In a preview, a number above 65535 stands for a node port that Kubernetes has yet to allocate.
  const isOutside = (port: number): boolean => port < low || (port > high && port <= 65535);
  return [
    { protocol: 'tcp', from: low, to: high },
    { protocol: 'udp', from: low, to: high },
    ...rangesOf(['tcp'], [NODE_HEALTH_PORT]),
    ...(isOutside(backend.port) ? transports.map(allPorts) : []),
    ...(checked === KUBELET_PORT ? rangesOf(['tcp'], [KUBELET_PORT]) : []),
    ...(isOutside(checked) && ![NODE_HEALTH_PORT, KUBELET_PORT].includes(checked) ? [allPorts('tcp')] : []),
  ];
}

/** Somebody else's load balancer is admitted only for the kinds of traffic that it sends. */
function isUsedBy({ backend, checkPort }: Receiver, { protocol, from }: PortRange): boolean {
  if (from === NODE_HEALTH_PORT) return checkPort === String(NODE_HEALTH_PORT);
  return protocol === 'tcp' || transportsOf(backend.protocol).includes(protocol);
}

/** A rule of the user's that admits only some clients is a filter, which berth must not widen. */
function lackingRules(
  { ids, subnets, clients }: UsersGroups,
  receiver: Receiver,
  used: PortRange[],
  present: Rule[],
): Rule[] {
  const own = subnets.filter((each) => isIpv6(each) === (receiver.backend.ipAddressType === 'ipv6'));
  const sourcesOn = (range: PortRange): string[] =>
    present.filter((rule) => covers(rule, range)).map(({ source }) => source);
  // berth does not read prefix lists.
  const isNlb = (source: string): boolean => ids.includes(source) || source.startsWith('pl-');
  const admitsNlb = (range: PortRange): boolean =>
    sourcesOn(range).some(isNlb) ||
    own.every((subnet) => sourcesOn(range).some((each) => isWithin(subnet, each)));
  const isClient = (source: string): boolean =>
    !source.startsWith('sg-') && (clients === 'any' || !PRIVATE.some((each) => isWithin(source, each)));
  const admitsTraffic = (range: PortRange): boolean =>
    clients ? sourcesOn(range).some((each) => isNlb(each) || isClient(each)) : admitsNlb(range);
  return trafficRanges(receiver).every(admitsTraffic)
    ? rulesFrom(
        own,
        checkRanges(receiver).filter((range) => !admitsNlb(range)),
      )
    : rulesFrom(ids.toSorted().slice(0, 1), used);
}

/** The inbound rules that the security groups of a backend's targets need. `present` are the rules that others have put there. */
export function rulesFor(
  senders: Senders,
  receiver: Receiver,
  { nodePortRange }: Settings,
  present: Rule[] = [],
): Rule[] {
  const [traffic, checks] = [trafficRanges(receiver), checkRanges(receiver)];
  const fixed = fixedRanges(receiver, nodePortRange);
  const used = fixed.filter((range) => isUsedBy(receiver, range));
  switch (senders.kind) {
    case 'group':
      return rulesFrom([senders.id], senders.id === BACKEND_GROUP ? fixed : used);
    case 'users':
      return lackingRules(senders, receiver, used, present);
    case 'addresses': {
      const isInFamily = (source: string): boolean =>
        source.startsWith('pl-') || isIpv6(source) === (receiver.backend.ipAddressType === 'ipv6');
      const [clients, subnets] = [senders.clients.filter(isInFamily), senders.subnets.filter(isInFamily)];
      const ofClients = rulesFrom(clients, traffic);
      if (senders.sharesRanges) return [...rulesFrom(subnets, used), ...ofClients];
      const ofNlb = rulesFrom(subnets, [...(senders.translates ? traffic : []), ...checks]);
      return [
        ...ofClients,
        ...ofNlb.filter((rule) => !ofClients.some((each) => admits(each, rule))),
        ...(senders.pathMtuDiscovery ? clients.map(pathMtuRule) : []),
      ];
    }
    case 'unchanged': {
      const kept = senders.rules.filter((rule) =>
        [...traffic, ...checks].some((range) => covers(rule, range)),
      );
      const isTheirMtuRule = ({ protocol, source }: Rule): boolean =>
        protocol.startsWith('icmp') && kept.some((each) => each.source === source);
      return [...kept, ...senders.rules.filter(isTheirMtuRule)];
    }
  }
}
