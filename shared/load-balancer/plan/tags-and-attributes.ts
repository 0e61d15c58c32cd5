import { omit } from 'es-toolkit';
import { type Attributes, DELETION_PROTECTION } from '../../model/aws.ts';
import type { DesiredSettings } from '../../model/desired.ts';
import { isRecorded } from '../../model/owner-tags.ts';
import type { Ref, Step } from '../../model/steps.ts';
import { differing, planTags } from '../../model/tag-steps.ts';
import { TAG, type Tags } from '../../model/tags.ts';

/** Plans the attributes of one resource, and the tags that record them. */

function planAttributes(on: Ref, have: Attributes, want: Attributes): Step[] {
  // Safety rule 4: deletion protection is never switched off.
  const allowed = want[DELETION_PROTECTION] === 'true' ? want : omit(want, [DELETION_PROTECTION]);
  const change = differing(have, allowed);
  return change ? [{ kind: 'set-attributes', on, ...change }] : [];
}

/**
 * Resets what berth set and the owner no longer asks for, then rewrites the record in the tags, then
 * sets the rest. In this order a crash never leaves an attribute that the record does not know.
 * A resource that is `undefined` is about to be created, with its tags and AWS's defaults.
 */
export function planSettings(
  on: Ref,
  have: { tags: Tags; attributes?: Attributes } | undefined,
  want: DesiredSettings,
): Step[] {
  if (!have) return planAttributes(on, {}, want.attributes);
  const tagging = planTags(on, have.tags, want.tags);
  if (!have.attributes) return tagging;
  const dropped = Object.entries(want.defaults).filter(
    ([key]) => !Object.hasOwn(want.attributes, key) && isRecorded(have.tags[TAG.attributes], key),
  );
  // A lagging read may show the default too soon. berth resets the attribute anyway, because it never looks again.
  const doubted = dropped
    .filter(([key, value]) => have.attributes?.[key] === value && !isRecorded(want.tags[TAG.attributes], key))
    .map(([key]) => key);
  return [
    ...planAttributes(on, omit(have.attributes, doubted), Object.fromEntries(dropped)),
    ...tagging,
    ...planAttributes(on, have.attributes, want.attributes),
  ];
}
