import * as aws from './aws.ts';
import { isAdopted } from './origin.ts';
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
  /** The instances or addresses that can answer a connection now, wanted or not, each with its zone if known. */
  answering: ReadonlyMap<string, string | undefined>;
  /** Instances or addresses that somebody else has registered, and that stay. */
  spared?: ReadonlySet<string>;
}

export const NO_TARGETS: WantedTargets = { targets: [], undecided: [], answering: new Map() };

/** The port of a target group whose targets each have their own. */
export const NAMED_PORT = 1;

/** What each existing target group should hold for as long as it exists. */
export type TargetsByArn = ReadonlyMap<string, WantedTargets>;

/** As the source of a required rule, it stands for the backend group, which may have no id yet. */
export const BACKEND_GROUP = 'backend-group';

/** By the id of a security group of the targets, some of its inbound rules. */
export type NodeRules = Map<string, aws.Rule[]>;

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
  /** Absent if the user brings their own security groups, or the NLB can have none. */
  securityGroup?: { name: string; description: string; tags: Tags; ingress: aws.Rule[] };
  userSecurityGroups: aws.SecurityGroup[];
  usesBackendGroup: boolean;
  loadBalancer: DesiredLoadBalancer;
  targetGroups: DesiredTargetGroup[];
  listeners: DesiredListener[];
}

/** An existing target group's backend comes from its tags, so it needs no valid Service (safety rule 6). */
export function backendOf(
  targetGroup: aws.Tagged<aws.TargetGroup> & { binding?: { backend: Backend } },
): Backend {
  if (targetGroup.binding) return targetGroup.binding.backend;
  const { tags } = targetGroup;
  return { ...targetGroup, servicePort: Number(tags[TAG.port]), nodeLabels: tags[TAG.nodeLabels] };
}

/** IP targets are registered with their own ports, so a target port that gains or loses a name needs no new group. */
function isRenamed(have: Backend, want: Backend): boolean {
  return want.targetType === 'ip' && (have.port === NAMED_PORT || want.port === NAMED_PORT);
}

/**
 * By role and backend. The name is a hash of both, so it also finds a target group that lost its role tag. An adopted
 * one is always replaced, because its old controller empties it on letting go.
 */
export function findTargetGroup<T extends aws.Tagged<aws.TargetGroup>>(
  all: T[],
  { name, backend }: Pick<DesiredTargetGroup, 'name' | 'backend'>,
): T | undefined {
  const existing = all.filter((each) => !isAdopted(each));
  const fixed = ['servicePort', 'protocol', 'targetType', 'ipAddressType'] as const;
  const alike = existing.filter((each) => fixed.every((field) => backendOf(each)[field] === backend[field]));
  return (
    existing.find((each) => each.name === name) ??
    alike.find(({ port }) => port === backend.port) ??
    alike.find((each) => isRenamed(backendOf(each), backend) && !(TAG.move in each.tags)) ??
    alike.find((each) => isRenamed(backendOf(each), backend))
  );
}
