// Compares what the controller's writes did to the in-memory cloud with the JSON that `berth plan` printed before.
import { registered } from '../../../demo/world/aws/elb-targets.ts';
import type * as Records from '../../../demo/world/aws/records.ts';
import type { Call, FakeCloud } from '../../../demo/world/cloud.ts';
import type { PlanReport, ResourceChange } from '../../../shared/commands/plan/report.ts';
import { UNKNOWN } from '../../../shared/commands/plan/stand-ins.ts';
import { describePorts } from '../../../shared/model/describe.ts';

/** One value of a resource: the name of its field in a plan, and each way in which a plan may spell the value. */
type Value = [field: string, ...spellings: string[]];

interface Resource {
  kind: ResourceChange['kind'];
  id: string;
  /** What a plan may call the resource while it has no id. */
  names: string[];
  service?: string;
  values: Value[];
}

/** What one write did to one resource. */
export interface Effect extends Omit<Resource, 'values'> {
  call: string;
  action: ResourceChange['action'];
  gained: Value[];
  lost: Value[];
}

/** berth's notes to its later reconciles. Each records a time, or a change that the plan must list in its own right. */
const BOOKKEEPING = ['attributes', 'tags', 'health-default', 'move', 'left-subnet', 'orphaned-at'].map(
  (key) => `tag berth/${key}`,
);

const given = (values: Record<string, string | undefined>, prefix = ''): Value[] =>
  Object.entries(values).flatMap(([name, value]): Value[] =>
    value === undefined ? [] : [[prefix + name, value]],
  );

const groupNames = ({ name, tags }: Records.TargetGroup) => [name, `(new, for port ${tags['berth/port']})`];

function ofSecurityGroup(cloud: FakeCloud, { name, ingress, egress }: Records.SecurityGroup) {
  const inbound = ingress.map(({ protocol, from = 0, to = 0, peer }): Value => {
    const sources = [peer, cloud.securityGroups.get(peer)?.name ?? peer];
    return ['inbound', ...sources.map((each) => `${describePorts({ protocol, from, to })} from ${each}`)];
  });
  return { names: [name], values: [...inbound, ...given({ outbound: egress[0] && 'all traffic' })] };
}

function ofLoadBalancer(cloud: FakeCloud, balancer: Records.LoadBalancer) {
  const values = [
    ...given({
      scheme: balancer.scheme,
      'address type': balancer.ipAddressType,
      'IPv6 source NAT': balancer.sourceNat,
      'PrivateLink filter': balancer.privateLinkRules ?? 'on',
    }),
    ...balancer.mappings.map(({ subnetId, zone, allocationId }): Value => {
      const label = `${subnetId} (${[zone, allocationId].filter(Boolean).join(', ')}`;
      return ['subnet', `${label})`, `${label}, auto_assigned)`];
    }),
    ...balancer.groupIds.map((id): Value => ['security group', id, cloud.securityGroups.get(id)?.name ?? id]),
  ];
  return { names: [balancer.name], values };
}

function ofTargetGroup(_: FakeCloud, group: Records.TargetGroup) {
  const { protocol, port, targetType, healthCheck: check } = group;
  const pods = port === 1 ? "the pods' named port" : `pod port ${port}`;
  const values = [
    ...given({
      traffic: `${protocol} to ${targetType === 'ip' ? pods : `node port ${port}`}`,
      'health check': `${check.protocol} on ${check.port} ${check.path ?? ''}`.trim(),
      'success codes': check.codes,
      'interval, timeout': `${check.interval} s, ${check.timeout} s`,
      thresholds: `${check.healthy} healthy, ${check.unhealthy} unhealthy`,
    }),
    // While a node port is unknown, a plan names only the instance.
    ...registered(group).map((each): Value => ['target', `${each.id}:${each.port}`, each.id]),
  ];
  return { names: groupNames(group), values };
}

function ofListener(cloud: FakeCloud, listener: Records.Listener) {
  const { protocol, port, forward } = listener;
  const isShared = forward.filter(({ weight }) => weight > 0).length > 1;
  const values = [
    ...given({
      protocol,
      'default certificate': listener.certificate,
      'TLS policy': listener.sslPolicy,
      ALPN: listener.alpnPolicy,
    }),
    ...listener.extraCertificates.map((arn): Value => ['certificate', arn]),
    ...forward.map(({ arn, weight }): Value => [
      isShared || weight === 0 ? `target group at weight ${weight}` : 'target group',
      ...groupNames(cloud.targetGroups.get(arn)!),
    ]),
  ];
  return { names: [`${protocol}:${port}`], values };
}

const READERS = {
  'security-group': ['securityGroups', ofSecurityGroup],
  'load-balancer': ['loadBalancers', ofLoadBalancer],
  'target-group': ['targetGroups', ofTargetGroup],
  listener: ['listeners', ofListener],
} as const;

type Row = Records.Tagged & { attributes?: Records.Tags };

function rowsOf(cloud: FakeCloud) {
  return new Map(
    Object.entries(READERS).flatMap(([kind, [table]]) =>
      cloud[table].all().map((row: Row) => [row.id, { kind: kind as Resource['kind'], row }] as const),
    ),
  );
}

