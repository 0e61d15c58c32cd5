import { closest, distance } from 'fastest-levenshtein';
import { ANNOTATIONS, AWS_PREFIX, UNSUPPORTED, type Annotation } from './annotations.ts';
import type { Labels } from './objects.ts';
import { BadValue, quote } from './values.ts';

type Table = typeof ANNOTATIONS;
type ValueOf<A> = A extends Annotation<infer T> ? T : never;

/** The annotations that a Service sets validly. A per-port one is a record by suffix, in upper case. */
export type Values = {
  [K in keyof Table]?: Table[K] extends { suffix: object }
    ? Record<string, ValueOf<Table[K]>>
    : ValueOf<Table[K]>;
};

/** What reading a Service has to tell its author. Any problem makes the Service invalid. */
export interface Remarks {
  problems: string[];
  warnings: string[];
}

/** Kubernetes' limit, which a manifest that was never applied may exceed. */
const MAX_NAME_LENGTH = 317;

const DECLARED = Object.entries(ANNOTATIONS) as [keyof Table, Annotation<unknown>][];
const NAMES = [...DECLARED.map(([, each]) => displayName(each)), ...Object.keys(UNSUPPORTED)];

export function displayName({ name, suffix }: Annotation<unknown>): string {
  return suffix ? `${name}.${suffix.form}` : name;
}

/** Whether berth reads an annotation, if only to say that it is misspelt. */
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

function nearestTo(name: string): string {
  const typed = name.slice(0, MAX_NAME_LENGTH).toLowerCase();
  const nearest = closest(typed, NAMES);
  if (distance(typed, nearest) <= 2) return nearest;
  // People also drop words, as in "target-type", or get a suffix wrong. Edit distance forgives neither.
  const stem = `${typed.replace(/\.[\w-]*$/, '')}.<`;
  const ending = typed.replace(AWS_PREFIX, '-');
  return (
    NAMES.find((each) => each.endsWith(ending) || each.startsWith(stem) || each.startsWith(`${typed}.<`)) ??
    nearest
  );
}

function whyIgnored(name: string): string {
  const unsupported = UNSUPPORTED[name] ?? UNSUPPORTED[name.replace(/\.[\w-]{1,63}$/, '')];
  return unsupported
    ? `${name} ${unsupported}. It has no effect.`
    : `${quote(name)} is not an annotation that berth knows, and has no effect. The nearest is ${nearestTo(name)}.`;
}

export function wrongValue(field: string, text: string, accepts: string, detail = ''): string {
  return `${field} has the value ${quote(text)}${detail && `, but ${detail}`}. Accepted: ${accepts}.`;
}

export function readAnnotations(annotations: Labels): Remarks & { values: Values } {
  const values: Record<string, unknown> = {};
  const remarks: Remarks = { problems: [], warnings: [] };
  for (const name of Object.keys(annotations).filter(concernsBerth).sort()) {
    const text = annotations[name] ?? '';
    const [field, declared] = declarationOf(name) ?? [];
    if (!field || !declared) {
      remarks.warnings.push(whyIgnored(name));
      continue;
    }
    // Charts render an unset value as an empty string.
    if (text.trim() === '') continue;
    try {
      const parsed = declared.parser.parse(text);
      const suffix = name.slice(declared.name.length + 1).toUpperCase();
      values[field] = declared.suffix
        ? { ...(values[field] as object | undefined), [suffix]: parsed }
        : parsed;
    } catch (error) {
      if (!(error instanceof BadValue)) throw error;
      remarks.problems.push(wrongValue(name, text, declared.parser.accepts, error.message));
    }
  }
  return { ...remarks, values };
}

export function targetTypeOf(values: Values): 'instance' | 'ip' {
  return values.type === 'nlb-ip' ? 'ip' : (values.targetType ?? 'instance');
}
