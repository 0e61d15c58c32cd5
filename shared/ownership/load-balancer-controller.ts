// AWS Load Balancer Controller and EKS Auto Mode tag the cluster, the object, and the resource's role for it.
import type { Service } from '../model/kubernetes.ts';
import type { Tags } from '../model/tags.ts';
import type { Owner, Resource } from './resources.ts';

const STACKS = [
  { controller: 'auto-mode', cluster: 'eks:eks-cluster-name', prefix: 'service.eks.amazonaws.com' },
  { controller: 'load-balancer-controller', cluster: 'elbv2.k8s.aws/cluster', prefix: 'service.k8s.aws' },
] as const;

const OTHER_OBJECTS = { ingress: 'Ingress', gateway: 'Gateway', aga: 'Global Accelerator' } as const;

export const CONTROLLER_RULE_DESCRIPTION = 'elbv2.k8s.aws/targetGroupBinding=shared';

function hasRole(resource: Resource, role: string | undefined, service: string): boolean {
  if (resource.kind === 'load-balancer') return role === 'LoadBalancer' && resource.type === 'network';
  if (resource.kind === 'security-group') return role === 'ManagedLBSecurityGroup';
  return role?.startsWith(`${service}:`) ?? false;
}

export function stackOwner(resource: Resource): Owner | undefined {
  const { tags } = resource;
  const stack = STACKS.find(({ cluster }) => cluster in tags);
  if (!stack) return undefined;
  const name = tags[`${stack.prefix}/stack`] ?? '';
  const object = hasRole(resource, tags[`${stack.prefix}/resource`], name)
    ? ({ kind: 'Service', name } as const)
    : undefined;
  return { controller: stack.controller, cluster: { name: tags[stack.cluster] ?? '' }, object };
}

export function otherObjectIn(tags: Tags): Owner['object'] {
  for (const [key, name] of Object.entries(tags)) {
    const prefix = /^(ingress|gateway|aga)\.[\w.]+\/stack$/.exec(key)?.[1] as
      keyof typeof OTHER_OBJECTS | undefined;
    if (prefix) return { kind: OTHER_OBJECTS[prefix], name };
  }
  return undefined;
}

export function isControllerBackendGroup({ kind, tags }: Resource): boolean {
  return (
    kind === 'security-group' &&
    'elbv2.k8s.aws/cluster' in tags &&
    tags['elbv2.k8s.aws/resource'] === 'backend-sg'
  );
}

/** The controller makes its backend group before it adds its finalizer, so the class and the type count too. */
export function isServedByController({ finalizers, spec, annotations }: Service): boolean {
  const type = annotations['service.beta.kubernetes.io/aws-load-balancer-type'] ?? '';
  const asks = spec.loadBalancerClass
    ? spec.loadBalancerClass === 'service.k8s.aws/nlb'
    : ['external', 'nlb-ip'].includes(type);
  return asks || finalizers.includes('service.k8s.aws/resources');
}
