/**
 * Kubernetes picks node ports when a manifest is applied. Until then the planner works with stand-ins: numbers
 * that no real port or id has. The report shows each stand-in as "(known after apply)".
 */

export const UNKNOWN = '(known after apply)';

const FIRST_STAND_IN = 9_876_543_000_000;
const STAND_INS = /\b9876543\d{6}\b/g;

export function standInPort(index: number): number {
  return FIRST_STAND_IN + index;
}

export function isStandIn(value: number | string): boolean {
  return typeof value === 'number' && value >= FIRST_STAND_IN;
}

export function withoutStandIns<T extends object>(data: T): T {
  return JSON.parse(JSON.stringify(data), (_, value: unknown) =>
    typeof value === 'string' ? value.replaceAll(STAND_INS, UNKNOWN) : value,
  ) as T;
}
