import { closest, distance } from 'fastest-levenshtein';
import { quote } from '../core/text.ts';
import type { TargetType } from '../model/aws.ts';
import { about, type Diagnostic, diagnostic, type Diagnostics } from '../model/diagnostic.ts';
import type { Labels } from '../model/kubernetes.ts';
import { type Annotation, ANNOTATIONS, AWS_PREFIX, UNSUPPORTED } from './annotations.ts';
import { BadValue } from './values.ts';

type Table = typeof ANNOTATIONS;
type ValueOf<A> = A extends Annotation<infer T> ? T : never;

/** The annotations that a Service sets validly. A per-port annotation is a record by suffix, in upper case. */
export type AnnotationValues = {
  [K in keyof Table]?: Table[K] extends { suffix: object }
    ? Record<string, ValueOf<Table[K]>>
    : ValueOf<Table[K]>;
};

/** Kubernetes' limit, which a manifest that was never applied may exceed. */
const MAX_NAME_LENGTH = 317;

const DECLARED = Object.entries(ANNOTATIONS) as [keyof Table, Annotation<unknown>][];
const NAMES = [...DECLARED.map(([, each]) => displayName(each)), ...Object.keys(UNSUPPORTED)];

export function displayName({ name, suffix }: Annotation<unknown>): string {
  return suffix ? `${name}.${suffix.form}` : name;
}

/** Whether berth reads an annotation, even if only to report a misspelt name. */
export function concernsBerth(name: string): boolean {
  return /^(berth\/|service\.(beta|alpha)\.kubernetes\.io\/(aws-|actions\.|load-?balancer))|aws-load-balancer/i.test(
    name,
  );
}

function declarationOf(name: string): [keyof Table, Annotation<unknown>] | undefined {
  return DECLARED.find(([, each]) =>
    each.suffix
      ? name.startsWith(`${each.name}.`) && each.suffix.pattern.test(name.slice(each.name.length + 1))
      : name === each.name,
  );
}

export const isDeclared = (name: string): boolean => declarationOf(name) !== undefined;

function nearestTo(name: string): string {
  const typed = name.slice(0, MAX_NAME_LENGTH).toLowerCase();
  const nearest = closest(typed, NAMES);
  if (distance(typed, nearest) <= 2) return nearest;
  // People also drop words, as in "target-type", or get a suffix wrong. Edit distance forgives neither.
  const stem = `${typed.replace(/\.[\w-]*$/, '')}.<`;
  const ending = typed.replace(AWS_PREFIX, '-');
  const resembles = (each: string): boolean =>
    each.endsWith(ending) || each.startsWith(stem) || each.startsWith(`${typed}.<`);
  return NAMES.find(resembles) ?? nearest;
}

function whyIgnored(name: string): Diagnostic {
  const unsupported = UNSUPPORTED[name] ?? UNSUPPORTED[name.replace(/\.[\w-]{1,63}$/, '')];
  if (unsupported) return about('NoEffect', name, `${unsupported}. It has no effect.`);
  const message = `${quote(name)} is not an annotation that berth knows, and has no effect.`;
  return diagnostic('UnknownName', `${message} The nearest is ${nearestTo(name)}.`, name);
}

export function wrongValue(field: string, text: string, accepts: string, detail = ''): Diagnostic {
  const rest = `has the value ${quote(text)}${detail && `, but ${detail}`}. Accepted: ${accepts}.`;
  return about('InvalidValue', field, rest);
}

type Annotated = { annotations: Labels };

/** Reads one annotation. Undefined if it is absent or invalid. */
export function annotationOf<K extends keyof Table>(object: Annotated, field: K): AnnotationValues[K] {
  const { name } = ANNOTATIONS[field];
  return readAnnotations({ [name]: object.annotations[name] ?? '' }).values[field];
}

export function readAnnotations(annotations: Labels): Diagnostics & { values: AnnotationValues } {
  const values: Record<string, unknown> = {};
  const diagnostics: Diagnostics = { errors: [], warnings: [] };
  for (const name of Object.keys(annotations).filter(concernsBerth).sort()) {
    const text = annotations[name] ?? '';
    const [field, declared] = declarationOf(name) ?? [];
    if (!field || !declared) {
      diagnostics.warnings.push(whyIgnored(name));
      continue;
    }
    // Charts render an unset value as an empty string.
    if (text.trim() === '') continue;
    try {
      const parsed = declared.parser.parse(text);
      const suffix = name.slice(declared.name.length + 1).toUpperCase();
      const others = values[field] as object | undefined;
      values[field] = declared.suffix ? { ...others, [suffix]: parsed } : parsed;
    } catch (error) {
      if (!(error instanceof BadValue)) throw error;
      diagnostics.errors.push(wrongValue(name, text, declared.parser.accepts, error.message));
    }
  }
  return { ...diagnostics, values };
}

export function targetTypeOf(values: AnnotationValues): TargetType {
  return values.type === 'nlb-ip' ? 'ip' : (values.targetType ?? 'instance');
}

export function isMultiCluster(object: Annotated): boolean {
  return annotationOf(object, 'multiCluster') === true;
}
