import type { Inventory } from '../../aws/inventory.ts';
import { readQuotas } from '../../aws/load-balancers.ts';
import type { Settings } from '../../core/settings.ts';
import { counted, listSome } from '../../core/text.ts';
import { type Kube, NODES } from '../../kube/api.ts';
import { discoverSubnets } from '../../load-balancer/subnets.ts';
import { hasRole, SCHEMES, type SecurityGroup } from '../../model/aws.ts';
import { isIpv6 } from '../../model/cidr.ts';
import { isDiagnostic } from '../../model/diagnostic.ts';
import { isTargetNode } from '../../model/nodes.ts';
import { RULES_PER_GROUP } from '../../model/rules.ts';
import { chooseGroup, isNodeRule } from '../../node-rules/read-placement.ts';
import { poolOf } from '../../targets/node-pool.ts';
import { type CheckResult, fail, inconclusive, pass, warning } from '../checks.ts';

/** Whether the VPC and the account have what a new Service needs. */

/** The most rules that berth adds to a node security group. */
const NODE_RULES = 5;

const NEARLY_FULL = 0.8;

/** Many clusters need only one scheme, so the check fails only if neither scheme has subnets. */
export async function checkSubnets(inventory: Inventory, { clusterName }: Settings): Promise<CheckResult[]> {
  const subnets = await inventory.freshSubnets();
  const found = SCHEMES.map((scheme): CheckResult => {
    const chosen = discoverSubnets(subnets, { clusterName, scheme, dualStack: false });
    if (isDiagnostic(chosen)) return fail(chosen.message);
    const zones = chosen.map(({ zone }) => zone).join(', ');
    const how = chosen.some((subnet) => hasRole(subnet, scheme))
      ? 'by their tags'
      : 'by their routes, as none has a role tag';
    const message = `An ${scheme} NLB gets subnets in ${zones}, ${how}.`;
    if (chosen.length > 1) return pass(message);
    return warning(message, 'Add or tag a subnet in every zone that has nodes: the others get no traffic.');
  });
  if (found.every(({ verdict }) => verdict === 'fail')) return found;
  return found.map((each) => (each.verdict === 'fail' ? { ...each, verdict: 'warn' } : each));
}

function crowded({ id, ingress }: SecurityGroup): CheckResult[] {
  const others = ingress.filter((rule) => !isNodeRule(rule) && !isIpv6(rule.source));
  if (others.length + NODE_RULES <= RULES_PER_GROUP) return [];
  const message = `${id} has ${others.length} inbound rules, berth adds up to ${NODE_RULES}, and the default quota is ${RULES_PER_GROUP}.`;
  return [warning(message, 'Remove rules, or see that the quota of rules per security group is higher.')];
}

export async function checkNodes(
  inventory: Inventory,
  settings: Settings,
  kube: Kube,
): Promise<CheckResult[]> {
  const all = await kube.list(NODES);
  const { vpcId, clusterName, nodeSecurityGroupId } = settings;
  const nodes = all.filter(isTargetNode);
  if (nodes.length === 0) {
    const message = `The cluster has ${counted(all.length, 'node')}, and none that can be an instance target.`;
    return [warning(message, 'Add EC2 nodes whose spec.providerID is set, or give the Services IP targets.')];
  }
  const [instances, securityGroups] = await Promise.all([
    inventory.instances(nodes.map(({ instanceId }) => instanceId)),
    inventory.securityGroups(),
  ]);
  const { firewalls } = poolOf({ nodes, instances });
  const choices = firewalls.map(({ groups }) => chooseGroup(groups, securityGroups, settings));
  const withoutGroup = firewalls.flatMap(({ ids }, index) => (choices[index] ? [] : ids));
  const chosen = securityGroups.filter(({ id }) => choices.includes(id));
  const absent = nodes.filter(({ instanceId }) => instances.get(instanceId)?.state !== 'running');

  const faults = chosen.flatMap(crowded);
  if (absent.length > 0) {
    const message = `${vpcId} has no running instance for ${listSome(absent.map(({ name }) => name))}.`;
    faults.push(
      absent.length === nodes.length
        ? fail(message, 'See that --context and --vpc-id belong to the same cluster.')
        : warning(message, 'Delete the Nodes whose instances are gone.'),
    );
  }
  if (withoutGroup.length > 0) {
    const message = `berth cannot tell which security group of ${listSome(withoutGroup.sort())} should admit the NLBs.`;
    const remedy = `Tag one of their groups kubernetes.io/cluster/${clusterName}, or set nodeSecurityGroupId (here: --node-security-group).`;
    faults.push(fail(message, remedy));
  }
  if (nodeSecurityGroupId && chosen.length > 0 && !chosen.some(({ id }) => id === nodeSecurityGroupId)) {
    const message = `No node is in ${nodeSecurityGroupId}, so berth passes it over.`;
    faults.push(warning(message, "Name one of the nodes' groups."));
  }
  if (faults.length > 0) return faults;
  const names = listSome(chosen.map(({ id, name }) => `${id} (${name})`));
  return [pass(`${counted(nodes.length, 'node')} can be targets. Their rules go in ${names}.`)];
}

export async function checkQuotas(inventory: Inventory): Promise<CheckResult[]> {
  const [quotas, loadBalancers, targetGroups] = await Promise.all([
    readQuotas(inventory.aws),
    inventory.loadBalancers(),
    inventory.targetGroups(),
  ]);
  const headroom = (name: string, what: string, used: number): CheckResult => {
    const most = quotas.get(name) ?? NaN;
    if (Number.isNaN(most)) return inconclusive(`Not checked: AWS reports no quota ${name}.`);
    const message = `The region has ${used} of ${most} ${what}.`;
    const remedy = 'Look for orphans with "berth sweep", or ask for more in Service Quotas.';
    if (used < most * NEARLY_FULL) return pass(message);
    return used < most ? warning(message, remedy) : fail(message, remedy);
  };
  return [
    headroom('network-load-balancers', 'NLBs', loadBalancers.filter(({ type }) => type === 'network').length),
    headroom('target-groups', 'target groups', targetGroups.length),
  ];
}
