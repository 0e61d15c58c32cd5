import type { Settings } from '../../core/settings.ts';
import { PROXY_PROTOCOL } from '../../model/aws.ts';
import { parseCidr } from '../../model/cidr.ts';
import type { Service } from '../../model/kubernetes.ts';
import { ANNOTATIONS } from '../../annotations/annotations.ts';
import type { ServiceConfig } from '../../sources/service/config.ts';
import { NODE_HEALTH_PORT } from '../../sources/service/health-check.ts';
import type { AnnotationValues } from '../../annotations/read.ts';
import type { FieldMessage } from './report.ts';

/** How berth differs from the controller that a Service was written for. Their side is from their sources. */

type Peer = 'lbc' | 'provider-nlb' | 'provider-classic' | 'auto-mode';

const LBC = 'AWS Load Balancer Controller';

const PEER_NAMES: Record<Peer, string> = {
  lbc: LBC,
  'provider-nlb': "the cloud provider's NLB mode",
  'provider-classic': "the cloud provider's Classic Load Balancers",
  'auto-mode': 'EKS Auto Mode',
};

type Field = keyof AnnotationValues;

interface Compared {
  service: Service;
  config: ServiceConfig;
  values: AnnotationValues;
  /** An annotation as it was typed, or an empty string. */
  typed: (field: Field) => string;
  /** Whether berth would check kube-proxy instead of the traffic port. */
  checksNodes: boolean;
}

type Difference = (compared: Compared) => FieldMessage | false | undefined;

const name = (field: Field): string => ANNOTATIONS[field].name;
const on = (field: Field, message: string): FieldMessage => ({ field: name(field), message });
const protocols = ({ spec }: Service): Set<string> => new Set(spec.ports.map(({ protocol }) => protocol));

const scheme: Difference = ({ config, values, typed }) => {
  const theirs = ['', 'false'].includes(typed('internal')) ? 'internet-facing' : 'internal';
  const ours = config.scheme ?? 'internal';
  if (ours === theirs) return undefined;
  const change = `The load balancer is ${ours} under berth, and ${theirs} under the cloud provider`;
  if (!config.scheme) {
    return on('scheme', `${change}. To stay public, set ${name('scheme')}: internet-facing.`);
  }
  return values.scheme
    ? on('scheme', `${change}, which does not read ${name('scheme')}.`)
    : on('internal', `${change}, for which ${name('internal')} is true unless it is exactly "false".`);
};

const nodeCheck: Difference = ({ checksNodes }) =>
  checksNodes &&
  on(
    'healthProtocol',
    `Health checks ask kube-proxy (HTTP on ${NODE_HEALTH_PORT}) instead of connecting to the traffic port. ` +
      `To keep that, set ${name('healthProtocol')}: TCP.`,
  );

const localWithProxy: Difference = ({ service, config, values }) =>
  service.spec.externalTrafficPolicy === 'Local' &&
  config.targetType === 'instance' &&
  !values.healthProtocol &&
  config.listeners.some(({ targetGroup }) => targetGroup.attributes[PROXY_PROTOCOL] === 'true') && {
    message:
      'With proxy protocol on, health checks connect to the traffic port instead of asking kube-proxy over HTTP.',
  };

/** What the cloud provider does not read, and so only starts to count under berth. */
const NEW_TO_PROVIDER: Field[] = [
  'name',
  'ipv6Addresses',
  'ipv6SourceNat',
  'sourceNatPrefixes',
  'alpnPolicy',
  'listenerAttributes',
  'attributes',
  'portAttributes',
  'proxyProtocolPorts',
  'successCodes',
  'prefixLists',
  'manageNodeRules',
  'filterPrivateLink',
];

const PROVIDER: Difference[] = [
  scheme,
  ({ config }) =>
    config.targetType === 'ip' &&
    on(
      'targetType',
      `Traffic goes straight to the pods. The cloud provider ignores ${name('targetType')} and uses node ports.`,
    ),
  ({ values }) =>
    values.ipAddressType === 'dualstack' &&
    on(
      'ipAddressType',
      `The NLB also has IPv6 addresses. The cloud provider ignores ${name('ipAddressType')}.`,
    ),
  ({ values }) => {
    const names = NEW_TO_PROVIDER.filter((field) => values[field] !== undefined).map(name);
    const message = `berth honours ${names.join(', ')}, which the cloud provider ignores.`;
    return names.length > 0 && { field: names[0], message };
  },
  ({ values, typed }) =>
    values.certificates &&
    /\s/.test(typed('sslPorts')) &&
    on(
      'sslPorts',
      `Every port in ${name('sslPorts')} terminates TLS. The cloud provider skips those typed with a space.`,
    ),
  ({ values }) =>
    Object.values(values.tags ?? {}).some((value) => value.includes('=')) &&
    on('tags', `A value in ${name('tags')} keeps its "=". The cloud provider cuts it off there.`),
  ({ service }) =>
    protocols(service).size > 1 && {
      message: 'berth serves TCP and UDP together, which the cloud provider refuses.',
    },
  ({ service: { spec } }) => {
    const field = spec.loadBalancerIP
      ? 'spec.loadBalancerIP'
      : spec.sessionAffinity === 'ClientIP' && 'spec.sessionAffinity';
    return field && { field, message: `berth serves it despite ${field}, which the cloud provider refuses.` };
  },
  nodeCheck,
  localWithProxy,
];

