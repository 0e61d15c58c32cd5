import { ANNOTATIONS } from './annotations.ts';
import { PRESERVE_CLIENT_IP, PROXY_PROTOCOL } from './attributes.ts';
import type { Attributes, ListenerSettings, TargetType } from './cloud.ts';
import { readHealth, type HealthSpec } from './health-check.ts';
import type { Service, ServicePort } from './objects.ts';
import { targetTypeOf, wrongValue, type Remarks, type Values } from './read-annotations.ts';
import { some } from './steps.ts';

const MAX_LISTENERS = 50;

export interface GroupSpec {
  servicePort: number;
  protocol: string;
  /** The node port or the pods' port. A named target port may differ by pod, so its group has port 1. */
  port: number;
  targetType: TargetType;
  ipAddressType: 'ipv4' | 'ipv6';
  attributes: Attributes;
  health: HealthSpec;
}

export interface ListenerSpec extends ListenerSettings {
  attributes: Attributes;
  group: GroupSpec;
}

/** The one or two Service ports behind a listener. */
type Shared = [ServicePort, ...ServicePort[]];

function byNumber(service: Service, values: Values, remarks: Remarks): Shared[] {
  const shared = new Map<number, Shared>();
  for (const port of service.spec.ports) {
    const first = shared.get(port.port);
    if (port.protocol !== 'TCP' && port.protocol !== 'UDP') {
      remarks.problems.push(wrongValue(`The protocol of port ${port.port}`, port.protocol, 'TCP, UDP'));
    } else if (!first) {
      shared.set(port.port, [port]);
    } else if (values.tcpUdpListener === false) {
      const { name } = ANNOTATIONS.tcpUdpListener;
      remarks.warnings.push(`${port.protocol} port ${port.port} is not served, because ${name} is false.`);
    } else {
      first.push(port);
    }
  }
  return [...shared.values()];
}

function backendPort([port, other]: Shared, targetType: TargetType, remarks: Remarks): number {
  const field = targetType === 'instance' ? 'nodePort' : 'targetPort';
  const [backend, otherBackend] = [port[field], other?.[field]];
  if (backend === undefined || (other && otherBackend === undefined)) {
    remarks.problems.push(
      `Port ${port.port} has no nodePort, which instance targets need. ` +
        `Set allocateLoadBalancerNodePorts to true, or ${ANNOTATIONS.targetType.name} to ip.`,
    );
  } else if (typeof backend === 'number' && typeof otherBackend === 'number' && backend !== otherBackend) {
    remarks.problems.push(
      `TCP and UDP on port ${port.port} share one listener, which has one backend port, but their ${field}s ` +
        `are ${backend} and ${otherBackend}. Give both the same ${field}, or move one to another port.`,
    );
  }
  return typeof backend === 'number' ? backend : 1;
}

function terminatesTls(ports: Shared, { certificates, sslPorts }: Values, remarks: Remarks): boolean {
  const [{ port }] = ports;
  const named = ports.some((each) => sslPorts?.includes(each.name) || sslPorts?.includes(String(each.port)));
  if (!certificates || !(named || !sslPorts || sslPorts.includes('*'))) return false;
  if (ports.every((each) => each.protocol === 'TCP')) return true;
  if (named) {
    const detail = `port ${port} carries UDP`;
    remarks.problems.push(
      wrongValue(ANNOTATIONS.sslPorts.name, sslPorts?.join(',') ?? '', 'TCP ports', detail),
    );
  } else if (ports.length > 1) {
    remarks.warnings.push(`Port ${port} does not terminate TLS, because it also carries UDP.`);
  }
  return false;
}

