import { uniq } from 'es-toolkit';
import { readAttributes } from '../aws/attributes.ts';
import { unlessGone } from '../aws/call.ts';
import { type LoadBalancer, type Rule, ruleId } from '../model/aws.ts';
import { type BoundGroup, NO_PORT } from '../model/binding.ts';
import { EVERYONE, isIpv6 } from '../model/cidr.ts';
import type { Service } from '../model/kubernetes.ts';
import { directRulesIn } from '../model/owner-tags.ts';
import { preservesClientIp } from '../annotations/attributes.ts';
import { trafficPorts, trafficRanges } from './rules.ts';
import { type Admission, type CheckedBackend, rangesForBound } from './placement.ts';
import { annotationOf } from '../annotations/read.ts';
import { sourceRangesOf } from '../sources/service/source-ranges.ts';
import { readSubnetRanges } from './read-senders.ts';
import type { ClusterSnapshot } from '../cluster/snapshot.ts';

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