const DIFFERENCES: Record<Peer, Difference[]> = {
  'provider-nlb': [
    ...PROVIDER,
    ({ values }) =>
      values.proxyProtocol &&
      on(
        'proxyProtocol',
        `${name('proxyProtocol')} turns proxy protocol v2 on. The cloud provider ignores it on an NLB, so the ` +
          'pods may not expect the header.',
      ),
    ({ service, values }) =>
      service.spec.externalTrafficPolicy !== 'Local' &&
      !values.healthInterval && { message: 'Health checks run every 10 s instead of every 30 s.' },
    ({ values }) =>
      values.securityGroups
        ? on(
            'securityGroups',
            `The NLB gets the groups in ${name('securityGroups')}, which the cloud provider ignores by default.`,
          )
        : {
            message:
              'The NLB has a security group, which holds the source ranges. The cloud provider puts them on the nodes.',
          },
  ],
  'provider-classic': [
    () => ({
      message:
        "berth makes an NLB, not a Classic Load Balancer: it passes connections on with the client's address.",
    }),
    ...PROVIDER,
    ({ values }) =>
      values.proxyProtocol &&
      on(
        'proxyProtocol',
        `${name('proxyProtocol')} means version 2 on an NLB and version 1 on Classic. The pods must read version 2.`,
      ),
    ({ values }) =>
      /^https?$/.test(values.backendProtocol ?? '') &&
      on('backendProtocol', `An NLB adds no X-Forwarded headers, whatever ${name('backendProtocol')} says.`),
  ],
  lbc: [
    ({ typed }) =>
      !!parseCidr(typed('internal')) &&
      on('internal', `berth reads a CIDR in ${name('internal')} as true. ${LBC} refuses it.`),
    ({ values }) =>
      values.sslPorts?.includes('*') &&
      on('sslPorts', `berth reads * in ${name('sslPorts')} as every TCP port. ${LBC} refuses it.`),
    ({ config, values }) =>
      !values.tcpUdpListener &&
      config.listeners.some(({ protocol }) => protocol === 'TCP_UDP') && {
        message: `TCP and UDP on one port are both served. ${LBC} serves only the first, unless told otherwise.`,
      },
    ({ typed }) =>
      typed('tags')
        .split(',')
        .some((item) => item.trim() && !item.includes('=')) &&
      on('tags', `A key alone in ${name('tags')} gets an empty value. ${LBC} refuses it.`),
    nodeCheck,
    localWithProxy,
  ],
  'auto-mode': [
    ({ config, values }) =>
      config.targetType === 'instance' &&
      !values.targetType &&
      on(
        'targetType',
        `Traffic goes to node ports, where Auto Mode defaults to pods. To keep that, set ${name('targetType')}: ip.`,
      ),
  ],
};

/** In a Service that has berth's class already, the `type` annotation still tells where it came from. */
function peerOf({ spec: { loadBalancerClass }, annotations }: Service, ownClass: string): Peer | undefined {
  if (loadBalancerClass === 'service.k8s.aws/nlb') return 'lbc';
  if (loadBalancerClass === 'eks.amazonaws.com/nlb') return 'auto-mode';
  if (loadBalancerClass && loadBalancerClass !== ownClass) return undefined;
  const type = annotations[name('type')];
  if (type === 'external' || type === 'nlb-ip') return 'lbc';
  if (type === 'nlb') return 'provider-nlb';
  if (loadBalancerClass) return undefined;
  // Its webhook claims a Service with no class, and only it reads the target type.
  return annotations[name('targetType')] ? 'lbc' : 'provider-classic';
}

/** Says whose a Service of type LoadBalancer is, and what makes it berth's. */
export function notBerths(service: Service, ownClass: string): string {
  const peer = peerOf(service, ownClass);
  const { loadBalancerClass } = service.spec;
  const written = peer ? `Written for ${PEER_NAMES[peer]}` : `Written for the class ${loadBalancerClass}`;
  const webhook = peer?.startsWith('provider') ? `, unless the webhook of ${LBC} claims it` : '';
  return `${written}${webhook}. berth serves it only with loadBalancerClass: ${ownClass}.`;
}

export function differencesFromPeer(
  service: Service,
  config: ServiceConfig,
  settings: Pick<Settings, 'loadBalancerClass' | 'nodeHealthCheck'>,
): FieldMessage[] {
  const peer = peerOf(service, settings.loadBalancerClass);
  const checksNodes =
    settings.nodeHealthCheck && config.listeners.some(({ targetGroup }) => targetGroup.health.nodeCheck);
  const typed = (field: Field): string => service.annotations[name(field)] ?? '';
  const compared = { service, config, values: config.values, typed, checksNodes };
  return (peer ? DIFFERENCES[peer] : []).flatMap((difference) => difference(compared) || []);
}