/** AWS sets a new resource's attributes to its defaults, so attributes count only in the calls that set them. */
function read(cloud: FakeCloud, kind: Resource['kind'], row: Row, { action }: Call): Resource {
  const { names, values } = READERS[kind][1](cloud, row as never);
  const attributes = action.endsWith('Attributes') ? given(row.attributes!) : [];
  const all = [...values, ...attributes, ...given(row.tags, 'tag ')];
  return { kind, id: row.id, names, service: row.tags['berth/service'], values: all };
}

const lacking = (some: Value[], others: Value[]) =>
  some.filter(([name, value]) => !others.some((each) => each[0] === name && each[1] === value));

/** What a new resource has unasked: the tags that name its owner, AWS's defaults, and the protocol in a listener's name. */
function isImplied([name, value]: Value) {
  if (name === 'tag berth/deletion-policy') return value === 'delete';
  return (
    name.startsWith('tag berth/') ||
    name === 'protocol' ||
    ['outbound all traffic', 'IPv6 source NAT off', 'PrivateLink filter on'].includes(`${name} ${value}`)
  );
}

/** Makes a write, and adds what it did to `effects`. The in-memory cloud carries a call out before it first awaits. */
export function observeWrite<T>(cloud: FakeCloud, call: Call, proceed: () => T, effects: Effect[]): T {
  const before = rowsOf(cloud);
  const outcome = proceed();
  const after = rowsOf(cloud);
  for (const [id, { kind }] of new Map([...before, ...after])) {
    const [old, now] = [before.get(id)?.row, after.get(id)?.row];
    // A load balancer takes its listeners with it.
    if (old === now || (kind === 'listener' && call.action === 'DeleteLoadBalancer')) continue;
    const [from, to] = [old, now].map((row) => row && read(cloud, kind, row, call));
    const { values: _, ...resource } = (to ?? from)!;
    const gained = lacking(to?.values ?? [], from?.values ?? []).filter((each) => from ?? !isImplied(each));
    // AWS drops the further certificates of a listener that leaves TLS.
    const lost = (from && to ? lacking(from.values, to.values) : []).filter(
      ([name]) => name !== 'certificate' || call.action !== 'ModifyListener',
    );
    const action = !from ? 'create' : to ? 'change' : 'delete';
    effects.push({ ...resource, call: call.action, action, gained, lost });
  }
  return outcome;
}

/** A plan for a manifest cannot know a node port or a uid that Kubernetes has yet to choose. */
function says(planned: string | undefined, spellings: string[]) {
  const pattern = planned?.split(UNKNOWN).map((part) => part.replaceAll(/[^\w ]/g, '\\$&'));
  return !!pattern && spellings.some((each) => new RegExp(`^${pattern.join('[\\w-]+')}$`).test(each));
}

function entriesFor({ services, cluster }: PlanReport, { kind, id, names, service }: Effect) {
  const all = [...cluster, ...services.flatMap(({ changes }) => changes)];
  const owners = service ? (services.find((each) => each.service === service)?.changes ?? []) : cluster;
  return [
    ...all.filter((each) => each.id === id),
    ...owners.filter((each) => !each.id && each.kind === kind && names.includes(each.name)),
  ];
}

/** One line for each creation, deletion, gained value and lost value that the plan did not show. */
export function unlisted(report: PlanReport, effect: Effect): string[] {
  const { call, action, kind, names, gained, lost } = effect;
  const entries = entriesFor(report, effect);
  const fields = entries.flatMap((each) => each.fields);
  const notes = report.services.flatMap((each) => each.notes.map(({ message }) => message));
  const isGained = ([name, ...spellings]: Value) =>
    // Only AWS's refusal of a subnet brings the old subnet back, so the plan names that one in a note.
    (name === 'subnet' && notes.some((note) => note.includes(spellings[0]!.split(' ')[0]!))) ||
    // The value of `berth/retained` is the time of the write.
    fields.some((each) => each.name === name && (name === 'tag berth/retained' || says(each.to, spellings)));
  const isLost = ([name, ...spellings]: Value) =>
    fields.some(
      (each) =>
        (each.name === name && says(each.from, spellings)) ||
        (each.name === 'tag' && `tag ${each.from}` === name),
    );
  // For a field that holds one value, a listed new value says that the old one goes. A standby group ends by serving.
  const isReplaced = ([name, value]: Value) =>
    name.startsWith('target group')
      ? name.endsWith(' weight 0') && gained.some((each) => each[1] === value)
      : !/^(inbound|subnet|security group|target|certificate)$/.test(name) &&
        gained.some(([each]) => each === name);
  const counts = ([name]: Value) => !BOOKKEEPING.includes(name);
  return [
    ...(action === 'change' || entries.some((each) => each.action === action) ? [] : [action]),
    ...gained
      .filter((each) => counts(each) && !isGained(each))
      .map(([name, value]) => `+ ${name} = ${value}`),
    ...lost
      .filter((each) => counts(each) && !isLost(each) && !isReplaced(each))
      .map(([name, value]) => `- ${name} = ${value}`),
  ].map((what) => `${call} on ${kind} ${names[0]}: ${what}`);
}
