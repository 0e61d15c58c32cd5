import { mapValues, pickBy } from 'es-toolkit';
import { DELETION_PROTECTION } from '../../model/aws.ts';
import { ANNOTATIONS } from '../../annotations/annotations.ts';
import type { LiveHandover } from './handover.ts';

/** The annotations that a handover changes for a while, to keep the other controller off. `null` removes one. */

export type Overrides = Record<string, string | null>;

export const TYPE = ANNOTATIONS.type.name;
export const TARGET_TYPE = ANNOTATIONS.targetType.name;
export const ATTRIBUTES = ANNOTATIONS.attributes.name;

/** With these, no controller claims a Service that has no class. */
export function unclaimed({ fromProvider }: LiveHandover): Overrides {
  // The cloud provider passes over the type `external`. With a target type too, the other controller would take it.
  return fromProvider ? { [TYPE]: 'external', [TARGET_TYPE]: null } : { [TYPE]: null };
}

const isProtection = (pair: string): boolean => pair.split('=')[0]?.trim() === DELETION_PROTECTION;
const othersIn = (attributes: string | null): string[] =>
  (attributes ?? '').split(',').filter((pair) => pair.trim() && !isProtection(pair));

/** AWS Load Balancer Controller switches protection in AWS off to delete an NLB. Only its annotation stops it. */
export function withProtection(attributes: string | null): string {
  const on = `${DELETION_PROTECTION}=true`;
  return attributes?.split(',').includes(on) ? attributes : [...othersIn(attributes), on].join(',');
}

/** The record's annotations, once those that the overrides change are in it. */
export function setAside(handover: LiveHandover, overrides: Overrides): Overrides {
  const changed = pickBy(overrides, (value, name) => handover.annotation(name) !== value) as Overrides;
  return { ...handover.record.annotations, ...mapValues(changed, (_, name) => handover.annotation(name)) };
}

/** Resolves to whether it changed the Service. */
export async function annotate(handover: LiveHandover, values: Overrides): Promise<boolean> {
  const changed = Object.entries(values).filter(([name, value]) => handover.annotation(name) !== value);
  if (changed.length === 0) return false;
  await handover.patch({ metadata: { annotations: Object.fromEntries(changed) } });
  for (const [name, value] of changed) {
    handover.log.info(value === null ? `remove ${name}` : `set ${name}: ${value}`);
  }
  return true;
}

/** Like `annotate`, and remembers the user's values first. */
export async function override(handover: LiveHandover, overrides: Overrides): Promise<boolean> {
  if (Object.entries(overrides).every(([name, value]) => handover.annotation(name) === value)) return false;
  await handover.save({ annotations: setAside(handover, overrides) });
  return annotate(handover, overrides);
}

/** The user's own values of these annotations, for those that are set aside and have not been set again since. */
export function usersValues(handover: LiveHandover, names: string[]): Overrides {
  const isAside = (_: unknown, name: string): boolean =>
    names.includes(name) && handover.annotation(name) === null;
  return pickBy(handover.record.annotations, isAside) as Overrides;
}

/** The attributes as the user had them, with any edit that was made meanwhile. */
export function usersAttributes(handover: LiveHandover): Overrides {
  const [before, now] = [handover.record.annotations[ATTRIBUTES], handover.annotation(ATTRIBUTES)];
  if (before === undefined || now !== withProtection(now)) return {};
  return { [ATTRIBUTES]: now === withProtection(before) ? before : othersIn(now).join(',') || null };
}
