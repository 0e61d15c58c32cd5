import type { ProbedAction } from '../../iam/probes.ts';
import type { PolicyRule } from '../../kube/rbac.ts';
import type { Handover } from '../../model/kubernetes.ts';

/** What the operator needs for `berth adopt` and `berth hand-back`. The functions have none of these writes. */

type Verb = Handover['verb'];

const elb = (...actions: string[]): string[] => actions.map((action) => `elasticloadbalancing:${action}`);
const ec2 = (...actions: string[]): string[] => actions.map((action) => `ec2:${action}`);

/** Beside what every verb needs to find the cluster, these are enough for `--dry-run`. */
export const HANDOVER_READS: string[] = [
  ...ec2(
    'DescribeAddresses',
    'DescribeInstances',
    'DescribeNetworkInterfaces',
    'DescribeRouteTables',
    'DescribeSecurityGroups',
    'DescribeSubnets',
  ),
  ...elb(
    'DescribeListenerAttributes',
    'DescribeListenerCertificates',
    'DescribeListeners',
    'DescribeLoadBalancerAttributes',
    'DescribeLoadBalancers',
    'DescribeTags',
    'DescribeTargetGroupAttributes',
    'DescribeTargetGroups',
    'DescribeTargetHealth',
  ),
];

const SHARED_WRITES: ProbedAction[] = [
  'ec2:AuthorizeSecurityGroupIngress',
  'ec2:CreateTags',
  'ec2:DeleteTags',
  'ec2:UpdateSecurityGroupRuleDescriptionsIngress',
  'elasticloadbalancing:AddTags',
  'elasticloadbalancing:DeleteListener',
  'elasticloadbalancing:ModifyLoadBalancerAttributes',
  'elasticloadbalancing:ModifyTargetGroup',
  'elasticloadbalancing:RemoveTags',
];

/** On the NLB, its listeners, target groups and security group, whoever's tags they have, and on the targets' groups. */
export const HANDOVER_WRITES: Record<Verb, ProbedAction[]> = {
  adopt: [...SHARED_WRITES, 'elasticloadbalancing:CreateListener'],
  'hand-back': [...SHARED_WRITES, 'ec2:RevokeSecurityGroupIngress', 'elasticloadbalancing:SetSecurityGroups'],
};

/** In the Service's namespace. */
export const NAMESPACE_RULES: PolicyRule[] = [
  { apiGroups: [''], resources: ['services'], verbs: ['get', 'patch'] },
  { apiGroups: [''], resources: ['services/status', 'pods/status'], verbs: ['patch'] },
  { apiGroups: [''], resources: ['pods'], verbs: ['list'] },
];

export const BINDING_RULE: PolicyRule = {
  apiGroups: ['elbv2.k8s.aws'],
  resources: ['targetgroupbindings'],
  verbs: ['list', 'patch', 'delete'],
};
