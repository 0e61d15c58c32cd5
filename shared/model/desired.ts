import * as aws from './aws.ts';
import { TAG, type Tags } from './tags.ts';

/** Where a target group sends traffic. All but `nodeLabels` is fixed when the group is created. */
export interface Backend {
  servicePort: number;
  protocol: string;
  /** The node port or the pods' port. A named target port may differ by pod, so its target group has port 1. */
  port: number;
  targetType: string;
  ipAddressType: string;
  nodeLabels?: string;
}

export interface WantedTargets {
  targets: aws.Target[];
  /** Instances that EC2 does not list as running yet. They are neither registered nor deregistered. */
  undecided: string[];
}

/** What each existing target group should hold for as long as it exists. */
export type TargetsByArn = ReadonlyMap<string, WantedTargets>;

/** By the id of a node security group, the ports on which it must admit the backend group. */
export type NodeRules = Map<string, aws.PortRange[]>;

export interface DesiredSettings {
  tags: Tags;
  attributes: aws.Attributes;
  /** AWS's values, to which an attribute returns when the Service stops asking for it. */
  defaults: aws.Attributes;
}

export interface DesiredLoadBalancer extends DesiredSettings {
  name: string;
  scheme: aws.Scheme;
  ipAddressType: 'ipv4' | 'dualstack';
  ipv6SourceNat: boolean;
  subnetMappings: aws.SubnetMapping[];
  filtersPrivateLink: boolean;
}

export interface DesiredTargetGroup extends DesiredSettings {
  /** The Service port that it serves, as the tag `berth/port` holds it. */
  role: string;
  backend: Backend;
  name: string;
  healthCheck: aws.HealthCheck;
  wanted: WantedTargets;
}

export interface DesiredListener extends aws.ListenerSettings, DesiredSettings {
  /** The role of the target group that it forwards to. */
  role: string;
}

export interface DesiredState {
  /** Absent if the user brings their own security groups. */
  securityGroup?: { name: string; description: string; tags: Tags; ingress: aws.Rule[] };
  userSecurityGroups: aws.SecurityGroup[];
  usesBackendGroup: boolean;
  loadBalancer: DesiredLoadBalancer;
  targetGroups: DesiredTargetGroup[];
  listeners: DesiredListener[];
}

/** An existing target group's backend comes from its tags, so it needs no valid Service (safety rule 6). */
export function backendOf(targetGroup: aws.Tagged<aws.TargetGroup>): Backend {
  const { tags } = targetGroup;
  return { ...targetGroup, servicePort: Number(tags[TAG.port]), nodeLabels: tags[TAG.nodeLabels] };
}

/** By role and backend. The name is a hash of both, so it also finds a target group that lost its role tag. */
export function findTargetGroup<T extends aws.Tagged<aws.TargetGroup>>(
  existing: T[],
  { name, backend }: Pick<DesiredTargetGroup, 'name' | 'backend'>,
): T | undefined {
  const fixed = ['servicePort', 'protocol', 'port', 'targetType', 'ipAddressType'] as const;
  return (
    existing.find((each) => each.name === name) ??
    existing.find((each) => fixed.every((field) => backendOf(each)[field] === backend[field]))
  );
}
