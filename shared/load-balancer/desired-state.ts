import { uniq, xor } from 'es-toolkit';
import type { Settings } from '../core/settings.ts';
import {
  type Attributes,
  DELETION_PROTECTION,
  hasNoGroups,
  type ObservedState,
  type SecurityGroup,
  type SubnetMapping,
} from '../model/aws.ts';
import {
  type Backend,
  backendOf,
  type DesiredLoadBalancer,
  type DesiredState,
  type DesiredTargetGroup,
  findTargetGroup,
} from '../model/desired.ts';
import { about, type Diagnostic, diagnostic, isDiagnostic } from '../model/diagnostic.ts';
import type { EndpointSlice, Service } from '../model/kubernetes.ts';
import {
  type ClusterIdentity,
  loadBalancerName,
  ownerFor,
  securityGroupName,
  type ServiceOwner,
  targetGroupName,
} from '../model/names.ts';
import { isAdopted, originOf } from '../model/origin.ts';
import { clusterTags, isRecorded, recordKeys } from '../model/owner-tags.ts';
import { fullName } from '../model/service.ts';
import { TAG, type Tags } from '../model/tags.ts';
import { ANNOTATIONS } from '../annotations/annotations.ts';
import { defaultAttributes, settable } from '../annotations/attributes.ts';
import type { ServiceConfig } from '../sources/service/config.ts';
import { chooseHealthCheck } from '../sources/service/health-check.ts';
import type { TargetGroupConfig } from '../sources/service/listeners.ts';
import { poolOf } from '../targets/node-pool.ts';
import { ingressOf } from '../sources/service/source-ranges.ts';
import { chooseSubnetMappings, needsNewLoadBalancer, unfitForSwap } from './subnet-mappings.ts';
import { findEach } from './subnets.ts';
import { type BackendState, portIn, wantedTargets } from '../targets/wanted.ts';

/** All that the desired state depends on besides the Service. */
export interface DesiredInputs {
  settings: Settings;
  cluster: ClusterIdentity;
  backends: BackendState;
  securityGroups: SecurityGroup[];
  /** Whether each Elastic IP that the NLB is to gain is in use. One that does not exist is absent. */
  elasticIps: ReadonlyMap<string, boolean>;
  observed: ObservedState;
}

function serviceTags(service: Service, cluster: ClusterIdentity, config: ServiceConfig): Tags {
  const { userTags, values } = config;
  return {
    ...userTags,
    ...recordKeys(TAG.userTags, userTags),
    ...clusterTags(cluster),
    [TAG.service]: fullName(service),
    [TAG.serviceUid]: service.uid,
    [TAG.deletionPolicy]: values.deletionPolicy ?? 'delete',
  };
}

function findSecurityGroups(names: string[], all: SecurityGroup[]): SecurityGroup[] | Diagnostic {
  return findEach(ANNOTATIONS.securityGroups.name, names, 'security group', (name) => {
    const byId = all.filter((group) => group.id === name || group.tags.Name === name);
    return byId.length > 0 ? byId : all.filter((group) => group.name === name);
  });
}

/** Protection that is on stays in the record of attributes, so that later reconciles read it and go on warning. */
function standingProtection(existing: ObservedState['loadBalancer']): Attributes {
  const on = existing?.attributes
    ? existing.attributes[DELETION_PROTECTION] === 'true'
    : isRecorded(existing?.tags[TAG.attributes], DELETION_PROTECTION);
  return on ? { [DELETION_PROTECTION]: 'true' } : {};
}

/** Other controllers pair Elastic IPs with subnets in another order. An adopted NLB that has just those keeps its pairs. */
function asAdopted(
  existing: ObservedState['loadBalancer'],
  values: ServiceConfig['values'],
  choose: (values: ServiceConfig['values']) => SubnetMapping[] | Diagnostic,
): SubnetMapping[] | undefined {
  if (!existing || !isAdopted(existing) || !values.eipAllocations) return undefined;
  const kept = choose({ ...values, eipAllocations: undefined });
  if (isDiagnostic(kept)) return undefined;
  const held = kept.map(({ allocationId }) => allocationId);
  return xor(held, values.eipAllocations).length === 0 ? kept : undefined;
}

