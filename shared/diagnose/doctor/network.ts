import type { Inventory } from '../../aws/inventory.ts';
import { readQuotas } from '../../aws/load-balancers.ts';
import type { Settings } from '../../core/settings.ts';
import { counted, listSome } from '../../core/text.ts';
import { decodeService } from '../../kube/decode.ts';
import type { Scheme, SecurityGroup } from '../../model/aws.ts';
import { isDiagnostic } from '../../model/diagnostic.ts';
import type { Node } from '../../model/kubernetes.ts';
import { NODE_RULE_DESCRIPTION } from '../../model/names.ts';
import { type CheckedBackend, requiredNodeRules } from '../../service/node-rules.ts';
import { discoverSubnets, hasRole } from '../../service/subnets.ts';
import { isTargetNode } from '../../service/targets.ts';
import { type Diagnosis, diagnosis } from './finding.ts';

/** Whether the VPC and the account have what a new Service needs. */

const SCHEMES: Scheme[] = ['internal', 'internet-facing'];

/** The default quota, and the most rules that berth adds to a node group. */
const RULES_PER_GROUP = 60;
const NODE_RULES = 5;

const NEARLY_FULL = 0.8;

/** Many clusters need only one scheme, so only having neither is a fault. */
export async function checkSubnets(inventory: Inventory, { clusterName }: Settings): Promise<Diagnosis[]> {
  const subnets = await inventory.freshSubnets();
  const found = SCHEMES.map((scheme): Diagnosis => {
    const chosen = discoverSubnets(subnets, { clusterName, scheme, dualStack: false });
    if (isDiagnostic(chosen)) return diagnosis('fail', chosen.message);
    const zones = chosen.map(({ zone }) => zone).join(', ');
    const how = chosen.some((subnet) => hasRole(subnet, scheme))
      ? 'by their tags'
      : 'by their routes, as none has a role tag';
    const message = `An ${scheme} NLB gets subnets in ${zones}, ${how}.`;
    return chosen.length > 1
      ? diagnosis('pass', message)
      : diagnosis(
          'warn',
          message,
          'Add or tag a subnet in every zone that has nodes: the others get no traffic.',
        );
  });
  return found.every(({ verdict }) => verdict === 'fail')
    ? found
    : found.map((each) => (each.verdict === 'fail' ? { ...each, verdict: 'warn' } : each));
}

/** Any instance target group will do to learn which security groups berth would choose. */
const ANY_PORT: CheckedBackend = {
  servicePort: 80,
  protocol: 'TCP',
  port: 30000,
  targetType: 'instance',
  ipAddressType: 'ipv4',
  healthCheck: {
    protocol: 'TCP',
    port: 'traffic-port',
    interval: 10,
    timeout: 10,
    healthyThreshold: 3,
    unhealthyThreshold: 3,
  },
};

function crowded({ id, ingress }: SecurityGroup): Diagnosis[] {
  const others = ingress.filter(
    ({ description, source }) => description !== NODE_RULE_DESCRIPTION && !source.includes(':'),
  );
  if (others.length + NODE_RULES <= RULES_PER_GROUP) return [];
  const message = `${id} has ${others.length} inbound rules, berth adds up to ${NODE_RULES}, and the default quota is ${RULES_PER_GROUP}.`;
  return [
    diagnosis('warn', message, 'Remove rules, or see that the quota of rules per security group is higher.'),
  ];
}

export async function checkNodes(
  inventory: Inventory,
  all: Node[],
  settings: Settings,
): Promise<Diagnosis[]> {
  const { vpcId, clusterName, nodeSecurityGroupId } = settings;
  const nodes = all.filter(isTargetNode);
  if (nodes.length === 0) {
    return [
      diagnosis(
        'warn',
        `The cluster has ${counted(all.length, 'node')}, and none that can be an instance target.`,
        'Add EC2 nodes whose spec.providerID is set, or give the Services IP targets.',
      ),
    ];
  }
  const [instances, groups] = await Promise.all([
    inventory.instances(nodes.map(({ instanceId }) => instanceId)),
    inventory.securityGroups(),
  ]);
  const backends = { nodes, instances, slices: [], pods: [], subnets: [] };
  const { ranges, withoutGroup } = requiredNodeRules(
    decodeService({}),
    [ANY_PORT],
    backends,
    { groups, podGroups: new Map() },
    settings,
  );
  const chosen = groups.filter(({ id }) => ranges.has(id));
  const absent = nodes.filter(({ instanceId }) => instances.get(instanceId)?.state !== 'running');

  const faults = chosen.flatMap(crowded);
  if (absent.length > 0) {
    const message = `${vpcId} has no running instance for ${listSome(absent.map(({ name }) => name))}.`;
    faults.push(
      absent.length === nodes.length
        ? diagnosis('fail', message, 'See that --context and --vpc-id belong to the same cluster.')
        : diagnosis('warn', message, 'Delete the Nodes whose instances are gone.'),
    );
  }
  if (withoutGroup.length > 0) {
    faults.push(
      diagnosis(
        'fail',
        `berth cannot tell which security group of ${listSome(withoutGroup.sort())} should admit the NLBs.`,
        `Tag one of their groups kubernetes.io/cluster/${clusterName}, or set nodeSecurityGroupId (here: --node-security-group).`,
      ),
    );
  }
  if (nodeSecurityGroupId && chosen.length > 0 && !ranges.has(nodeSecurityGroupId)) {
    faults.push(
      diagnosis(
        'warn',
        `No node is in ${nodeSecurityGroupId}, so berth passes it over.`,
        "Name one of the nodes' groups.",
      ),
    );
  }
  const names = listSome(chosen.map(({ id, name }) => `${id} (${name})`));
  return faults.length > 0
    ? faults
    : [diagnosis('pass', `${counted(nodes.length, 'node')} can be targets. Their rules go in ${names}.`)];
}

export async function checkQuotas(inventory: Inventory): Promise<Diagnosis[]> {
  const [quotas, loadBalancers, targetGroups] = await Promise.all([
    readQuotas(inventory.aws),
    inventory.loadBalancers(),
    inventory.targetGroups(),
  ]);
  const headroom = (name: string, what: string, used: number): Diagnosis => {
    const most = quotas.get(name);
    if (most === undefined || Number.isNaN(most)) {
      return diagnosis('unknown', `Not checked: AWS reports no quota ${name}.`);
    }
    const message = `The region has ${used} of ${most} ${what}.`;
    const remedy = 'Look for orphans with "berth sweep", or ask for more in Service Quotas.';
    return used < most * NEARLY_FULL
      ? diagnosis('pass', message)
      : diagnosis(used < most ? 'warn' : 'fail', message, remedy);
  };
  return [
    headroom('network-load-balancers', 'NLBs', loadBalancers.filter(({ type }) => type === 'network').length),
    headroom('target-groups', 'target groups', targetGroups.length),
  ];
}
