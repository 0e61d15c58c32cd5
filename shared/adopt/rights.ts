import pMap from 'p-map';
import { Failure } from '../core/failure.ts';
import type { Kube } from '../kube/api.ts';
import type { PolicyRule } from '../kube/rbac.ts';
import type { Handover } from '../model/kubernetes.ts';
import type { Peer } from '../model/origin.ts';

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

const SHARED_WRITES = [
  ...ec2(
    'AuthorizeSecurityGroupIngress',
    'CreateTags',
    'DeleteTags',
    'UpdateSecurityGroupRuleDescriptionsIngress',
  ),
  ...elb('AddTags', 'DeleteListener', 'ModifyLoadBalancerAttributes', 'ModifyTargetGroup', 'RemoveTags'),
];

/** On the NLB, its listeners, target groups and security group, whoever's tags they have, and on the targets' groups. */
export const HANDOVER_WRITES: Record<Verb, string[]> = {
  adopt: [...SHARED_WRITES, ...elb('CreateListener')],
  'hand-back': [...SHARED_WRITES, ...ec2('RevokeSecurityGroupIngress'), ...elb('SetSecurityGroups')],
};

const CLUSTER_RULES: PolicyRule[] = [
  { apiGroups: [''], resources: ['namespaces'], resourceNames: ['kube-system'], verbs: ['get'] },
  { apiGroups: [''], resources: ['nodes', 'services'], verbs: ['list'] },
  { apiGroups: ['discovery.k8s.io'], resources: ['endpointslices'], verbs: ['list'] },
  { apiGroups: [''], resources: ['pods'], verbs: ['get', 'list'] },
];

const NAMESPACE_RULES: PolicyRule[] = [
  { apiGroups: [''], resources: ['services'], verbs: ['get', 'patch'] },
  { apiGroups: [''], resources: ['services/status', 'pods/status'], verbs: ['patch'] },
];

const BINDING_RULE: PolicyRule = {
  apiGroups: ['elbv2.k8s.aws'],
  resources: ['targetgroupbindings'],
  verbs: ['list', 'patch', 'delete'],
};

/** Without it, `hand-back` cannot tell whether AWS Load Balancer Controller is running, and says so. */
const LEASE_RULE: PolicyRule = { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['list'] };

export const HANDOVER_RULES: Record<Verb, PolicyRule[]> = {
  adopt: [...CLUSTER_RULES, ...NAMESPACE_RULES, BINDING_RULE],
  'hand-back': [...CLUSTER_RULES, ...NAMESPACE_RULES, BINDING_RULE, LEASE_RULE],
};

/** Resolves to why the handover cannot begin, if a right is missing. A review stores nothing, although it is a POST. */
export async function checkKubernetesRights(
  kube: Kube,
  namespace: string,
  peer: Peer,
): Promise<Failure | undefined> {
  const rules = [...NAMESPACE_RULES, ...(peer === 'load-balancer-controller' ? [BINDING_RULE] : [])];
  const rights = rules.flatMap(({ apiGroups: [group], resources, verbs }) =>
    resources.flatMap((path) => verbs.map((verb) => ({ group, path, verb }))),
  );
  const [apiVersion, kind] = ['authorization.k8s.io/v1', 'SelfSubjectAccessReview'];
  const lacking = await pMap(rights, async ({ group, path, verb }) => {
    const [resource, subresource] = path.split('/');
    const spec = { resourceAttributes: { namespace, group, resource, subresource, verb } };
    const url = `/apis/${apiVersion}/selfsubjectaccessreviews`;
    const { status } = await kube.request<{ status?: { allowed?: boolean } }>('POST', url, {
      apiVersion,
      kind,
      spec,
    });
    return status?.allowed ? [] : `${verb} ${path}`;
  });
  if (lacking.flat().length === 0) return undefined;
  const message = `You may not ${lacking.flat().join(', ')} in the namespace ${namespace}. Use a context that may.`;
  return new Failure('blocked', message);
}
