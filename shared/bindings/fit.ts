import { compact } from 'es-toolkit';
import type { Settings } from '../core/settings.ts';
import { type Tagged, type TargetGroup, transportsOf } from '../model/aws.ts';
import { type Backend, NAMED_PORT } from '../model/desired.ts';
import type { RecordedGroup, Service, ServicePort } from '../model/kubernetes.ts';
import { TAG } from '../model/tags.ts';
import type { BindingEntry } from '../sources/service/binding-entries.ts';

/** Whether a port of a Service can be put behind a target group that somebody else has configured, and how. */

type Group = Tagged<TargetGroup>;

const OVER_TCP = ['TCP', 'TLS', 'HTTP', 'HTTPS'];

/** The ports, of those with one number, whose traffic the group carries. */
function carried({ protocol }: TargetGroup, ports: ServicePort[]): ServicePort[] {
  return compact(
    transportsOf(protocol).map((each) => ports.find((port) => port.protocol.toLowerCase() === each)),
  );
}

export function whyUnfit(
  group: Group,
  { ports }: BindingEntry,
  { spec }: Service,
  site: Pick<Settings, 'vpcId'>,
): string | undefined {
  const { protocol, targetType, ipAddressType, vpcId, tags } = group;
  if (vpcId && vpcId !== site.vpcId) return `is in ${vpcId}. Name one in the cluster's VPC, ${site.vpcId}`;
  if (TAG.cluster in tags) return 'was made by berth for another Service. Name one that you own';
  if (targetType !== 'instance' && targetType !== 'ip') {
    return `has the target type ${targetType}. Name one with instance or ip targets`;
  }
  if (![...OVER_TCP, 'UDP', 'TCP_UDP'].includes(protocol)) {
    return `has the protocol ${protocol}, which berth cannot fill. Name one with ${OVER_TCP.join(', ')}, UDP or TCP_UDP`;
  }

  const [{ port }] = ports;
  const numbered = protocol === 'TCP_UDP' ? spec.ports.filter((each) => each.port === port) : ports;
  const [first, second = first] = carried(group, numbered);
  if (!first || (protocol === 'TCP_UDP' && second === first)) {
    const has = numbered.map((each) => each.protocol).join(' and ');
    return `has the protocol ${protocol}, and port ${port} is ${has}. Name a group that fits, or change the port`;
  }
  const field = targetType === 'ip' ? 'targetPort' : 'nodePort';
  if (first[field] === undefined) {
    const remedy =
      spec.type === 'ClusterIP' ? 'Make the Service a NodePort' : 'Set allocateLoadBalancerNodePorts to true';
    return `has instance targets, and port ${port} has no nodePort. ${remedy}, or name a group with ip targets`;
  }
  if (typeof first[field] === 'number' && first[field] !== second?.[field]) {
    return `carries TCP and UDP to one port, so give both the same ${field}`;
  }
  const family = ipAddressType === 'ipv6' ? 'IPv6' : 'IPv4';
  return spec.ipFamilies.includes(family)
    ? undefined
    : `has ${family} targets. Add ${family} to spec.ipFamilies, or name another group`;
}

/** Undefined if the group has instance targets and the port has no node port, or is gone. */
export function backendFor(
  group: Group,
  { port, nodeLabels }: Pick<RecordedGroup, 'port' | 'nodeLabels'>,
  { spec }: Service,
): Backend | undefined {
  const { targetType, ipAddressType } = group;
  const protocol = OVER_TCP.includes(group.protocol) ? 'TCP' : group.protocol;
  const common = { servicePort: port, protocol, targetType, ipAddressType };
  // Each target is registered with a port of its own, so the group's port means nothing.
  if (targetType === 'ip') return { ...common, port: NAMED_PORT };
  const [{ nodePort } = { nodePort: undefined }] = carried(
    group,
    spec.ports.filter((each) => each.port === port),
  );
  return nodePort === undefined ? undefined : { ...common, port: nodePort, nodeLabels };
}
