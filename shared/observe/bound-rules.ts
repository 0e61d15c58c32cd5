import { uniq } from 'es-toolkit';
import { readAttributes } from '../aws/attributes.ts';
import { unlessGone } from '../aws/call.ts';
import { isActive, type LoadBalancer, type Rule, ruleId, type TargetGroup, usesRule } from '../model/aws.ts';
import { ACCEPTS_TAG, type BoundGroup, NO_PORT, serviceAccepted } from '../model/binding.ts';
import { EVERYONE, isIpv6 } from '../model/cidr.ts';
import type { NodeRules } from '../model/desired.ts';
import type { Service } from '../model/kubernetes.ts';
import { directRulesIn } from '../model/owner-tags.ts';
import { preservesClientIp } from '../service/attributes.ts';
import { trafficPorts, trafficRanges } from '../service/direct-rules.ts';
import { type Admission, type CheckedBackend, rangesForBound } from '../service/node-rules.ts';
import { annotationOf } from '../service/read-annotations.ts';
import { sourceRangesOf } from '../service/source-ranges.ts';
import { readSubnetRanges } from './admissions.ts';
import { ClusterSnapshot } from './snapshot.ts';

// The rules that open the targets' security groups to a load balancer that is not berth's.

/** An NLB without security groups can only be admitted by address, and hands on its clients' if it preserves them. */
async function rulesByAddress(
  snapshot: ClusterSnapshot,
  service: Service,
  group: BoundGroup,
  loadBalancer: LoadBalancer,
  checked: CheckedBackend,
): Promise<Rule[]> {
  const isInFamily = (source: string): boolean => isIpv6(source) === (group.ipAddressType === 'ipv6');
  const subnets = (await readSubnetRanges(snapshot, loadBalancer)).filter(isInFamily);
  const ranges = rangesForBound(checked, snapshot.settings.nodePortRange);
  const ofNlb = subnets.flatMap((source) => ranges.map((range) => ({ ...range, source })));
  const attributes = await unlessGone(readAttributes(snapshot.inventory.aws, 'target-group', group.arn));
  if (!preservesClientIp(group, attributes)) return ofNlb;

  const slices = group.targetType === 'ip' ? await snapshot.slices(service) : [];
  const numbered = service.spec.ports.flatMap(({ port, targetPort }) =>
    group.targetType === 'ip' && port === checked.servicePort && typeof targetPort === 'number'
      ? targetPort
      : [],
  );
  const traffic = trafficRanges(checked, uniq([...numbered, ...trafficPorts(checked, service, slices)]));
  const named = sourceRangesOf(service);
  if (named) {
    const clients = (named.length > 0 ? named : EVERYONE).filter(isInFamily);
    return [...ofNlb, ...clients.flatMap((source) => traffic.map((range) => ({ ...range, source })))];
  }
  // Safety rule 6: source ranges that cannot be read leave the rules as they are.
  const present = [
    ...directRulesIn(await snapshot.inventory.securityGroups(), snapshot.cluster).values(),
  ].flat();
  return [
    ...ofNlb,
    ...present.filter((rule) =>
      traffic.some((range) => ruleId({ ...range, source: rule.source }) === ruleId(rule)),
    ),
  ];
}

/** A group keeps its rules for as long as it is recorded, since its targets may serve until then. */
export async function readBoundAdmissions(
  snapshot: ClusterSnapshot,
  service: Service,
  groups: BoundGroup[],
): Promise<Admission[]> {
  if (groups.length === 0 || annotationOf(service, 'manageNodeRules') === false) return [];
  const admissions: Admission[] = [];
  for (const group of groups) {
    const { backend, loadBalancer } = group.binding;
    if (!loadBalancer || backend.port === NO_PORT) continue;
    const checked = { ...backend, healthCheck: group.healthCheck };
    const [source] = loadBalancer.securityGroups.toSorted();
    const rules = source
      ? rangesForBound(checked, snapshot.settings.nodePortRange).map((range) => ({ ...range, source }))
      : await rulesByAddress(snapshot, service, group, loadBalancer, checked);
    admissions.push({ ...checked, rules });
  }
  return admissions;
}

/** Leaves out the rules that another cluster's bound targets rely on: EC2 holds one rule for all who need it. */
export async function withoutSharedRules(snapshot: ClusterSnapshot, spare: NodeRules): Promise<NodeRules> {
  if (spare.size === 0) return spare;
  const { inventory, settings } = snapshot;
  const admits = ({ source }: Rule, { securityGroups }: LoadBalancer): boolean =>
    source.startsWith('sg-') ? securityGroups.includes(source) : securityGroups.length === 0;
  const rules = [...spare.values()].flat();
  const admitted = inventory
    .inVpc(await inventory.loadBalancers())
    .filter((each) => rules.some((rule) => admits(rule, each)));
  const frontOf = ({ loadBalancerArns }: TargetGroup): LoadBalancer | undefined =>
    admitted.find(({ arn }) => loadBalancerArns.includes(arn));
  const behind = await inventory.tagged((await inventory.targetGroups()).filter(frontOf));

  const rest = new Map(spare);
  for (const group of behind.filter(
    ({ tags }) => ACCEPTS_TAG in tags && !serviceAccepted(tags, settings.clusterName),
  )) {
    const targets = ((await unlessGone(inventory.targets(group.arn))) ?? []).filter(isActive);
    const ids = targets.map(({ id }) => id);
    const [instances, addresses] = await Promise.all([
      inventory.instances(group.targetType === 'instance' ? ids : []),
      inventory.addressGroups(group.targetType === 'ip' ? ids : []),
    ]);
    // An address from a delegated prefix is listed on no interface, and may be behind any group.
    const isBehind = (groupId: string, id: string): boolean =>
      (instances.get(id)?.interfaces[0]?.groups ?? addresses.get(id))?.includes(groupId) ??
      group.targetType === 'ip';
    const front = frontOf(group);
    const isUsed = (rule: Rule, groupId: string): boolean =>
      !!front &&
      admits(rule, front) &&
      targets.some(({ id, port }) => isBehind(groupId, id) && usesRule({ ...group, port }, rule));
    for (const [groupId, all] of rest) {
      rest.set(
        groupId,
        all.filter((rule) => !isUsed(rule, groupId)),
      );
    }
  }
  return new Map([...rest].filter(([, all]) => all.length > 0));
}
