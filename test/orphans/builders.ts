// Resources, objects and findings as plain data, with only the fields that a case is about.
import type { Rule } from '../../shared/model/aws.ts';
import {
  type Balancer,
  type Owner,
  type Resource,
  type ResourceSet,
  rulesIn,
  type SecurityGroupResource,
  type TargetGroupResource,
} from '../../shared/model/resources.ts';
import type { Service } from '../../shared/model/service.ts';
import type { Tags } from '../../shared/model/tags.ts';
import type { Decision } from '../../shared/orphans/decide.ts';
import type { Evidence, OwnerEvidence } from '../../shared/orphans/evidence.ts';
import type { Finding } from '../../shared/orphans/findings.ts';

export const NOW = Date.parse('2026-06-01T09:00:00Z');
export const MANAGED = '[k8s] Managed SecurityGroup for LoadBalancer';
export const OWNED = { 'kubernetes.io/cluster/prod': 'owned' };
export const PROVIDERS = { ...OWNED, 'kubernetes.io/service-name': 'shop/web' };
export const BERTHS = { 'berth/cluster': 'prod', 'berth/cluster-uid': 'u1', 'berth/service': 'shop/web' };
export const BACKEND = { 'elbv2.k8s.aws/cluster': 'prod', 'elbv2.k8s.aws/resource': 'backend-sg' };

export function stack(role: string, prefix = 'service.k8s.aws', object = 'shop/web'): Tags {
  return { 'elbv2.k8s.aws/cluster': 'prod', [`${prefix}/stack`]: object, [`${prefix}/resource`]: role };
}

/** The cloud provider's name for the load balancer of the Service with the uid `uidOf(digit)`. */
export const providerNameOf = (digit: number) => `a${String(digit).repeat(31)}`;
export const uidOf = (digit: number) =>
  [8, 4, 4, 4, 12].map((length) => String(digit).repeat(length)).join('-');

export function nlb(name: string, tags: Tags = {}, more: Partial<Balancer> = {}): Balancer {
  const defaults = {
    dnsName: `${name}.elb`,
    createdAt: NOW,
    securityGroups: [],
    publicAddresses: 0,
    elasticIps: [],
  };
  return { kind: 'load-balancer', type: 'network', id: `arn:${name}`, name, tags, ...defaults, ...more };
}

export function targetGroup(name: string, tags: Tags = {}, behind: Balancer[] = [], more: object = {}) {
  const loadBalancerArns = behind.map(({ id }) => id);
  const defaults = { port: 31000, healthCheck: { port: 'traffic-port' }, loadBalancerArns };
  return { kind: 'target-group', id: `arn:${name}`, name, tags, ...defaults, ...more } as TargetGroupResource;
}

export function group(
  name: string,
  tags: Tags = {},
  more: Partial<SecurityGroupResource> = {},
): SecurityGroupResource {
  return {
    kind: 'security-group',
    id: `sg-${name}`,
    name,
    description: '',
    tags,
    ingress: [],
    egress: [],
    ...more,
  };
}

export function rule(source: string, description?: string, port = 31000, protocol = 'tcp'): Rule {
  return { protocol, from: port, to: port, source, description };
}

export const ruleIn = (holder: string, ...args: Parameters<typeof rule>) =>
  rulesIn([group(holder, {}, { ingress: [rule(...args)] })])[0]!;

export function service(name: string, spec: Partial<Service['spec']> = {}, more: Partial<Service> = {}) {
  const defaults = { uid: uidOf(1), createdAt: NOW, terminating: false, finalizers: [], annotations: {} };
  return {
    namespace: 'shop',
    name,
    spec: { type: 'LoadBalancer', ...spec },
    ...defaults,
    ...more,
  } as Service;
}

export function setOf(
  controller: Owner['controller'],
  resources: Resource[],
  owner: Partial<Owner> = {},
  users: Resource[] = [],
): ResourceSet {
  const object = { kind: 'Service', name: 'shop/web' } as const;
  return { owner: { controller, cluster: { name: 'prod' }, object, ...owner }, resources, users };
}

export const SHARED = { object: undefined };

export function evidence(owner: Partial<OwnerEvidence> = {}, more: Partial<Evidence> = {}): Evidence {
  const policy = { actor: 'sweep', now: NOW, graceSeconds: 600, includeForeign: true, brake: 'off' } as const;
  return {
    ...policy,
    owner: { state: 'absent', source: 'cluster', text: 'gone', ...owner },
    isProtected: false,
    targets: [],
    ...more,
  };
}

export function finding(set: ResourceSet, decision: Partial<Decision> = {}, known = evidence()): Finding {
  return {
    ...set,
    evidence: known,
    decision: { action: 'delete', verdict: 'orphaned', why: 'gone', ...decision },
  };
}
