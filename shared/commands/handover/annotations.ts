import { mapValues, pickBy } from 'es-toolkit';
import { DELETION_PROTECTION } from '../../model/aws.ts';
import { ANNOTATIONS } from '../../annotations/annotations.ts';
import type { LiveHandover, Overrides } from './handover.ts';

// A handover changes some annotations for a while, to keep the peer off. The record holds the user's own values.

export const TYPE = ANNOTATIONS.type.name;
export const TARGET_TYPE = ANNOTATIONS.targetType.name;
const ATTRIBUTES = ANNOTATIONS.attributes.name;

/**
 * No controller serves a Service that has these annotations and no class. Without the type, the cloud provider would
 * make a Classic load balancer. With a target type too, AWS Load Balancer Controller would make an NLB.
 */
export const UNCLAIMED: Overrides = { [TYPE]: 'external', [TARGET_TYPE]: null };

const isProtection = (pair: string): boolean => pair.split('=')[0]?.trim() === DELETION_PROTECTION;
const othersIn = (attributes: string | null): string[] =>
  (attributes ?? '').split(',').filter((pair) => pair.trim() && !isProtection(pair));

function withProtection(attributes: string | null): string {
  const on = `${DELETION_PROTECTION}=true`;
  return attributes?.split(',').includes(on) ? attributes : [...othersIn(attributes), on].join(',');
}

export function protectedAttributes(handover: LiveHandover): Overrides {
  return { [ATTRIBUTES]: withProtection(handover.annotation(ATTRIBUTES)) };
}

/** The record's annotations, with the user's present value of each annotation that the overrides would change. */
export function setAside(handover: LiveHandover, overrides: Overrides): Overrides {
  const changed = pickBy(overrides, (value, name) => handover.annotation(name) !== value) as Overrides;
  return { ...handover.record.annotations, ...mapValues(changed, (_, name) => handover.annotation(name)) };
}

export async function annotate(handover: LiveHandover, values: Overrides): Promise<void> {
  const changed = Object.entries(values).filter(([name, value]) => handover.annotation(name) !== value);
  if (changed.length === 0) return;
  await handover.patch({ metadata: { annotations: Object.fromEntries(changed) } });
  for (const [name, value] of changed) {
    handover.log.info(value === null ? `remove ${name}` : `set ${name}: ${value}`);
  }
}

/** Like `annotate`, but saves the user's values in the record first. */
export async function override(handover: LiveHandover, overrides: Overrides): Promise<void> {
  if (Object.entries(overrides).every(([name, value]) => handover.annotation(name) === value)) return;
  await handover.save({ annotations: setAside(handover, overrides) });
  await annotate(handover, overrides);
}

/** The saved values of these annotations. Leaves out any annotation that the user has set again since. */
export function usersValues(handover: LiveHandover, names: string[]): Overrides {
  const isAside = (_: unknown, name: string): boolean =>
    names.includes(name) && [null, UNCLAIMED[name]].includes(handover.annotation(name));
  return pickBy(handover.record.annotations, isAside) as Overrides;
}

/** The attributes as the user had them, with any edit that was made meanwhile. */
export function usersAttributes(handover: LiveHandover): Overrides {
  const [before, now] = [handover.record.annotations[ATTRIBUTES], handover.annotation(ATTRIBUTES)];
  if (before === undefined || now !== withProtection(now)) return {};
  return { [ATTRIBUTES]: now === withProtection(before) ? before : othersIn(now).join(',') || null };
}
