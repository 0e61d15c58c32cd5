import { compact, difference, uniq } from 'es-toolkit';
import { readAttributes } from '../../aws/attributes.ts';
import { listSome } from '../../core/text.ts';
import { type Attributes, hasNoGroups, PROXY_PROTOCOL, type Rule } from '../../model/aws.ts';
import { describePorts, describeStep } from '../../model/describe.ts';
import type { DesiredState, NodeRules } from '../../model/desired.ts';
import { allSteps, type Plan } from '../../model/plan.ts';
import type { ClusterSnapshot } from '../../cluster/snapshot.ts';
import { ANNOTATIONS } from '../../annotations/annotations.ts';
import { defaultAttributes, PRESERVE_CLIENT_IP } from '../../annotations/attributes.ts';
import { admits } from '../../node-rules/rules.ts';
import { planCheck } from './health-checks.ts';
import type { Nlb, Path } from './nlb.ts';

/** Compares a live NLB with what berth would make of the Service. The other controller ignores some annotations, and people edit by hand. */

export interface Comparison {
  /** What clients or pods would notice. Each stops the adoption. */
  conflicts: string[];
  differences: string[];
}

type Field = keyof typeof ANNOTATIONS;

type Value = string | boolean | undefined;

function conflict(what: string, live: Value, asked: Value, field: Field): string | undefined {
  const [from, to] = [live, asked].map((each) => String(each ?? '') || 'none');
  if (from === to) return undefined;
  return `${what} is ${from}, and berth would make it ${to}. Make ${ANNOTATIONS[field].name} say what the NLB has.`;
}

function comparePath({ listener, targetGroup }: Path, read: Attributes, want: DesiredState): Comparison {
  const asked = want.listeners.find(({ port }) => port === listener.port);
  const successor = want.targetGroups.find(({ role }) => role === asked?.role);
  if (!asked || !successor) return { conflicts: [], differences: [] };
  const { backend } = successor;
  const live: Attributes = { ...defaultAttributes('target-group', targetGroup), ...read };
  const of = `of port ${listener.port}`;
  const attributes: Attributes = { ...successor.defaults, ...successor.attributes };
  const changed = Object.keys(attributes).filter((key) => live[key] !== attributes[key]);
  const critical = changed.filter((key) => key === PROXY_PROTOCOL || key === PRESERVE_CLIENT_IP);
  const tls = listener.protocol === 'TLS' && asked.protocol === 'TLS';
  const certificates = (all: string[]): string => uniq(all).sort().join(', ');
  return {
    conflicts: compact([
      conflict(
        `The protocol ${of}`,
        listener.protocol,
        asked.protocol,
        asked.protocol === 'TCP_UDP' ? 'tcpUdpListener' : 'certificates',
      ),
      tls &&
        conflict(
          `The certificate ${of}`,
          certificates(listener.certificates),
          certificates(asked.certificates),
          'certificates',
        ),
      tls && conflict(`The TLS policy ${of}`, listener.sslPolicy, asked.sslPolicy, 'sslPolicy'),
      tls && conflict(`The ALPN policy ${of}`, listener.alpnPolicy ?? 'None', asked.alpnPolicy, 'alpnPolicy'),
      tls &&
        conflict(`The backend protocol ${of}`, targetGroup.protocol, backend.protocol, 'backendProtocol'),
      conflict(`The target type ${of}`, targetGroup.targetType, backend.targetType, 'targetType'),
      ...(targetGroup.targetType === backend.targetType ? critical : []).map((key) =>
        conflict(
          `${key} ${of}`,
          live[key],
          attributes[key],
          key === PROXY_PROTOCOL ? 'proxyProtocol' : 'targetGroupAttributes',
        ),
      ),
    ]),
    differences: [
      `port ${listener.port} moves from target group ${targetGroup.name} to ${successor.name}, once that is healthy`,
      ...planCheck(targetGroup, successor.healthCheck).map((step) =>
        describeStep(step).replace(/^.*?:/, `health check ${of}:`),
      ),
      ...difference(changed, critical).map((key) => `${key} ${of}: ${live[key]} → ${attributes[key]}`),
    ],
  };
}

