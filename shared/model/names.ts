import { digest } from '../core/text.ts';
import type { Backend } from './desired.ts';
import type { Service, ServiceName } from './kubernetes.ts';

/** Resource names are stored state: changing a formula here would strand every existing resource. */

export interface ClusterIdentity {
  name: string;
  /** The uid of the `kube-system` namespace. */
  uid: string;
  /** Known only for an EKS cluster. */
  arn?: string;
}

/** What owns a load balancer. It holds no Service uid, so that a re-created Service finds its NLB. */
export interface ServiceOwner extends ServiceName {
  clusterUid: string;
}

export function ownerHash({ clusterUid, namespace, name }: ServiceOwner): string {
  return digest([clusterUid, namespace, name], 10);
}

function elbName(owner: ServiceOwner, immutable: unknown[]): string {
  return `berth-${owner.name.replaceAll('-', '').slice(0, 8)}-${ownerHash(owner)}-${digest(immutable, 6)}`;
}

export function loadBalancerName(owner: ServiceOwner, scheme: string): string {
  return elbName(owner, ['network', scheme]);
}

/** `taken` are names to avoid: a target group that was handed back and adopted again keeps the one that berth gave it. */
export function targetGroupName(owner: ServiceOwner, backend: Backend, taken: string[] = []): string {
  const { servicePort, protocol, port, targetType, ipAddressType } = backend;
  const immutable = [servicePort, protocol, port, targetType, ipAddressType];
  const name = elbName(owner, immutable);
  return taken.includes(name) ? elbName(owner, [...immutable, 'successor']) : name;
}

/** The owner's hash in a generated ELB name; undefined for any other name. */
export function ownerHashIn(name: string): string | undefined {
  return /^berth-[a-z0-9]{1,8}-([0-9a-f]{10})-[0-9a-f]{6}$/.exec(name)?.[1];
}

export function securityGroupName(owner: ServiceOwner): string {
  return `berth-${owner.namespace}-${owner.name}-${ownerHash(owner)}`;
}

export function backendGroupName(cluster: ClusterIdentity): string {
  return `berth-backend-${cluster.name}-${digest([cluster.uid], 10)}`;
}

/** Rules have no tags of berth's. This description, on a rule that cites the backend group, marks its own. */
export const NODE_RULE_DESCRIPTION = 'berth: traffic and health checks from load balancers';

/** A direct rule cites anything but the backend group, so its description has to say whose it is. */
export function directRuleDescription({ uid }: { uid?: string }): string {
  return `berth: load balancers of cluster ${digest([uid], 10)}`;
}

export function ownerFor({ namespace, name }: Service, cluster: ClusterIdentity): ServiceOwner {
  return { clusterUid: cluster.uid, namespace, name };
}
