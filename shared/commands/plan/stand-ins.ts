/**
 * Kubernetes picks node ports when a manifest is applied. Until then the planner works with stand-ins,
 * which no real port or id can be mistaken for, and which are put into words before anybody sees them.
 */

export const UNKNOWN = '(known after apply)';

const FIRST_STAND_IN = 9_876_543_000_000;
const STAND_INS = /\b9876543\d{6}\b/g;

export function standInPort(index: number): number {
  return FIRST_STAND_IN + index;
}

export function isStandIn(port: number): boolean {
  return port >= FIRST_STAND_IN;
}

export function withoutStandIns<T extends object>(data: T): T {
  return JSON.parse(JSON.stringify(data), (_, value: unknown) =>
    typeof value === 'string' ? value.replaceAll(STAND_INS, UNKNOWN) : value,
  ) as T;
}