function groupAttributes(port: number, protocol: string, values: Values, remarks: Remarks): Attributes {
  const proxy = values.proxyProtocol ? true : values.proxyProtocolPorts?.includes(port);
  const attributes: Attributes = {
    ...values.groupAttributes,
    ...values.portAttributes?.[port],
    ...(proxy !== undefined && { [PROXY_PROTOCOL]: String(proxy) }),
  };
  if (protocol.endsWith('UDP') && attributes[PRESERVE_CLIENT_IP] === 'false') {
    remarks.problems.push(
      `${ANNOTATIONS.groupAttributes.name} sets ${PRESERVE_CLIENT_IP}=false, which AWS refuses for UDP port ` +
        `${port}. Set it for the TCP ports alone, with target-group-attributes.<port>.`,
    );
  }
  return attributes;
}

function listener(ports: Shared, service: Service, values: Values, remarks: Remarks): ListenerSpec {
  const [{ port }] = ports;
  const targetType = targetTypeOf(values);
  const transport = ports.length > 1 ? 'TCP_UDP' : ports[0].protocol;
  const tls = terminatesTls(ports, values, remarks);
  const protocol = tls ? 'TLS' : transport;
  const attributes = groupAttributes(port, transport, values, remarks);
  const families = values.ipAddressType === 'dualstack' ? service.spec.ipFamilies : [];
  return {
    port,
    protocol,
    certificates: tls ? (values.certificates ?? []) : [],
    ...(tls && {
      sslPolicy: values.sslPolicy ?? ANNOTATIONS.sslPolicy.default,
      alpnPolicy: values.alpnPolicy ?? 'None',
    }),
    attributes: values.listenerAttributes?.[`${protocol}-${port}`] ?? {},
    group: {
      servicePort: port,
      protocol: tls && values.backendProtocol === 'ssl' ? 'TLS' : transport,
      port: backendPort(ports, targetType, remarks),
      targetType,
      ipAddressType: families.includes('IPv6') ? 'ipv6' : 'ipv4',
      attributes,
      health: readHealth(
        service,
        values,
        { targetType, proxyProtocol: attributes[PROXY_PROTOCOL] === 'true' },
        remarks,
      ),
    },
  };
}

/** Annotations that point at a port which is not there. */
function checkPortReferences(
  listeners: ListenerSpec[],
  service: Service,
  values: Values,
  remarks: Remarks,
): void {
  const numbers = listeners.map(({ port }) => String(port));
  const known = [...numbers, ...service.spec.ports.map(({ name }) => name).filter(Boolean), '*'];
  const stray = values.sslPorts?.find((each) => !known.includes(each));
  if (stray) {
    const detail = `the Service has no port ${stray}`;
    remarks.problems.push(
      wrongValue(ANNOTATIONS.sslPorts.name, values.sslPorts?.join(',') ?? '', known.join(', '), detail),
    );
  }
  const warnOfStrays = (name: string, given: string[], present: string[]): void => {
    const strays = given.filter((each) => !present.includes(each));
    if (strays.length === 0) return;
    remarks.warnings.push(
      `${name} for ${some(strays)} has no effect: the listeners are ${present.join(', ')}.`,
    );
  };
  const labels = listeners.map(({ protocol, port }) => `${protocol}-${port}`);
  warnOfStrays(ANNOTATIONS.listenerAttributes.name, Object.keys(values.listenerAttributes ?? {}), labels);
  warnOfStrays(ANNOTATIONS.portAttributes.name, Object.keys(values.portAttributes ?? {}), numbers);
  warnOfStrays(ANNOTATIONS.proxyProtocolPorts.name, values.proxyProtocolPorts?.map(String) ?? [], numbers);
}

export function readListeners(service: Service, values: Values, remarks: Remarks): ListenerSpec[] {
  const listeners = byNumber(service, values, remarks).map((ports) =>
    listener(ports, service, values, remarks),
  );
  if (service.spec.ports.length === 0 || listeners.length > MAX_LISTENERS) {
    remarks.problems.push(
      `spec.ports has ${listeners.length} ports, and an NLB takes 1 to ${MAX_LISTENERS}. Use one Service for each ${MAX_LISTENERS}.`,
    );
  }
  checkPortReferences(listeners, service, values, remarks);
  return listeners;
}
