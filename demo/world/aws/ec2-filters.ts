import type { Filter } from '@aws-sdk/client-ec2';
import { NotModelled, refuse } from './errors.ts';
import type { Tagged } from './records.ts';

export type Fields<T> = Record<string, (row: T) => string | undefined | string[]>;

/** `*` and `?` are wildcards, and a backslash makes the next character literal. */
function matcher(values: string[]): (text: string) => boolean {
  if (!values.some((value) => /[*?\\]/.test(value))) return (text) => values.includes(text);
  const literal = (character: string) => character.replace(/[^\w]/, '\\$&');
  const sources = values.map((value) =>
    value.replace(/\\(.)|./gs, (all, escaped?: string) =>
      all === '*' ? '.*' : all === '?' ? '.' : literal(escaped ?? all),
    ),
  );
  const pattern = new RegExp(`^(?:${sources.join('|')})$`, 's');
  return (text) => pattern.test(text);
}

/** Keeps the rows that match one value of every filter. */
export function filtered<T extends Tagged>(rows: T[], filters: Filter[] = [], fields: Fields<T>) {
  if (filters.reduce((sum, { Values = [] }) => sum + Values.length, 0) > 200) {
    refuse('FilterLimitExceeded', 'The maximum number of filter values specified on a single call is 200');
  }
  for (const { Name = '', Values = [] } of filters) {
    if (Values.length === 0) refuse('InvalidParameterValue', `The filter '${Name}' has no values`);
    const field: Fields<T>[string] | undefined = Name.startsWith('tag:')
      ? (row) => row.tags[Name.slice(4)]
      : Name === 'tag-key'
        ? (row) => Object.keys(row.tags)
        : fields[Name];
    if (!field) throw new NotModelled(`The in-memory cloud does not know the filter '${Name}' on this call`);
    const matches = matcher(Values);
    rows = rows.filter((row) => {
      const value = field(row) ?? [];
      return typeof value === 'string' ? matches(value) : value.some(matches);
    });
  }
  return rows;
}

/** Unlike a filter, a list of ids fails the call if one is missing. */
export function byIds<T>(
  rows: ReadonlyMap<string, T>,
  ids: string[] | undefined,
  input: { MaxResults?: number },
  notFound: string,
) {
  if (!ids?.length) return [...rows.values()];
  if (input.MaxResults) refuse('InvalidParameterCombination', 'Ids cannot be used with maxResults');
  return [...new Set(ids)].map((id) => rows.get(id) ?? refuse(notFound, `The ID '${id}' does not exist`));
}
