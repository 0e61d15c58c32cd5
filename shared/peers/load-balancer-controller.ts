// AWS Load Balancer Controller and EKS Auto Mode tag each resource with its cluster, its object and its role.
import { FULL_NAME } from '../model/kubernetes.ts';
import type { ObjectKind, Owner, Resource } from '../model/resources.ts';
import type { Service } from '../model/service.ts';
import type { ResourceKind } from '../model/steps.ts';
import type { Tags } from '../model/tags.ts';

export const CONTROLLER_CLASS = 'service.k8s.aws/nlb';
export const AUTO_MODE_CLASS = 'eks.amazonaws.com/nlb';
/** The values of the annotation `type` with which a Service that has no class asks for the controller. */
export const CONTROLLER_TYPES = ['external', 'nlb-ip'];
export const CONTROLLER_FINALIZER = 'service.k8s.aws/resources';
/** Followed by the name of a TargetGroupBinding. */
export const CONTROLLER_GATE = 'target-health.elbv2.k8s.aws/';
export const CONTROLLER_RULE_DESCRIPTION = 'elbv2.k8s.aws/targetGroupBinding=shared';
export const STACK_TAG = 'service.k8s.aws/stack';
const CLUSTER_TAG = 'elbv2.k8s.aws/cluster';

const STACKS = [
  {
    controller: 'auto-mode',
    cluster: 'eks:eks-cluster-name',
    prefixes: [
      'service.eks.amazonaws.com',
      'ingress.eks.amazonaws.com',
      'gateway.eks.amazonaws.com.nlb',
      'gateway.eks.amazonaws.com.alb',
    ],
  },
  {
    controller: 'load-balancer-controller',
    cluster: CLUSTER_TAG,
    prefixes: ['service.k8s.aws', 'ingress.k8s.aws', 'gateway.k8s.aws.nlb', 'gateway.k8s.aws.alb'],
  },
] as const;

const KINDS: Record<string, ObjectKind | undefined> = {
  service: 'Service',
  ingress: 'Ingress',
  gateway: 'Gateway',
  aga: 'Global Accelerator',
};

type OwnerObject = NonNullable<Owner['object']>;

export function controllerTags(kind: ResourceKind, service: string, cluster: string, port?: number): Tags {
  const roles = {
    'load-balancer': 'LoadBalancer',
    'security-group': 'ManagedLBSecurityGroup',
    listener: String(port),
    'target-group': `${service}:${port}`,
  };
  return { [CLUSTER_TAG]: cluster, [STACK_TAG]: service, 'service.k8s.aws/resource': roles[kind] };
}

function objectIn(key: string, name: string): OwnerObject | undefined {
  const kind = KINDS[/^(service|ingress|gateway|aga)\.[\w.]+\/stack$/.exec(key)?.[1] ?? ''];
  return kind && { kind: kind === 'Ingress' && !name.includes('/') ? 'IngressGroup' : kind, name };
}

export function describeObject({ kind, name }: OwnerObject): string {
  return `${kind.startsWith('I') ? 'an' : 'a'} ${kind} (${name})`;
}

/** Unlike a Service's name, the name of any other object may hold dots, and an IngressGroup has no namespace. */
export function isWellNamed({ kind, name }: OwnerObject): boolean {
  if (kind === 'Service') return FULL_NAME.test(name);
  const parts = name.split('/');
  return (
    parts.length === (kind === 'IngressGroup' ? 1 : 2) &&
    parts.every((part) => /^[a-z\d][a-z\d.-]*$/.test(part))
  );
}

function hasRole(resource: Resource, role: string, { kind, name }: OwnerObject): boolean {
  if (resource.kind === 'security-group') return role === 'ManagedLBSecurityGroup';
  if (resource.kind !== 'load-balancer') {
    return kind === 'Service' ? role.startsWith(`${name}:`) : role !== '';
  }
  return kind === 'Service'
    ? role === 'LoadBalancer' && resource.type === 'network'
    : role === 'LoadBalancer' || role === 'FrontendNlb';
}

export function stackOwner(resource: Resource): Owner | undefined {
  const { tags } = resource;
  const stack = STACKS.find(({ cluster }) => cluster in tags);
  if (!stack) return undefined;
  const prefix = stack.prefixes.find((each) => `${each}/stack` in tags);
  const object = prefix && objectIn(`${prefix}/stack`, tags[`${prefix}/stack`] ?? '');
  return {
    controller: stack.controller,
    cluster: { name: tags[stack.cluster] ?? '' },
    object: object && hasRole(resource, tags[`${prefix}/resource`] ?? '', object) ? object : undefined,
  };
}

/** The objects other than Services that any tag names. */
export function otherObjectsIn(tags: Tags): OwnerObject[] {
  return Object.entries(tags)
    .flatMap(([key, name]) => objectIn(key, name) ?? [])
    .filter(({ kind }) => kind !== 'Service');
}

export function isControllerBackendGroup({ kind, tags }: Resource): boolean {
  return kind === 'security-group' && CLUSTER_TAG in tags && tags['elbv2.k8s.aws/resource'] === 'backend-sg';
}

/** The controller makes its backend group before it adds its finalizer, so the class and the type count too. */
export function isServedByController({ finalizers, spec, annotations }: Service): boolean {
  const type = annotations['service.beta.kubernetes.io/aws-load-balancer-type'] ?? '';
  const asks = spec.loadBalancerClass
    ? spec.loadBalancerClass === CONTROLLER_CLASS
    : CONTROLLER_TYPES.includes(type);
  return asks || finalizers.includes(CONTROLLER_FINALIZER);
}
