import { difference, omit, uniqBy } from 'es-toolkit';
import { closest } from 'fastest-levenshtein';
import { quote } from '../../core/text.ts';
import { MAX_TAGS, MAX_USER_TAGS } from '../../core/user-tags.ts';
import { type AttributeOwner, type Attributes, DELETION_PROTECTION, type Scheme } from '../../model/aws.ts';
import { isBoundAlone } from '../../model/binding.ts';
import { about, type Diagnostic, diagnostic, type Diagnostics } from '../../model/diagnostic.ts';
import type { Service } from '../../model/kubernetes.ts';
import type { Tags } from '../../model/tags.ts';
import { ANNOTATIONS } from '../../annotations/annotations.ts';
import { CROSS_ZONE, knownAttributes } from '../../annotations/attributes.ts';
import { type BindingEntry, readBoundAlone, readEntries } from './binding-entries.ts';
import { checkCombinations, type ServiceConfig } from './config.ts';
import { readListeners } from './listeners.ts';
import {
  type AnnotationValues,
  type ParseContext,
  readAnnotations,
  targetTypeOf,
} from '../../annotations/read.ts';
import { ingressOf, readSourceRanges } from './source-ranges.ts';

/** A Service with its annotations and ports read, once for all who need them. `config` is absent if there are errors, or it is to have no NLB. */
export interface ParsedService extends Service, Diagnostics {
  config?: ServiceConfig;
  /** The target groups that it names. Absent if there are errors. */
  entries?: BindingEntry[];
}

const noEffect = (field: keyof AnnotationValues, rest: string): Diagnostic =>
  about('NoEffect', ANNOTATIONS[field].name, `has no effect${rest}.`);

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
    warnings.push(noEffect('attributes', ` on ${key}: ${winner.name} wins`));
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
    return diagnostic('UnknownName', message);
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
    if (userTags[key] !== value) warnings.push(diagnostic('NoEffect', message, name));
  }
}

/** Validates a Service with no cluster and no AWS. */
export function parseService(service: Service, settings: { defaultTags: Tags }): ParsedService {
  if (isBoundAlone(service)) return { ...service, ...readBoundAlone(service), config: undefined };
  const { values, ...diagnostics } = readAnnotations(service.annotations);
  // With a value missing, the checks below would blame the annotations that depend on it.
  if (diagnostics.errors.length > 0) {
    return { ...service, ...diagnostics, config: undefined, entries: undefined };
  }

  const context = { service, values, ...diagnostics };
  const listeners = readListeners(context);
  const scheme = readScheme(context);
  const sources = readSourceRanges(context);
  const attributes = readAttributes(context);
  const config: ServiceConfig = {
    values,
    scheme,
    targetType: targetTypeOf(values),
    listeners,
    sources,
    ingress: ingressOf({ values, sources, listeners }),
    // A handover asks for protection only for its own duration, and berth could not switch it off again.
    attributes: service.handover ? omit(attributes, [DELETION_PROTECTION]) : attributes,
    userTags: { ...values.tags, ...settings.defaultTags },
    usesBackendGroup: !values.securityGroups || values.manageNodeRules === true,
  };
  const entries = readEntries(context);
  checkCombinations(context, config);
  context.warnings.push(
    ...unknownAttributes('load-balancer', config.attributes),
    ...listeners.flatMap(({ attributes }) => unknownAttributes('listener', attributes)),
    ...listeners.flatMap(({ targetGroup }) => unknownAttributes('target-group', targetGroup.attributes)),
  );
  checkTags(context, config.userTags);

  const distinct = (all: Diagnostic[]): Diagnostic[] => uniqBy(all, ({ message }) => message);
  const [errors, warnings] = [distinct(context.errors), distinct(context.warnings)];
  const read = errors.length === 0 ? { config, entries } : { config: undefined, entries: undefined };
  return { ...service, errors, warnings, ...read };
}

/** All the errors as one, since an invalid Service gets one Warning. */
export function combinedError({ errors }: ParsedService): Diagnostic {
  return { code: 'InvalidValue', ...errors[0], message: errors.map(({ message }) => message).join(' ') };
}
