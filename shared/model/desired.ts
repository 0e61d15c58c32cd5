import { ANNOTATIONS } from './annotations.ts';
import { DELETION_PROTECTION } from './attributes.ts';
import type {
  Attributes,
  HealthCheck,
  ListenerSettings,
  Observed,
  Placement,
  Rule,
  Scheme,
  SecurityGroup,
} from './cloud.ts';
import { Failure } from './failure.ts';
import { answersNodeCheck, chooseHealthCheck } from './health-check.ts';
import type { ListenerSpec } from './listeners.ts';
import {
  loadBalancerName,
  securityGroupName,
  targetGroupName,
  type ClusterIdentity,
  type Key,
} from './names.ts';
import type { Service } from './objects.ts';
import { clusterTags, isRecorded, recordKeys } from './ownership.ts';
import { fitAddressing, needsNewLoadBalancer, place } from './placement.ts';
import { fullName } from './service.ts';
import type { Settings } from './settings.ts';
import type { Spec } from './spec.ts';
import { TAG, type Tags } from './tags.ts';
import {
  isTargetNode,
  portIn,
  wantedTargets,
  type Backends,
  type Selection,
  type Wanted,
} from './targets.ts';
import { quote } from './values.ts';

export interface DesiredLoadBalancer {
  name: string;
  scheme: Scheme;
  ipAddressType: 'ipv4' | 'dualstack';
  ipv6SourceNat: boolean;
  placements: Placement[];
  filtersPrivateLink: boolean;
  attributes: Attributes;
  tags: Tags;
}

export interface DesiredGroup extends Selection {
  name: string;
  healthCheck: HealthCheck;
  attributes: Attributes;
  tags: Tags;
  wanted: Wanted;
}

export interface DesiredListener extends ListenerSettings {
  attributes: Attributes;
  tags: Tags;
  group: DesiredGroup;
}

export interface Desired {
  /** Absent if the user brings their own groups. */
  securityGroup?: { name: string; description: string; tags: Tags; ingress: Rule[] };
  userGroups: SecurityGroup[];
  usesBackendGroup: boolean;
  loadBalancer: DesiredLoadBalancer;
  listeners: DesiredListener[];
}

/** All that the desired state depends on besides the Service. */
export interface Surroundings {
  settings: Settings;
  cluster: ClusterIdentity;
  backends: Backends;
  securityGroups: SecurityGroup[];
  observed: Observed;
}

export function keyFor({ namespace, name }: Service, cluster: ClusterIdentity): Key {
  return { clusterUid: cluster.uid, namespace, name };
}

function serviceTags(service: Service, spec: Spec, { cluster }: Surroundings): Tags {
  return {
    ...spec.userTags,
    ...recordKeys(TAG.userTags, spec.userTags),
    ...clusterTags(cluster),
    [TAG.service]: fullName(service),
    [TAG.serviceUid]: service.uid,
    [TAG.deletionPolicy]: spec.values.deletionPolicy ?? 'delete',
  };
}

function findUserGroup(name: string, groups: SecurityGroup[]): SecurityGroup {
  const byId = groups.filter((group) => group.id === name || group.tags.Name === name);
  const [match, ...others] = byId.length > 0 ? byId : groups.filter((group) => group.name === name);
  if (match && others.length === 0) return match;
  const trouble = match
    ? `the Name tag of ${others.length + 1} groups. Use an id`
    : 'no security group of this VPC';
  throw new Failure(
    'blocked',
    `${ANNOTATIONS.securityGroups.name} lists ${quote(name)}, which is ${trouble}.`,
  );
}

/** Protection that is on stays in the record of attributes, so that later passes read it and go on warning. */
function standingProtection(existing: Observed['loadBalancer']): Attributes {
  const on = existing?.attributes
    ? existing.attributes[DELETION_PROTECTION] === 'true'
    : isRecorded(existing?.tags[TAG.attributes], DELETION_PROTECTION);
  return on ? { [DELETION_PROTECTION]: 'true' } : {};
}

