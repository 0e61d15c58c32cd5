import { setRuleDescriptions } from '../../aws/rule-descriptions.ts';
import { covers, hasNoGroups, type Rule, ruleId, type SecurityGroup } from '../../model/aws.ts';
import { parseCidr } from '../../model/cidr.ts';
import { describePorts } from '../../model/describe.ts';
import { NAMED_PORT, type NodeRules } from '../../model/desired.ts';
import type { Service } from '../../model/kubernetes.ts';
import type { Peer } from '../../model/origin.ts';
import { directRulesIn } from '../../model/owner-tags.ts';
import { assessCluster } from '../../engine/assess-cluster.ts';
import { readBackends } from '../../targets/read-backends.ts';
import { readRequiredNodeRules } from '../../node-rules/read-required.ts';
import type { ClusterSnapshot } from '../../cluster/snapshot.ts';
import { CONTROLLER_RULE_DESCRIPTION } from '../../peers/load-balancer-controller.ts';
import { planNodeRules } from '../../node-rules/plan.ts';
import { admits, healthCheckRanges, trafficPorts, trafficRanges } from '../../node-rules/rules.ts';
import type { Admission } from '../../node-rules/placement.ts';
import type { LiveHandover } from './handover.ts';
import { backendBehind, type Nlb, type Path } from './nlb.ts';

/** The rules on the targets' security groups. EC2 holds one for each port and source, and its description says whose it is. */

export const PROVIDER_RULE = {
  client: (name: string): string => `kubernetes.io/rule/nlb/client=${name}`,
  health: (name: string): string => `kubernetes.io/rule/nlb/health=${name}`,
  mtu: 'kubernetes.io/rule/nlb/mtu',
};

export function selectRules(all: NodeRules, chosen: (rule: Rule, groupId: string) => boolean): NodeRules {
  const selected = [...all].map(([id, rules]) => [id, rules.filter((rule) => chosen(rule, id))] as const);
  return new Map(selected.filter(([, rules]) => rules.length > 0));
}

const rulesOf = (groups: SecurityGroup[]): NodeRules =>
  new Map(groups.map(({ id, ingress }) => [id, ingress]));

/** Which security groups must hold the admissions' rules. Each has berth's description. */
export async function placeRules(
  snapshot: ClusterSnapshot,
  service: Service,
  admissions: Admission[],
): Promise<NodeRules> {
  const backends = await readBackends(snapshot, service, {
    types: admissions.map(({ targetType }) => targetType),
  });
  return (await readRequiredNodeRules(snapshot, service, admissions, backends)).ranges;
}

/** Grants those rules, unless wider ones are there. */
export async function grantOnTargets(handover: LiveHandover, admissions: Admission[]): Promise<void> {
  const groups = await handover.inventory.securityGroups();
  const present = rulesOf(groups);
  const missing = selectRules(
    await placeRules(handover.snapshot, handover.service, admissions),
    (rule, id) => !present.get(id)?.some((each) => admits(each, rule)),
  );
  await handover.perform(planNodeRules(missing, groups, ''));
}

/** The ports of a path's targets, for traffic and for health checks. */
export async function rangesOf(
  snapshot: ClusterSnapshot,
  service: Service,
  path: Path,
): Promise<Omit<Rule, 'source'>[]> {
  const backend = backendBehind(path);
  const ports = trafficPorts(
    backend,
    service,
    backend.port === NAMED_PORT ? await snapshot.slices(service) : [],
  );
  // A check on this port may be set aside, or be listed as if it were.
  const local = backend.targetType === 'instance' ? service.spec.healthCheckNodePort : undefined;
  return [
    ...trafficRanges(backend, ports),
    ...healthCheckRanges(backend, ports),
    ...(local ? [{ protocol: 'tcp', from: local, to: local }] : []),
  ];
}

async function onItsPorts(
  snapshot: ClusterSnapshot,
  service: Service,
  { paths }: Nlb,
): Promise<(rule: Rule) => boolean> {
  const ranges = (await Promise.all(paths.map((path) => rangesOf(snapshot, service, path)))).flat();
  return (rule) => ranges.some((range) => covers(rule, range));
}

function providersRules(groups: SecurityGroup[], name: string): NodeRules {
  const all = rulesOf(groups);
  const own = [PROVIDER_RULE.client(name), PROVIDER_RULE.health(name)];
  const isOthersClient = ({ description = '' }: Rule): boolean =>
    description.startsWith(PROVIDER_RULE.client('')) && !own.includes(description);
  // The rule for path MTU discovery is shared, and goes with the last NLB that admits its source.
  const isLastUser = (mtu: Rule, id: string): boolean =>
    !all.get(id)?.some((each) => each.source === mtu.source && isOthersClient(each));
  const holders = selectRules(all, ({ description = '' }) => own.includes(description));
  return selectRules(
    all,
    (rule, id) =>
      own.includes(rule.description ?? '') ||
      (rule.description === PROVIDER_RULE.mtu && holders.has(id) && isLastUser(rule, id)),
  );
}

/** The rules by address that the other controller made for an NLB. Those that cite a group of its own stay its own. */
export async function readPeersRules(
  snapshot: ClusterSnapshot,
  service: Service,
  nlb: Nlb,
  peer: Peer,
): Promise<NodeRules> {
  const groups = await snapshot.inventory.securityGroups();
  if (peer === 'cloud-provider') return providersRules(groups, nlb.loadBalancer.name);
  if (!hasNoGroups(nlb.loadBalancer)) return new Map();
  const [ofTargets, isUsed] = await Promise.all([
    placeRules(snapshot, service, nlb.paths.map(backendBehind)),
    onItsPorts(snapshot, service, nlb),
  ]);
  return selectRules(
    rulesOf(groups),
    (rule, id) =>
      ofTargets.has(id) &&
      rule.description === CONTROLLER_RULE_DESCRIPTION &&
      !!parseCidr(rule.source) &&
      isUsed(rule),
  );
}

/** berth's direct rules for an NLB, less those that a Service which stays with berth needs too. */
export async function readOwnRules(handover: LiveHandover): Promise<NodeRules> {
  const { snapshot, inventory, service } = handover;
  const all = directRulesIn(await inventory.securityGroups(), snapshot.cluster);
  if (all.size === 0) return all;
  const [nlb, { ranges }] = await Promise.all([handover.nlb(), assessCluster(snapshot)]);
  const isUsed = await onItsPorts(snapshot, service, nlb);
  const used = selectRules(all, isUsed);
  const isItsMtu = ({ protocol, source }: Rule, id: string): boolean =>
    protocol.startsWith('icmp') && !!used.get(id)?.some((each) => each.source === source);
  return selectRules(
    all,
    (rule, id) =>
      (isUsed(rule) || isItsMtu(rule, id)) && !ranges.get(id)?.some((each) => ruleId(each) === ruleId(rule)),
  );
}

/** Resolves to whether there was any rule to describe. */
export async function redescribe(
  handover: LiveHandover,
  rules: NodeRules,
  describe: (rule: Rule) => string,
): Promise<boolean> {
  for (const [id, some] of rules) {
    const described = some.map((rule) => ({ ...rule, description: describe(rule) }));
    await setRuleDescriptions(handover.inventory.aws, id, described);
    for (const each of described) {
      handover.log.info(
        `describe ${describePorts(each)} from ${each.source} in ${id} as "${each.description}"`,
      );
    }
  }
  return rules.size > 0;
}
