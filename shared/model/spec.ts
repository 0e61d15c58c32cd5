import { closest } from 'fastest-levenshtein';
import { ANNOTATIONS } from './annotations.ts';
import { CROSS_ZONE, knownAttributes, type AttributeOwner } from './attributes.ts';
import type { Attributes, Rule, Scheme, TargetType } from './cloud.ts';
import { readIngress } from './ingress.ts';
import { readListeners, type ListenerSpec } from './listeners.ts';
import type { Service } from './objects.ts';
import { readAnnotations, targetTypeOf, type Remarks, type Values } from './read-annotations.ts';
import { MAX_TAGS, MAX_USER_TAGS, type Tags } from './tags.ts';
import { quote } from './values.ts';

/** What a valid Service asks for, before anything is looked up in AWS. */
export interface Spec {
  values: Values;
  /** Absent if the Service does not say. */
  scheme?: Scheme;
  targetType: TargetType;
  listeners: ListenerSpec[];
  ingress: Rule[];
  attributes: Attributes;
  userTags: Tags;
  /** Whether the NLB carries the shared backend group, which the node rules admit. */
  usesBackendGroup: boolean;
}

/** `spec` is absent if there are problems. */
export type Reading = Remarks & { spec?: Spec };

const MAX_SECURITY_GROUPS = 5;

function readScheme({ scheme, internal }: Values, remarks: Remarks): Scheme | undefined {
  const older = internal === undefined ? undefined : internal ? 'internal' : 'internet-facing';
  if (scheme && older && scheme !== older) {
    remarks.warnings.push(
      `${ANNOTATIONS.internal.name} has no effect: the scheme annotation says ${scheme}.`,
    );
  }
  return scheme ?? older;
}

function readAttributes(values: Values, remarks: Remarks): Attributes {
  const attributes: Attributes = {
    ...values.attributes,
    ...(values.crossZone !== undefined && { [CROSS_ZONE]: String(values.crossZone) }),
    ...(values.accessLog && {
      'access_logs.s3.enabled': 'true',
      ...(values.accessLogBucket && { 'access_logs.s3.bucket': values.accessLogBucket }),
      ...(values.accessLogPrefix && { 'access_logs.s3.prefix': values.accessLogPrefix }),
    }),
  };
  for (const [key, value] of Object.entries(values.attributes ?? {})) {
    if (attributes[key] === value) continue;
    const winner = key === CROSS_ZONE ? ANNOTATIONS.crossZone : ANNOTATIONS.accessLog;
    remarks.warnings.push(`${ANNOTATIONS.attributes.name} has no effect on ${key}: ${winner.name} wins.`);
  }
  if (values.accessLog === false && attributes['access_logs.s3.enabled'] === 'true') {
    remarks.warnings.push(`${ANNOTATIONS.accessLog.name} has no effect: attributes switches access logs on.`);
  }
  if (attributes['access_logs.s3.enabled'] === 'true' && !attributes['access_logs.s3.bucket']) {
    remarks.problems.push(`Access logs are on but have no bucket. Set ${ANNOTATIONS.accessLogBucket.name}.`);
  }
  return attributes;
}

function warnOfUnknownAttributes(owner: AttributeOwner, attributes: Attributes, remarks: Remarks): void {
  const known = knownAttributes(owner);
  for (const key of Object.keys(attributes).filter((each) => !known.includes(each))) {
    remarks.warnings.push(
      `berth does not know the attribute ${key}: it goes to AWS unchecked, and removing it will not restore ` +
        `its default. The nearest is ${closest(key, known)}.`,
    );
  }
}

