import { uniq } from 'es-toolkit';
import type { Tags } from './tags.ts';

export const CLUSTER_PREFIX = 'kubernetes.io/cluster/';
const PREFIXES = [CLUSTER_PREFIX, 'sigs.k8s.io/cluster-api-provider-aws/cluster/'];
const CLUSTER_KEYS = [
  'eks:eks-cluster-name',
  'elbv2.k8s.aws/cluster',
  'KubernetesCluster',
  'eks:cluster-name',
  'aws:eks:cluster-name',
];

/** Every cluster that the tags of a resource or an instance name. */
export function clustersIn(tags: Tags): string[] {
  return uniq([
    ...CLUSTER_KEYS.flatMap((key) => tags[key] ?? []),
    ...Object.keys(tags).flatMap((key) =>
      PREFIXES.flatMap((prefix) => (key.startsWith(prefix) ? key.slice(prefix.length) : [])),
    ),
  ]);
}

/** How other controllers start the names of an object's resources: `k8s-shop-web-` for `shop/web`. */
export function generatedPrefix(object: string): string {
  const length = object.includes('/') ? 8 : 17;
  const parts = object.split('/').map((part) => part.replaceAll(/[.-]/g, '').slice(0, length));
  return `k8s-${parts.join('-')}-`;
}

export function isGeneratedFor(name: string, object: string): boolean {
  return name.startsWith(generatedPrefix(object));
}

/** Both AWS Load Balancer Controller and the cloud provider describe an NLB's security group with this text. */
export const MANAGED_GROUP_DESCRIPTION = '[k8s] Managed SecurityGroup for LoadBalancer';