function desiredLoadBalancer(
  owner: ServiceOwner,
  config: ServiceConfig,
  tags: Tags,
  inputs: DesiredInputs,
): DesiredLoadBalancer | Diagnostic {
  const { values } = config;
  const existing = inputs.observed.loadBalancer;
  const scheme = config.scheme ?? existing?.scheme ?? 'internal';
  if (existing && existing.scheme !== scheme) {
    return needsNewLoadBalancer('scheme', `asks for ${scheme}, and the NLB is ${existing.scheme}`);
  }
  if (existing && values.name && existing.name !== values.name) {
    return needsNewLoadBalancer('name', `asks for ${values.name}, and the NLB is ${existing.name}`);
  }
  if (values.securityGroups && hasNoGroups(existing)) {
    return needsNewLoadBalancer(
      'securityGroups',
      'names groups, and AWS gives none to an NLB that was made without',
    );
  }
  if (values.eipAllocations && scheme === 'internal') {
    return about('InvalidCombination', ANNOTATIONS.eipAllocations.name, 'needs the scheme internet-facing.');
  }
  const ipAddressType = values.ipAddressType ?? 'ipv4';
  const udp = config.listeners.find(({ protocol }) => protocol.endsWith('UDP'));
  if (udp && ipAddressType === 'dualstack' && existing?.ipv6SourceNat && !values.ipv6SourceNat) {
    const rest = `must stay on: a dual-stack NLB needs it for UDP port ${udp.port}.`;
    return about('InvalidCombination', ANNOTATIONS.ipv6SourceNat.name, rest);
  }
  const needs = { clusterName: inputs.cluster.name, scheme, dualStack: ipAddressType === 'dualstack' };
  const choose = (asked: typeof values): SubnetMapping[] | Diagnostic =>
    chooseSubnetMappings(asked, existing, inputs.backends.subnets, needs);
  const subnetMappings = asAdopted(existing, values, choose) ?? choose(values);
  if (isDiagnostic(subnetMappings)) return subnetMappings;
  // An NLB gives up IPv6 last, so it still has it when its subnets and attributes change.
  const hasIpv6 = needs.dualStack || existing?.ipAddressType === 'dualstack';
  const unfit =
    existing && unfitForSwap(subnetMappings, existing, { ...inputs, ...inputs.backends }, hasIpv6);
  if (unfit) return unfit;
  const attributes = settable(config.attributes, existing?.attributes, needs.dualStack);
  return {
    name: existing?.name ?? values.name ?? loadBalancerName(owner, scheme),
    scheme,
    ipAddressType,
    ipv6SourceNat: values.ipv6SourceNat ?? false,
    subnetMappings,
    filtersPrivateLink: values.filterPrivateLink ?? true,
    attributes,
    defaults: settable(defaultAttributes('load-balancer', { scheme }), existing?.attributes, hasIpv6),
    tags: {
      ...tags,
      ...recordKeys(TAG.attributes, { ...config.attributes, ...standingProtection(existing) }),
      [TAG.class]: inputs.settings.loadBalancerClass,
    },
  };
}

/** Named target ports can be compared only in the pods' slices. */
function podPortConflicts(backend: Backend, service: Service, slices: EndpointSlice[]): Diagnostic[] {
  const { servicePort: port, targetType, protocol } = backend;
  if (targetType !== 'ip' || protocol !== 'TCP_UDP') return [];
  const names = service.spec.ports.filter((each) => each.port === port).map(({ name }) => name);
  return slices.flatMap((slice) => {
    const numbers = uniq(names.flatMap((name) => portIn(slice, name) ?? []));
    const message =
      `TCP and UDP on port ${port} share one listener, which has one backend port, but the pods use ` +
      `${numbers.join(' and ')}. Give both the same container port, or move one to another Service port.`;
    return numbers.length > 1 ? diagnostic('PodPortsDiffer', message) : [];
  });
}