/** Annotations that mean something only beside another. */
function checkCombinations(service: Service, spec: Spec, remarks: Remarks): void {
  const { values, scheme, targetType, listeners } = spec;
  const needs = (list: string[], field: keyof Values, met: boolean, what: string): void => {
    if (values[field] && !met) list.push(`${ANNOTATIONS[field].name} ${what}.`);
  };
  const { problems, warnings } = remarks;
  const dualStack = values.ipAddressType === 'dualstack';
  needs(problems, 'eipAllocations', scheme !== 'internal', 'needs the scheme internet-facing');
  needs(problems, 'privateIpv4Addresses', scheme !== 'internet-facing', 'needs the scheme internal');
  needs(problems, 'ipv6Addresses', dualStack, 'needs ip-address-type dualstack');
  needs(problems, 'ipv6SourceNat', dualStack, 'needs ip-address-type dualstack');
  needs(problems, 'sourceNatPrefixes', !!values.ipv6SourceNat, 'needs enable-prefix-for-ipv6-source-nat on');
  for (const field of [
    'eipAllocations',
    'privateIpv4Addresses',
    'ipv6Addresses',
    'sourceNatPrefixes',
  ] as const) {
    const [given, subnets] = [values[field]?.length, values.subnets?.length];
    needs(
      problems,
      field,
      !subnets || given === subnets,
      `lists ${given} for ${subnets} subnets. Give one for each`,
    );
  }
  const room = MAX_SECURITY_GROUPS - Number(spec.usesBackendGroup);
  needs(
    problems,
    'securityGroups',
    (values.securityGroups?.length ?? 0) <= room,
    `takes at most ${room} groups`,
  );

  const tls = listeners.some(({ protocol }) => protocol === 'TLS');
  for (const field of ['sslPorts', 'sslPolicy', 'alpnPolicy'] as const) {
    needs(warnings, field, tls, 'has no effect: no port terminates TLS. Set ssl-cert');
  }
  needs(warnings, 'certificates', tls, 'has no effect: no port terminates TLS');
  needs(
    warnings,
    'backendProtocol',
    tls || values.backendProtocol !== 'ssl',
    'has no effect without a TLS listener',
  );
  needs(
    warnings,
    'backendProtocol',
    !values.backendProtocol?.startsWith('http'),
    'has a Classic value, read as tcp. An NLB takes tcp or ssl',
  );
  needs(warnings, 'nodeLabels', targetType === 'instance', 'has no effect with IP targets');
  needs(
    warnings,
    'targetType',
    values.targetType === targetType,
    'has no effect: the type nlb-ip means IP targets',
  );
  for (const field of ['accessLogBucket', 'accessLogPrefix'] as const) {
    needs(warnings, field, !!values.accessLog, 'has no effect unless access-log-enabled is true');
  }
  if (values.manageNodeRules === false && !values.securityGroups) {
    warnings.push(`${ANNOTATIONS.manageNodeRules.name} has no effect without your own security-groups.`);
  }

  const { ipFamilies, loadBalancerIP, sessionAffinity } = service.spec;
  if (ipFamilies[0] === 'IPv6' && !dualStack) {
    problems.push(`An IPv6 Service needs ${ANNOTATIONS.ipAddressType.name} set to dualstack.`);
  }
  if (loadBalancerIP) {
    warnings.push(
      'spec.loadBalancerIP has no effect. Use the eip-allocations or private-ipv4-addresses annotation.',
    );
  }
  if (
    sessionAffinity === 'ClientIP' &&
    listeners.some(({ group }) => !group.attributes['stickiness.enabled'])
  ) {
    warnings.push(
      'spec.sessionAffinity does not reach the NLB. Add target-group-attributes: stickiness.enabled=true.',
    );
  }
}

/** Validates a Service with no cluster and no AWS. */
export function readSpec(service: Service, settings: { defaultTags: Tags }): Reading {
  const { values, ...remarks } = readAnnotations(service.annotations);
  // With a value missing, the checks below would blame the annotations that depend on it.
  if (remarks.problems.length > 0) return remarks;

  const listeners = readListeners(service, values, remarks);
  const spec: Spec = {
    values,
    scheme: readScheme(values, remarks),
    targetType: targetTypeOf(values),
    listeners,
    ingress: readIngress(service, values, listeners, remarks),
    attributes: readAttributes(values, remarks),
    userTags: { ...values.tags, ...settings.defaultTags },
    usesBackendGroup: !values.securityGroups || values.manageNodeRules === true,
  };
  checkCombinations(service, spec, remarks);
  warnOfUnknownAttributes('load-balancer', spec.attributes, remarks);
  for (const { attributes, group } of listeners) {
    warnOfUnknownAttributes('listener', attributes, remarks);
    warnOfUnknownAttributes('target-group', group.attributes, remarks);
  }
  const tagCount = Object.keys(spec.userTags).length;
  if (tagCount > MAX_USER_TAGS) {
    remarks.problems.push(
      `${ANNOTATIONS.tags.name} and the default tags come to ${tagCount} tags. ` +
        `Accepted: ${MAX_USER_TAGS}, since AWS allows ${MAX_TAGS} and berth needs the rest.`,
    );
  }
  for (const [key] of Object.entries(values.tags ?? {}).filter(
    ([each, value]) => spec.userTags[each] !== value,
  )) {
    remarks.warnings.push(
      `The additional tag ${quote(key)} has no effect: a default tag of the stack has the same key.`,
    );
  }
  const [problems, warnings] = [[...new Set(remarks.problems)], [...new Set(remarks.warnings)]];
  return { problems, warnings, ...(problems.length === 0 && { spec }) };
}
