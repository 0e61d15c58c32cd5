import { listSome } from '../core/text.ts';
import { type Attributes, type ListenerSettings, PROXY_PROTOCOL, type TargetType } from '../model/aws.ts';
import type { Backend } from '../model/desired.ts';
import { about, type Diagnostic, diagnostic, type Diagnostics } from '../model/diagnostic.ts';
import type { Service, ServicePort } from '../model/kubernetes.ts';
import { ANNOTATIONS } from './annotations.ts';
import { PRESERVE_CLIENT_IP } from './attributes.ts';
import { type HealthConfig, readHealth } from './health-check.ts';
import { type AnnotationValues, targetTypeOf, wrongValue } from './read-annotations.ts';

const MAX_LISTENERS = 50;

export interface TargetGroupConfig extends Backend {
  attributes: Attributes;
  health: HealthConfig;
}

export interface ListenerConfig extends ListenerSettings {
  attributes: Attributes;
  targetGroup: TargetGroupConfig;
}

/** The one or two Service ports behind a listener. */
type Shared = [ServicePort, ...ServicePort[]];

const aboutPorts = (code: Diagnostic['code'], message: string): Diagnostic =>
  diagnostic(code, message, 'spec.ports');

function byNumber(service: Service, values: AnnotationValues, diagnostics: Diagnostics): Shared[] {
  const shared = new Map<number, Shared>();
  for (const port of service.spec.ports) {
    const first = shared.get(port.port);
    if (port.protocol !== 'TCP' && port.protocol !== 'UDP') {
      const { code, message } = wrongValue(`The protocol of port ${port.port}`, port.protocol, 'TCP, UDP');
      diagnostics.errors.push(aboutPorts(code, message));
    } else if (!first) {
      shared.set(port.port, [port]);
    } else if (values.tcpUdpListener === false) {
      const { name } = ANNOTATIONS.tcpUdpListener;
      const message = `${port.protocol} port ${port.port} is not served, because ${name} is false.`;
      diagnostics.warnings.push(diagnostic('NoEffect', message, name));
    } else {
      first.push(port);
    }
  }
  return [...shared.values()];
}

function backendPort([port, other]: Shared, targetType: TargetType, diagnostics: Diagnostics): number {
  const field = targetType === 'instance' ? 'nodePort' : 'targetPort';
  const [backend, otherBackend] = [port[field], other?.[field]];
  const refuse = (message: string): number =>
    diagnostics.errors.push(aboutPorts('InvalidCombination', message));
  if (backend === undefined || (other && otherBackend === undefined)) {
    refuse(
      `Port ${port.port} has no nodePort, which instance targets need. ` +
        `Set allocateLoadBalancerNodePorts to true, or ${ANNOTATIONS.targetType.name} to ip.`,
    );
  } else if (typeof backend === 'number' && typeof otherBackend === 'number' && backend !== otherBackend) {
    refuse(
      `TCP and UDP on port ${port.port} share one listener, which has one backend port, but their ${field}s ` +
        `are ${backend} and ${otherBackend}. Give both the same ${field}, or move one to another port.`,
    );
  }
  return typeof backend === 'number' ? backend : 1;
}

function terminatesTls(
  ports: Shared,
  { certificates, sslPorts }: AnnotationValues,
  diagnostics: Diagnostics,
): boolean {
  const [{ port }] = ports;
  const named = ports.some((each) => sslPorts?.includes(each.name) || sslPorts?.includes(String(each.port)));
  if (!certificates || !(named || !sslPorts || sslPorts.includes('*'))) return false;
  if (ports.every((each) => each.protocol === 'TCP')) return true;
  if (named) {
    const detail = `port ${port} carries UDP`;
    diagnostics.errors.push(
      wrongValue(ANNOTATIONS.sslPorts.name, sslPorts?.join(',') ?? '', 'TCP ports', detail),
    );
  } else if (ports.length > 1) {
    diagnostics.warnings.push(
      aboutPorts('NoEffect', `Port ${port} does not terminate TLS, because it also carries UDP.`),
    );
  }
  return false;
}

