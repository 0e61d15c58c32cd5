import { createHash } from 'node:crypto';
import type { ServiceName } from './objects.ts';

/** Resource names are stored state: changing a formula here would strand every existing resource. */

export interface ClusterIdentity {
  name: string;
  /** The uid of the `kube-system` namespace. */
  uid: string;
  /** Known only for an EKS cluster. */
  arn?: string;
}

/** What owns a load balancer. It holds no Service uid, so that a re-created Service finds its NLB. */
export interface Key extends ServiceName {
  clusterUid: string;
}

export function digest(parts: unknown[], length: number): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, length);
}

export function keyHash({ clusterUid, namespace, name }: Key): string {
  return digest([clusterUid, namespace, name], 10);
}

function elbName(key: Key, immutable: unknown[]): string {
  return `berth-${key.name.replaceAll('-', '').slice(0, 8)}-${keyHash(key)}-${digest(immutable, 6)}`;
}

export function loadBalancerName(key: Key, scheme: string): string {
  return elbName(key, ['network', scheme]);
}

export function targetGroupName(
  key: Key,
  group: { servicePort: number; protocol: string; port: number; targetType: string; ipAddressType: string },
): string {
  return elbName(key, [group.servicePort, group.protocol, group.port, group.targetType, group.ipAddressType]);
}

/** The key hash in a generated ELB name; undefined for any other name. */
export function keyHashIn(name: string): string | undefined {
  return /^berth-[a-z0-9]{1,8}-([0-9a-f]{10})-[0-9a-f]{6}$/.exec(name)?.[1];
}

export function securityGroupName(key: Key): string {
  return `berth-${key.namespace}-${key.name}-${keyHash(key)}`;
}

export function backendGroupName(cluster: ClusterIdentity): string {
  return `berth-backend-${cluster.name}-${digest([cluster.uid], 10)}`;
}

/** Rules have no tags of berth's. This description, on a rule that cites the backend group, marks its own. */
export const NODE_RULE_DESCRIPTION = 'berth: traffic and health checks from load balancers';
