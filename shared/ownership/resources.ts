import type { LoadBalancer, Rule, SecurityGroup, Tagged, TargetGroup } from '../model/aws.ts';
import { describePorts } from '../model/describe.ts';
import type { Tags } from '../model/tags.ts';

/** What load balancer controllers leave in a VPC, in one shape whoever made it. */

interface Named {
  /** An ARN, a security group id, or a Classic load balancer's name. */
  id: string;
  name: string;
  tags: Tags;
}

export interface Balancer extends Named {
  kind: 'load-balancer';
  /** `network`, `application`, `gateway` or `classic`. */
  type: string;
  dnsName: string;
  createdAt: number;
  isPublic: boolean;
  zones: number;
  securityGroups: string[];
  /** Only a Classic load balancer has instances of its own. */
  instances: string[];
}

export interface NodeRule extends Named {
  kind: 'rule';
  groupId: string;
  rule: Rule;
}

export type Resource = Balancer | NodeRule | (Named & { kind: 'target-group' | 'security-group' });

/** One reading of the VPC. */
export interface VpcInventory {
  balancers: Balancer[];
  targetGroups: Tagged<TargetGroup>[];
  securityGroups: SecurityGroup[];
}

export type Controller = 'berth' | 'load-balancer-controller' | 'cloud-provider' | 'auto-mode';

/** Resources that stay or go together. */
export interface ResourceSet {
  maker: Controller;
  /** `namespace/name`. Absent for what Services share, or what was not made for one. */
  service?: string;
  resources: Resource[];
  /** Resources of other lots that rely on this one, which can only go after them. */
  users: Resource[];
  /** Why no evidence makes these berth's to delete. */
  exemption?: string;
}

export function asBalancer(found: Tagged<LoadBalancer>): Balancer {
  const { arn, name, tags, type, dnsName, createdAt, scheme, subnetMappings, securityGroups } = found;
  return {
    kind: 'load-balancer',
    id: arn,
    name,
    tags,
    type,
    dnsName,
    createdAt,
    isPublic: scheme === 'internet-facing',
    zones: subnetMappings.length,
    securityGroups,
    instances: [],
  };
}

export function asTargetGroup({ arn, name, tags }: Tagged<TargetGroup>): Resource {
  return { kind: 'target-group', id: arn, name, tags };
}

export function asSecurityGroup({ id, name, tags }: SecurityGroup): Resource {
  return { kind: 'security-group', id, name, tags };
}

export function rulesIn(groups: SecurityGroup[], chosen: (rule: Rule) => boolean): NodeRule[] {
  return groups.flatMap(({ id: groupId, ingress }) =>
    ingress.filter(chosen).map((rule): NodeRule => {
      const name = `${describePorts(rule)} from ${rule.source} in ${groupId}`;
      const id = [groupId, rule.protocol, rule.from, rule.to, rule.source].join(' ');
      return { kind: 'rule', id, name, tags: {}, groupId, rule };
    }),
  );
}

export function balancersIn(resources: Resource[]): Balancer[] {
  return resources.filter((each) => each.kind === 'load-balancer');
}

const ORDER: Resource['kind'][] = ['load-balancer', 'target-group', 'rule', 'security-group'];

/** The order in which AWS lets them be deleted. */
export function inOrder(resources: Resource[]): Resource[] {
  return resources.toSorted((a, b) => ORDER.indexOf(a.kind) - ORDER.indexOf(b.kind));
}

export function describeResource({ kind, name }: Resource): string {
  return `${kind.replace('-', ' ')} ${name}`;
}