function groupAttributes(
  port: number,
  protocol: string,
  values: AnnotationValues,
  diagnostics: Diagnostics,
): Attributes {
  const proxy = values.proxyProtocol ? true : values.proxyProtocolPorts?.includes(port);
  const attributes: Attributes = {
    ...values.targetGroupAttributes,
    ...values.portAttributes?.[port],
    ...(proxy !== undefined && { [PROXY_PROTOCOL]: String(proxy) }),
  };
  if (protocol.endsWith('UDP') && attributes[PRESERVE_CLIENT_IP] === 'false') {
    const rest =
      `sets ${PRESERVE_CLIENT_IP}=false, which AWS refuses for UDP port ${port}. ` +
      'Set it for the TCP ports alone, with target-group-attributes.<port>.';
    diagnostics.errors.push(about('InvalidCombination', ANNOTATIONS.targetGroupAttributes.name, rest));
  }
  return attributes;
}

function listener(
  ports: Shared,
  service: Service,
  values: AnnotationValues,
  diagnostics: Diagnostics,
): ListenerConfig {
  const [{ port }] = ports;
  const targetType = targetTypeOf(values);
  const transport = ports.length > 1 ? 'TCP_UDP' : ports[0].protocol;
  const tls = terminatesTls(ports, values, diagnostics);
  const protocol = tls ? 'TLS' : transport;
  const attributes = groupAttributes(port, transport, values, diagnostics);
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
    targetGroup: {
      servicePort: port,
      protocol: tls && values.backendProtocol === 'ssl' ? 'TLS' : transport,
      port: backendPort(ports, targetType, diagnostics),
      targetType,
      ipAddressType: families.includes('IPv6') ? 'ipv6' : 'ipv4',
      nodeLabels: targetType === 'instance' ? values.nodeLabels : undefined,
      attributes,
      health: readHealth(
        service,
        values,
        { targetType, proxyProtocol: attributes[PROXY_PROTOCOL] === 'true' },
        diagnostics,
      ),
    },
  };
}

/** Annotations that point at a port which is not there. */
function checkPortReferences(
  listeners: ListenerConfig[],
  service: Service,
  values: AnnotationValues,
  diagnostics: Diagnostics,
): void {
  const numbers = listeners.map(({ port }) => String(port));
  const known = [...numbers, ...service.spec.ports.map(({ name }) => name).filter(Boolean), '*'];
  const stray = values.sslPorts?.find((each) => !known.includes(each));
  if (stray) {
    const detail = `the Service has no port ${stray}`;
    diagnostics.errors.push(
      wrongValue(ANNOTATIONS.sslPorts.name, values.sslPorts?.join(',') ?? '', known.join(', '), detail),
    );
  }
  const warnOfStrays = (name: string, given: string[], present: string[]): void => {
    const strays = given.filter((each) => !present.includes(each));
    if (strays.length === 0) return;
    const rest = `for ${listSome(strays)} has no effect: the listeners are ${present.join(', ')}.`;
    diagnostics.warnings.push(about('NoEffect', name, rest));
  };
  const labels = listeners.map(({ protocol, port }) => `${protocol}-${port}`);
  warnOfStrays(ANNOTATIONS.listenerAttributes.name, Object.keys(values.listenerAttributes ?? {}), labels);
  warnOfStrays(ANNOTATIONS.portAttributes.name, Object.keys(values.portAttributes ?? {}), numbers);
  warnOfStrays(ANNOTATIONS.proxyProtocolPorts.name, values.proxyProtocolPorts?.map(String) ?? [], numbers);
}

export function readListeners(
  service: Service,
  values: AnnotationValues,
  diagnostics: Diagnostics,
): ListenerConfig[] {
  const listeners = byNumber(service, values, diagnostics).map((ports) =>
    listener(ports, service, values, diagnostics),
  );
  if (service.spec.ports.length === 0 || listeners.length > MAX_LISTENERS) {
    const rest = `has ${listeners.length} ports, and an NLB takes 1 to ${MAX_LISTENERS}. Use one Service for each ${MAX_LISTENERS}.`;
    diagnostics.errors.push(about('InvalidValue', 'spec.ports', rest));
  }
  checkPortReferences(listeners, service, values, diagnostics);
  return listeners;
}
