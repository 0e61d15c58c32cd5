import type { Account } from './account.ts';
import { invalid, refuse } from './errors.ts';

type Row = { id: string };

/** A token names the last row served, so that a deletion between pages makes no other row go missing. */
function page<T extends Row>(rows: T[], token: string | undefined, size: number) {
  if (token === undefined && rows.length <= size) return { rows, next: undefined };
  const after = token === undefined ? '' : Buffer.from(token, 'base64').toString();
  const rest = rows.filter(({ id }) => id > after).sort((a, b) => (a.id < b.id ? -1 : 1));
  const next = rest.length > size ? Buffer.from(rest[size - 1]!.id).toString('base64') : undefined;
  return { rows: rest.slice(0, size), next };
}

export function elbPage<T extends Row>(
  aws: Account,
  rows: T[],
  input: { Marker?: string; PageSize?: number },
) {
  const size = input.PageSize ?? 400;
  if (size < 1 || size > 400) invalid('PageSize must be between 1 and 400');
  return page(rows, input.Marker, Math.min(size, aws.pageSize));
}

export function ec2Page<T extends Row>(
  aws: Account,
  rows: T[],
  input: { NextToken?: string; MaxResults?: number },
  max = 1000,
) {
  const size = input.MaxResults;
  if (size !== undefined && (size < 5 || size > max)) {
    refuse(
      'InvalidParameterValue',
      `Value ( ${size} ) for parameter maxResults must be between 5 and ${max}`,
    );
  }
  return page(rows, input.NextToken, Math.min(size ?? Infinity, aws.pageSize));
}
