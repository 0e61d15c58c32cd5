import { quote } from '../core/text.ts';
import type { Labels } from '../model/kubernetes.ts';
import { BadValue, pairs, parser } from './values.ts';

/**
 * A selector is kept as its terms, `key=value` or `key`, joined by spaces. That form fits in a tag, so a
 * target group keeps its nodes even if the annotation becomes invalid.
 */
export const nodeSelector = parser('label=value pairs; a label alone matches any value', (text) => {
  const terms = pairs(text).map(([key, value]) => (value === undefined ? key : `${key}=${value}`));
  const bad = terms.find((term) => !/^[\w./-]+(=[\w.-]*)?$/.test(term));
  if (bad) throw new BadValue(`${quote(bad)} is not a label`);
  const selector = terms.sort().join(' ');
  if (selector.length > 256) throw new BadValue('it is longer than 256 characters');
  return selector;
});

function terms(selector: string | undefined): [key: string, value?: string][] {
  return selector ? selector.split(' ').map((term) => term.split('=') as [string, string?]) : [];
}

export function selects(selector: string | undefined, labels: Labels): boolean {
  return terms(selector).every(([key, value]) =>
    value === undefined ? Object.hasOwn(labels, key) : labels[key] === value,
  );
}

export function labelsIn(selector: string | undefined): string[] {
  return terms(selector).map(([key]) => key);
}
