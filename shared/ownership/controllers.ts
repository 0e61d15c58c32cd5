import type { SecurityGroup } from '../model/aws.ts';
import type { Controller, Resource } from './resources.ts';
import { parseFullName } from '../model/service.ts';
import { TAG, type Tags } from '../model/tags.ts';

/** The marks by which other controllers know their resources. Names and descriptions alone tell none apart. */

/** What berth writes on another controller's orphans, beside `berth/orphaned-at`. */
export const FOREIGN_TAG = {
  /** The ARN of the EKS cluster that was seen being deleted while the resource existed. */
  deletedCluster: 'berth/deleted-cluster',
  /** On the group of the cloud provider's NLB, which only that NLB ties to its Service. */
  madeFor: 'berth/made-for',
} as const;

/** These two tag the cluster, the Service, and the resource's role for it. */
const STACKS = [
  { maker: 'auto-mode', cluster: 'eks:eks-cluster-name', prefix: 'service.eks.amazonaws.com' },
  { maker: 'load-balancer-controller', cluster: 'elbv2.k8s.aws/cluster', prefix: 'service.k8s.aws' },
] as const;

const CLUSTER_PREFIX = 'kubernetes.io/cluster/';
const CLUSTER_KEYS = [...STACKS.map(({ cluster }) => cluster), 'KubernetesCluster', 'eks:cluster-name'];
const OTHER_STACK = /^(ingress|gateway|aga)\.[\w.]+\/stack$/;
const OTHER_OWNERS: Record<string, string> = {
  ingress: 'an Ingress',
  gateway: 'a Gateway',
  aga: 'a Global Accelerator',
};

export const MANAGED_GROUP_DESCRIPTION = '[k8s] Managed SecurityGroup for LoadBalancer';
export const CONTROLLER_RULE_DESCRIPTION = 'elbv2.k8s.aws/targetGroupBinding=shared';
export const CONTROLLER_FINALIZER = 'service.k8s.aws/resources';

export interface Claim {
  maker: Controller;
  /** Absent for the controller's shared backend group, and with an exemption. */
  service?: string;
  exemption?: string;
}

/** Every cluster that the tags name. */
export function clustersIn(tags: Tags): string[] {
  const names = Object.entries(tags).flatMap(([key, value]) => {
    if (key.startsWith(CLUSTER_PREFIX)) return key.slice(CLUSTER_PREFIX.length);
    return CLUSTER_KEYS.includes(key) ? value : [];
  });
  return [...new Set(names)];
}

/** The cloud provider names a load balancer after its Service's uid. */
export function providerName(serviceUid: string): string {
  return `a${serviceUid.replaceAll('-', '')}`.slice(0, 32);
}

export function isProviderName(name: string): boolean {
  return /^a[0-9a-f]{31}$/.test(name);
}

/** Whether a name starts as those do that the controllers generate for this Service. */
export function isGeneratedFor(name: string, service: string): boolean {
  const parts = service.split('/').map((part) => part.replaceAll('-', '').slice(0, 8));
  return name.startsWith(`k8s-${parts.join('-')}-`);
}

function hasRole(resource: Resource, role: string | undefined, service: string): boolean {
  if (resource.kind === 'load-balancer') return role === 'LoadBalancer' && resource.type === 'network';
  if (resource.kind === 'security-group') return role === 'ManagedLBSecurityGroup';
  return role?.startsWith(`${service}:`) ?? false;
}

/** The cloud provider's groups carry only the cluster's tag, as the nodes' groups do. */
function serviceOfProviderGroup({ name, description, tags }: SecurityGroup): string | undefined {
  const [, balancer, service] = /^Security group for Kubernetes ELB (\S+) \((\S+)\)$/.exec(description) ?? [];
  if (balancer) return name === `k8s-elb-${balancer}` ? service : undefined;
  return description === MANAGED_GROUP_DESCRIPTION ? tags[FOREIGN_TAG.madeFor] : undefined;
}

function serviceIn(resource: Resource, clusterName: string, group?: SecurityGroup): string | undefined {
  const { tags } = resource;
  const stack = STACKS.find(({ cluster }) => cluster in tags);
  if (stack) {
    const service = tags[`${stack.prefix}/stack`] ?? '';
    return hasRole(resource, tags[`${stack.prefix}/resource`], service) ? service : undefined;
  }
  if (tags[CLUSTER_PREFIX + clusterName] !== 'owned') return undefined;
  if (resource.kind === 'load-balancer' && !['network', 'classic'].includes(resource.type)) return undefined;
  return group ? serviceOfProviderGroup(group) : tags['kubernetes.io/service-name'];
}

/** Who made a resource of this cluster, and for what. `group` is the resource, if it is a security group. */
export function claimOf(resource: Resource, clusterName: string, group?: SecurityGroup): Claim | undefined {
  const { tags } = resource;
  const clusters = clustersIn(tags);
  if (TAG.cluster in tags || !clusters.includes(clusterName)) return undefined;
  const maker = STACKS.find(({ cluster }) => cluster in tags)?.maker ?? 'cloud-provider';

  for (const [key, value] of Object.entries(tags)) {
    const owner = OTHER_OWNERS[OTHER_STACK.exec(key)?.[1] ?? ''];
    if (owner) return { maker, exemption: `it was made for ${owner} (${value}), not for a Service` };
  }
  const named = serviceIn(resource, clusterName, group);
  const service = named && parseFullName(named) ? named : undefined;
  const isBackendGroup =
    group && maker === 'load-balancer-controller' && tags['elbv2.k8s.aws/resource'] === 'backend-sg';
  if (!service && !isBackendGroup) {
    if (group && group.description !== MANAGED_GROUP_DESCRIPTION) return undefined;
    return { maker, exemption: "it has the cluster's tag, but not a controller's full set for a Service" };
  }
  const other = clusters.find((name) => name !== clusterName);
  if (other !== undefined) return { maker, service, exemption: `it is also tagged for the cluster ${other}` };
  const stack = tags['aws:cloudformation:stack-name'];
  return { maker, service, exemption: stack && `the CloudFormation stack ${stack} manages it` };
}
