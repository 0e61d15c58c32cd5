import { compact } from 'es-toolkit';
import type { Settings } from '../core/settings.ts';
import { type Tagged, type TargetGroup, transportsOf } from '../model/aws.ts';
import { type Backend, type Link, NAMED_PORT, type Workload } from '../model/backend.ts';
import type { RecordedGroup } from '../model/binding.ts';
import type { BoundGroupSpec } from '../model/intent.ts';
import type { ServicePort } from '../model/kubernetes.ts';
import { TAG } from '../model/tags.ts';

/** Whether a port of a Service can be put behind a target group that somebody else has configured, and how. */

export type Found = Tagged<TargetGroup> & { link?: Link };

const OVER_TCP = ['TCP', 'TLS', 'HTTP', 'HTTPS'];

/** Of the Service ports that share a number, those whose traffic the group carries. */
function carried({ protocol }: TargetGroup, ports: ServicePort[]): ServicePort[] {
  return compact(
    transportsOf(protocol).map((each) => ports.find((port) => port.protocol.toLowerCase() === each)),
  );
}

export function whyUnfit(
  group: Found,
  { ports, service }: BoundGroupSpec,
  site: Settings,
): string | undefined {
  const { protocol, targetType, ipAddressType, vpcId, tags } = group;
  if (vpcId && vpcId !== site.vpcId && !group.link) {
    return `is in ${vpcId}. Name one in the cluster's VPC, ${site.vpcId}, or one with ip targets in a VPC that peering or a transit gateway connects to it`;
  }
  if (TAG.cluster in tags) return 'was made by berth for another Service. Name one that you own';
  if (targetType !== 'instance' && targetType !== 'ip') {
    return `has the target type ${targetType}. Name one with instance or ip targets`;
  }
  if (![...OVER_TCP, 'UDP', 'TCP_UDP'].includes(protocol)) {
    return `has the protocol ${protocol}, which berth cannot fill. Name one with ${OVER_TCP.join(', ')}, UDP or TCP_UDP`;
  }

  const [{ port }] = ports;
  const numbered = protocol === 'TCP_UDP' ? service.ports.filter((each) => each.port === port) : ports;
  const [first, second = first] = carried(group, numbered);
  if (!first || (protocol === 'TCP_UDP' && second === first)) {
    const has = numbered.map((each) => each.protocol).join(' and ');
    return `has the protocol ${protocol}, and port ${port} is ${has}. Name a group that fits, or change the port`;
  }
  const field = targetType === 'ip' ? 'targetPort' : 'nodePort';
  if (first[field] === undefined) {
    const remedy = service.isClusterIp
      ? 'Make the Service a NodePort'
      : 'Set allocateLoadBalancerNodePorts to true';
    return `has instance targets, and port ${port} has no nodePort. ${remedy}, or name a group with ip targets`;
  }
  if (typeof first[field] === 'number' && first[field] !== second?.[field]) {
    return `carries TCP and UDP to one port, so give both the same ${field}`;
  }
  const family = ipAddressType === 'ipv6' ? 'IPv6' : 'IPv4';
  return service.ipFamilies.includes(family)
    ? undefined
    : `has ${family} targets. Add ${family} to spec.ipFamilies, or name another group`;
}

/** Undefined if the Service has lost the port, or if the group has instance targets and the port has no node port. */
export function backendFor(
  group: TargetGroup & Pick<Found, 'link'>,
  { port, nodeLabels }: Pick<RecordedGroup, 'port' | 'nodeLabels'>,
  service: Workload,
): Backend | undefined {
  const { targetType, ipAddressType } = group;
  const protocol = OVER_TCP.includes(group.protocol) ? 'TCP' : group.protocol;
  const common = { service, servicePort: port, protocol, targetType, ipAddressType };
  // Each target is registered with a port of its own, so the group's port means nothing.
  if (targetType === 'ip') return { ...common, port: NAMED_PORT, link: group.link };
  const numbered = service.ports.filter((each) => each.port === port);
  const nodePort = carried(group, numbered)[0]?.nodePort;
  return nodePort === undefined ? undefined : { ...common, port: nodePort, nodeLabels };
}