function desiredLoadBalancer(key: Key, spec: Spec, tags: Tags, around: Surroundings): DesiredLoadBalancer {
  const { values, attributes } = spec;
  const existing = around.observed.loadBalancer;
  const scheme = spec.scheme ?? existing?.scheme ?? 'internal';
  if (existing && existing.scheme !== scheme) {
    throw needsNewLoadBalancer(
      `${ANNOTATIONS.scheme.name} asks for ${scheme}, and the NLB is ${existing.scheme}.`,
    );
  }
  if (existing && values.name && existing.name !== values.name) {
    throw needsNewLoadBalancer(
      `${ANNOTATIONS.name.name} asks for ${values.name}, and the NLB is ${existing.name}.`,
    );
  }
  if (values.eipAllocations && scheme === 'internal') {
    throw new Failure('invalid', `${ANNOTATIONS.eipAllocations.name} needs the scheme internet-facing.`);
  }
  const ipAddressType = values.ipAddressType ?? 'ipv4';
  const needs = { clusterName: around.cluster.name, scheme, dualStack: ipAddressType === 'dualstack' };
  return {
    name: existing?.name ?? values.name ?? loadBalancerName(key, scheme),
    scheme,
    ipAddressType,
    ipv6SourceNat: values.ipv6SourceNat ?? false,
    placements: place(values, existing, around.backends.subnets, needs).map((each) =>
      fitAddressing(each, values),
    ),
    filtersPrivateLink: values.filterPrivateLink ?? true,
    attributes,
    tags: {
      ...tags,
      ...recordKeys(TAG.attributes, { ...attributes, ...standingProtection(existing) }),
      [TAG.class]: around.settings.loadBalancerClass,
    },
  };
}

/** Named target ports can be compared only in the pods' slices. */
function assertOneBackendPort(port: number, service: Service, { slices }: Backends): void {
  const names = service.spec.ports.filter((each) => each.port === port).map(({ name }) => name);
  for (const slice of slices) {
    const numbers = new Set(names.flatMap((name) => portIn(slice, name) ?? []));
    if (numbers.size > 1) {
      throw new Failure(
        'blocked',
        `TCP and UDP on port ${port} share one listener, which has one backend port, but the pods use ` +
          `${[...numbers].join(' and ')}. Give both the same container port, or move one to another Service port.`,
      );
    }
  }
}

function desiredGroup(
  service: Service,
  spec: Spec,
  { group }: ListenerSpec,
  tags: Tags,
  around: Surroundings,
): DesiredGroup {
  const { settings, cluster, backends, observed } = around;
  const { health, attributes, ...kind } = group;
  if (kind.targetType === 'ip' && kind.protocol === 'TCP_UDP') {
    assertOneBackendPort(kind.servicePort, service, backends);
  }

  const name = targetGroupName(keyFor(service, cluster), kind);
  const nodeLabels = kind.targetType === 'instance' ? spec.values.nodeLabels : undefined;
  const selection = { ...kind, nodeLabels };
  const nodesAnswer = settings.nodeHealthCheck && backends.nodes.filter(isTargetNode).every(answersNodeCheck);
  const bornWith = observed.targetGroups.find((each) => each.name === name)?.tags[TAG.healthDefault];
  const { check, tag } = chooseHealthCheck(health, nodesAnswer, bornWith);
  return {
    ...selection,
    name,
    healthCheck: check,
    attributes,
    wanted: wantedTargets(selection, service, backends),
    tags: {
      ...tags,
      ...recordKeys(TAG.attributes, attributes),
      [TAG.port]: String(kind.servicePort),
      [TAG.healthDefault]: tag,
      ...(nodeLabels && { [TAG.nodeLabels]: nodeLabels }),
    },
  };
}

/** What AWS should hold for a valid Service. Throws a blocked or invalid `Failure` if it cannot be had. */
export function desired(service: Service, spec: Spec, around: Surroundings): Desired {
  const key = keyFor(service, around.cluster);
  const tags = serviceTags(service, spec, around);
  const userGroups = spec.values.securityGroups?.map((name) => findUserGroup(name, around.securityGroups));
  return {
    securityGroup: userGroups
      ? undefined
      : {
          name: securityGroupName(key),
          description: `berth: who may reach ${fullName(service)}`,
          tags,
          ingress: spec.ingress,
        },
    userGroups: [...new Set(userGroups)],
    usesBackendGroup: spec.usesBackendGroup,
    loadBalancer: desiredLoadBalancer(key, spec, tags, around),
    listeners: spec.listeners.map((listener) => ({
      ...listener,
      tags: { ...tags, ...recordKeys(TAG.attributes, listener.attributes) },
      group: desiredGroup(service, spec, listener, tags, around),
    })),
  };
}