/** Node labels that select no node are most likely mistyped, so they do not replace ones that select some. */
function labelsSelectNothing(backend: Backend, { backends, observed }: DesiredInputs): Diagnostic[] {
  const selectsSome = ({ nodeLabels }: Backend): boolean => poolOf(backends, nodeLabels).selected.size > 0;
  if (!backend.nodeLabels || selectsSome(backend)) return [];
  const wouldEmpty = observed.targetGroups
    .map(backendOf)
    .some((each) => each.targetType === 'instance' && selectsSome(each));
  const rest =
    `selects no node with ${backend.nodeLabels}, which would leave the Service without targets. ` +
    'It keeps the nodes that it has until you correct the labels or add such a node.';
  return wouldEmpty ? [about('NoUsableTarget', ANNOTATIONS.nodeLabels.name, rest)] : [];
}

function desiredTargetGroup(
  service: Service,
  { health, attributes, ...backend }: TargetGroupConfig,
  tags: Tags,
  { settings, cluster, backends, observed }: DesiredInputs,
): DesiredTargetGroup {
  const role = String(backend.servicePort);
  const taken = observed.targetGroups.filter(isAdopted).map((each) => each.name);
  const name = targetGroupName(ownerFor(service, cluster), backend, taken);
  // An adopted NLB goes on checking the traffic port, which its targets are known to answer and to admit.
  const { loadBalancer } = observed;
  const staysPlain = !!loadBalancer && (isAdopted(loadBalancer) || hasNoGroups(loadBalancer));
  const nodesAnswer = settings.nodeHealthCheck && !staysPlain && poolOf(backends).answersNodeCheck;
  const bornWith = findTargetGroup(observed.targetGroups, { name, backend })?.tags[TAG.healthDefault];
  const { check, tag } = chooseHealthCheck(health, nodesAnswer, bornWith);
  return {
    role,
    backend,
    name,
    healthCheck: check,
    attributes,
    defaults: defaultAttributes('target-group', backend),
    wanted: wantedTargets(backend, service, backends),
    tags: {
      ...tags,
      ...recordKeys(TAG.attributes, attributes),
      [TAG.port]: role,
      [TAG.healthDefault]: tag,
      ...(backend.nodeLabels && { [TAG.nodeLabels]: backend.nodeLabels }),
    },
  };
}

/** What AWS should hold for a valid Service, or why that cannot be had. */
export function desiredState(
  service: Service,
  config: ServiceConfig,
  inputs: DesiredInputs,
): DesiredState | Diagnostic {
  const { values, listeners } = config;
  const existing = inputs.observed.loadBalancer;
  const origin = existing && originOf(existing.tags);
  const ingress = origin ? ingressOf(config, origin) : config.ingress;
  const owner = ownerFor(service, inputs.cluster);
  const tags = serviceTags(service, inputs.cluster, config);
  const userSecurityGroups = findSecurityGroups(values.securityGroups ?? [], inputs.securityGroups);
  if (isDiagnostic(userSecurityGroups)) return userSecurityGroups;
  const loadBalancer = desiredLoadBalancer(owner, config, tags, inputs);
  if (isDiagnostic(loadBalancer)) return loadBalancer;
  const [conflict] = listeners.flatMap(({ targetGroup }) => [
    ...podPortConflicts(targetGroup, service, inputs.backends.slices),
    ...labelsSelectNothing(targetGroup, inputs),
  ]);
  if (conflict) return conflict;

  const description = `berth: who may reach ${fullName(service)}`;
  const ownSecurityGroup = { name: securityGroupName(owner), description, tags, ingress };
  return {
    securityGroup: values.securityGroups || hasNoGroups(existing) ? undefined : ownSecurityGroup,
    userSecurityGroups: uniq(userSecurityGroups),
    usesBackendGroup: config.usesBackendGroup && !hasNoGroups(existing),
    loadBalancer,
    targetGroups: listeners.map(({ targetGroup }) => desiredTargetGroup(service, targetGroup, tags, inputs)),
    listeners: listeners.map(({ targetGroup, ...listener }) => ({
      ...listener,
      role: String(targetGroup.servicePort),
      // Only a TCP listener has attributes to restore.
      defaults: listener.protocol.startsWith('TCP') ? defaultAttributes('listener') : {},
      tags: { ...tags, ...recordKeys(TAG.attributes, listener.attributes) },
    })),
  };
}
