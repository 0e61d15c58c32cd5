import { difference, omit, pick, uniqBy } from 'es-toolkit';
import { closest } from 'fastest-levenshtein';
import { ANNOTATIONS } from '../../annotations/annotations.ts';
import { CROSS_ZONE, knownAttributes } from '../../annotations/attributes.ts';
import type { AnnotationValues } from '../../annotations/read.ts';
import { quote } from '../../core/text.ts';
import { MAX_TAGS, MAX_USER_TAGS } from '../../core/user-tags.ts';
import { type AttributeOwner, type Attributes, DELETION_PROTECTION, type Scheme } from '../../model/aws.ts';
import { about, concerning, type Diagnostic, diagnostic } from '../../model/diagnostic.ts';
import { ADDRESSES, type Intent, type LoadBalancerSpec } from '../../model/intent.ts';
import { isBoundAlone, type Service } from '../../model/service.ts';
import type { Tags } from '../../model/tags.ts';
import { KEEPS_OWN_NLB, readBoundAlone, readBoundGroups } from './bound-groups.ts';
import { checkCombinations } from './combinations.ts';
import { type ParseContext, startParsing } from './parse-context.ts';
import { readPorts } from './ports.ts';
import { readSourceRanges } from './source-ranges.ts';

/** What a Service asks for, and the annotations that it was read from. */
export type ParsedService = Pick<
  Intent,
  'errors' | 'warnings' | 'loadBalancer' | 'listeners' | 'targetGroups'
> & { values: AnnotationValues };

const noEffect = (field: keyof AnnotationValues, rest: string, subject?: string): Diagnostic =>
  about('NoEffect', ANNOTATIONS[field].name, `has no effect${rest}.`, subject);

function readScheme({ values: { scheme, internal }, warnings }: ParseContext): Scheme | undefined {
  const older = internal === undefined ? undefined : internal ? 'internal' : 'internet-facing';
  if (scheme && older && scheme !== older) {
    warnings.push(noEffect('internal', `: the scheme annotation says ${scheme}`));
  }
  return scheme ?? older;
}

function readAttributes({ values, errors, warnings }: ParseContext): Attributes {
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
    warnings.push(noEffect('attributes', ` on ${key}: ${winner.name} wins`, key));
  }
  if (values.accessLog === false && attributes['access_logs.s3.enabled'] === 'true') {
    warnings.push(noEffect('accessLog', ': attributes switches access logs on'));
  }
  if (attributes['access_logs.s3.enabled'] === 'true' && !attributes['access_logs.s3.bucket']) {
    const message = `Access logs are on but have no bucket. Set ${ANNOTATIONS.accessLogBucket.name}.`;
    errors.push(diagnostic('InvalidCombination', message, ANNOTATIONS.accessLog.name));
  }
  return attributes;
}

function unknownAttributes(owner: AttributeOwner, attributes: Attributes): Diagnostic[] {
  const known = knownAttributes(owner);
  return difference(Object.keys(attributes), known).map((key) => {
    const message =
      `berth does not know the attribute ${key}: it goes to AWS unchecked, and removing it will not restore ` +
      `its default. The nearest is ${closest(key, known)}.`;
    return concerning('UnknownName', key, message);
  });
}

function checkTags({ values, errors, warnings }: ParseContext, userTags: Tags): void {
  const { name } = ANNOTATIONS.tags;
  const count = Object.keys(userTags).length;
  const limit = `Accepted: ${MAX_USER_TAGS}, since AWS allows ${MAX_TAGS} and berth needs the rest.`;
  if (count > MAX_USER_TAGS) {
    errors.push(about('InvalidValue', name, `and the default tags come to ${count} tags. ${limit}`));
  }
  for (const [key, value] of Object.entries(values.tags ?? {})) {
    const message = `The additional tag ${quote(key)} has no effect: a default tag of the stack has the same key.`;
    if (userTags[key] !== value) warnings.push(diagnostic('NoEffect', message, name, key));
  }
}

function readLoadBalancer(context: ParseContext, defaultTags: Tags): LoadBalancerSpec {
  const { service, values } = context;
  const addresses = ADDRESSES.map(([field]) => field);
  const scheme = readScheme(context);
  const sources = readSourceRanges(context);
  const attributes = readAttributes(context);
  return {
    ...pick(values, ['name', 'subnets', 'securityGroups', 'pathMtuDiscovery', ...addresses]),
    scheme,
    ipAddressType: values.ipAddressType ?? 'ipv4',
    ipv6SourceNat: values.ipv6SourceNat ?? false,
    usesBackendGroup: !values.securityGroups || values.manageNodeRules === true,
    sources,
    filtersPrivateLink: values.filterPrivateLink ?? true,
    // A handover asks for protection only while it lasts, and berth could not switch protection off again.
    attributes: service.handover ? omit(attributes, [DELETION_PROTECTION]) : attributes,
    tags: { ...values.tags, ...defaultTags },
    deletionPolicy: values.deletionPolicy ?? 'delete',
  };
}

function readWithLoadBalancer(service: Service, defaultTags: Tags): ParsedService {
  const context = startParsing(service);
  // With a value missing, the checks below would blame the annotations that depend on it.
  if (context.errors.length > 0) return { ...context, listeners: [], targetGroups: [] };
  const ports = readPorts(context);
  const loadBalancer = readLoadBalancer(context, defaultTags);
  const bound = readBoundGroups(context);
  checkCombinations(context, loadBalancer, ports);
  const listeners = ports.map(({ listener }) => listener);
  const own = ports.map(({ targetGroup }) => targetGroup);
  context.warnings.push(
    ...unknownAttributes('load-balancer', loadBalancer.attributes),
    ...listeners.flatMap(({ attributes }) => unknownAttributes('listener', attributes)),
    ...own.flatMap(({ attributes }) => unknownAttributes('target-group', attributes)),
  );
  checkTags(context, loadBalancer.tags);
  if (bound.length > 0) context.warnings.push(KEEPS_OWN_NLB);
  return { ...context, loadBalancer, listeners, targetGroups: [...own, ...bound] };
}

/** Validates a Service as if berth served it, with no cluster and no AWS. */
export function parseService(
  service: Service,
  { defaultTags }: { defaultTags: Tags },
  isAlone = isBoundAlone(service),
): ParsedService {
  const read: ParsedService = isAlone
    ? { ...readBoundAlone(service), listeners: [] }
    : readWithLoadBalancer(service, defaultTags);
  // The ports of one Service share most settings, and so repeat one another's diagnostics.
  const distinct = (all: Diagnostic[]): Diagnostic[] => uniqBy(all, (each) => JSON.stringify(each));
  const [errors, warnings] = [distinct(read.errors), distinct(read.warnings)];
  const frozen = { values: read.values, errors, warnings, listeners: [], targetGroups: [] };
  return errors.length > 0
    ? frozen
    : { ...frozen, ...pick(read, ['loadBalancer', 'listeners', 'targetGroups']) };
}