const describeRules = (rules: Rule[]): string =>
  listSome(uniq(rules.map((each) => `${each.source} to ${describePorts(each)}`)));
const beyond = (rules: Rule[], others: Rule[]): Rule[] =>
  rules.filter((rule) => !rule.protocol.startsWith('icmp') && !others.some((each) => admits(each, rule)));

/** `required` is what berth's node rules would be, `peers` the other controller's, and `subnets` the NLB's ranges. */
export interface Firewall {
  required: NodeRules;
  peers: NodeRules;
  subnets: string[];
}

async function compareClients(
  { inventory }: ClusterSnapshot,
  nlb: Nlb,
  want: DesiredState,
  firewall: Firewall,
): Promise<string[]> {
  const ofClients = (rules: NodeRules): Rule[] =>
    [...rules.values()].flat().filter(({ source }) => !firewall.subnets.includes(source));
  const groups = await inventory.securityGroups();
  const [live, asked] = hasNoGroups(nlb.loadBalancer)
    ? [
        [
          ...ofClients(firewall.peers),
          ...groups.filter(({ id }) => firewall.required.has(id)).flatMap(({ ingress }) => ingress),
        ],
        ofClients(firewall.required),
      ]
    : [
        nlb.securityGroups.flatMap(({ ingress }) => ingress),
        [want.securityGroup, ...want.userSecurityGroups].flatMap((each) => each?.ingress ?? []),
      ];
  const [gained, lost] = [beyond(asked, live), hasNoGroups(nlb.loadBalancer) ? [] : beyond(live, asked)];
  const remedy = `Make spec.loadBalancerSourceRanges, or ${ANNOTATIONS.securityGroups.name}, say what the NLB has.`;
  return compact([
    gained.length > 0 && `berth would admit ${describeRules(gained)}, which is closed now. ${remedy}`,
    lost.length > 0 && `berth would no longer admit ${describeRules(lost)}. ${remedy}`,
  ]);
}

export async function compare(
  snapshot: ClusterSnapshot,
  nlb: Nlb,
  want: DesiredState,
  plan: Plan,
  firewall: Firewall,
): Promise<Comparison> {
  const { loadBalancer, listeners, paths } = nlb;
  const sorted = (all: (string | number)[]): string => all.map(String).sort().join(', ');
  const [livePorts, askedPorts] = [listeners, want.listeners].map((all) =>
    sorted(all.map(({ port }) => port)),
  );
  const [liveSubnets, askedSubnets] = [loadBalancer, want.loadBalancer].map(({ subnetMappings }) =>
    sorted(subnetMappings.map(({ subnetId }) => subnetId)),
  );
  const ofPaths = await Promise.all(
    paths.map(async (path) =>
      comparePath(
        path,
        await readAttributes(snapshot.inventory.aws, 'target-group', path.targetGroup.arn),
        want,
      ),
    ),
  );
  const onFront = allSteps(plan).filter(
    ({ kind, on }) =>
      kind === 'set-security-groups' || (kind === 'set-attributes' && on.kind !== 'target-group'),
  );
  return {
    conflicts: compact([
      livePorts !== askedPorts &&
        `The NLB listens on ${livePorts}, and the Service has ${askedPorts}. Wait for its controller, or remove the listeners that it did not make.`,
      conflict('The list of subnets', liveSubnets, askedSubnets, 'subnets'),
      conflict(
        'The address type',
        loadBalancer.ipAddressType,
        want.loadBalancer.ipAddressType,
        'ipAddressType',
      ),
      !hasNoGroups(loadBalancer) &&
        conflict(
          'The PrivateLink filter',
          loadBalancer.filtersPrivateLink,
          want.loadBalancer.filtersPrivateLink,
          'filterPrivateLink',
        ),
      ...ofPaths.flatMap(({ conflicts }) => conflicts),
      ...(await compareClients(snapshot, nlb, want, firewall)),
    ]),
    differences: [...ofPaths.flatMap(({ differences }) => differences), ...onFront.map(describeStep)],
  };
}
