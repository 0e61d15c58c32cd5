import { setRuleDescriptions } from '../../aws/rule-descriptions.ts';
import { covers, type Rule, ruleId, type SecurityGroup } from '../../model/aws.ts';
import { describePorts } from '../../model/describe.ts';
import { NAMED_PORT, type NodeRules } from '../../model/desired.ts';
import { directRulesIn } from '../../model/owner-tags.ts';
import { refTo, ruleSteps, type Step } from '../../model/steps.ts';
import { assessCluster } from '../../engine/assess-cluster.ts';
import { readBackends } from '../../targets/read-backends.ts';
import { readRequiredNodeRules } from '../../node-rules/read-required.ts';
import { planNodeRules } from '../../node-rules/plan.ts';
import { admits, healthCheckRanges, trafficPorts, trafficRanges } from '../../node-rules/rules.ts';
import type { Admission } from '../../node-rules/placement.ts';
import type { LiveHandover } from './handover.ts';
import { backendBehind, type Path } from './nlb.ts';
import type { Subject } from './peer.ts';

// The rules in the targets' security groups. EC2 holds one rule for each port and source, whose description names its owner.

type Place = Pick<Subject, 'snapshot' | 'service'>;
type Ports = Omit<Rule, 'source'>;

export function selectRules(all: NodeRules, chosen: (rule: Rule, groupId: string) => boolean): NodeRules {
  const selected = [...all].map(([id, rules]) => [id, rules.filter((rule) => chosen(rule, id))] as const);
  return new Map(selected.filter(([, rules]) => rules.length > 0));
}

export function rulesOf(groups: SecurityGroup[]): NodeRules {
  return new Map(groups.map(({ id, ingress }) => [id, ingress]));
}

export function planRevocation(rules: NodeRules): Step[] {
  return [...rules].flatMap(([id, some]) =>
    ruleSteps('revoke', refTo('security-group', { name: id, id }), some),
  );
}

/** The admissions' rules with berth's description, by the security group that must hold them. */
export async function placeRules({ snapshot, service }: Place, admissions: Admission[]): Promise<NodeRules> {
  const types = admissions.map(({ targetType }) => targetType);
  const backends = await readBackends(snapshot, service, { types });
  return (await readRequiredNodeRules(snapshot, service, admissions, backends)).ranges;
}

/** Grants each of the admissions' rules, unless a wider rule exists. */
export async function grantOnTargets(handover: LiveHandover, admissions: Admission[]): Promise<void> {
  const groups = await handover.inventory.securityGroups();
  const present = rulesOf(groups);
  const missing = selectRules(
    await placeRules(handover, admissions),
    (rule, id) => !present.get(id)?.some((each) => admits(each, rule)),
  );
  await handover.perform(planNodeRules(missing, groups, ''));
}

/** The ports of a path's targets, for traffic and for health checks. */
export async function targetPortsOf({ snapshot, service }: Place, path: Path): Promise<Ports[]> {
  const backend = backendBehind(path);
  const slices = backend.port === NAMED_PORT ? await snapshot.slices(service) : [];
  const ports = trafficPorts(backend, service, slices);
  // The handover may have replaced the check on this port for now, or AWS may still list the replacement.
  const local = backend.targetType === 'instance' ? service.spec.healthCheckNodePort : undefined;
  return [
    ...trafficRanges(backend, ports),
    ...healthCheckRanges(backend, ports),
    ...(local ? [{ protocol: 'tcp', from: local, to: local }] : []),
  ];
}

export async function coversTargetPorts(subject: Subject): Promise<(rule: Rule) => boolean> {
  const ranges = (await Promise.all(subject.nlb.paths.map((path) => targetPortsOf(subject, path)))).flat();
  return (rule) => ranges.some((range) => covers(rule, range));
}

/** berth's direct rules for an NLB, except those that another of berth's Services needs too. */
export async function readOwnRules(handover: LiveHandover): Promise<NodeRules> {
  const { snapshot, inventory, service } = handover;
  const all = directRulesIn(await inventory.securityGroups(), snapshot.cluster);
  if (all.size === 0) return all;
  const [nlb, { ranges }] = await Promise.all([handover.nlb(), assessCluster(snapshot)]);
  const isUsed = await coversTargetPorts({ snapshot, service, nlb });
  const used = selectRules(all, isUsed);
  const isUsedMtu = ({ protocol, source }: Rule, id: string): boolean =>
    protocol.startsWith('icmp') && !!used.get(id)?.some((each) => each.source === source);
  return selectRules(
    all,
    (rule, id) =>
      (isUsed(rule) || isUsedMtu(rule, id)) && !ranges.get(id)?.some((each) => ruleId(each) === ruleId(rule)),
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
      const rule = `${describePorts(each)} from ${each.source} in ${id}`;
      handover.log.info(`describe ${rule} as "${each.description}"`);
    }
  }
  return rules.size > 0;
}
