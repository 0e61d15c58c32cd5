import { omit, without } from 'es-toolkit';
import { type Attributes, DELETION_PROTECTION } from '../../model/aws.ts';
import type { DesiredSettings } from '../../model/desired.ts';
import { isRecorded } from '../../model/owner-tags.ts';
import type { Change, Ref, Step } from '../../model/steps.ts';
import { TAG, type Tags } from '../../model/tags.ts';

/** Plans the tags and attributes of one resource. */

// The ARN stays: a run that reaches the cluster by kubeconfig may not know it. The subnet steps keep their own tag.
const REMOVABLE: string[] = without(Object.values(TAG), TAG.clusterArn, TAG.leftSubnet, TAG.adoptedFrom);

function differing(have: Tags, want: Tags): Change<Tags> | undefined {
  const to = Object.fromEntries(Object.entries(want).filter(([key, value]) => have[key] !== value));
  const from = Object.fromEntries(Object.entries(have).filter(([key]) => Object.hasOwn(to, key)));
  return Object.keys(to).length > 0 ? { from, to } : undefined;
}

export function planTag(on: Ref, have: Tags, want: Tags): Step[] {
  const change = differing(have, want);
  return change ? [{ kind: 'tag', on, ...change }] : [];
}

export function planUntag(on: Ref, have: Tags, keys: string[]): Step[] {
  const present = keys.filter((key) => Object.hasOwn(have, key));
  return present.length > 0 ? [{ kind: 'untag', on, keys: present }] : [];
}

/** Tags that others added stay. Old ones go before the record of them is rewritten. */
export function planTags(on: Ref, have: Tags, want: Tags): Step[] {
  const stale = Object.keys(have).filter(
    (key) => !Object.hasOwn(want, key) && (REMOVABLE.includes(key) || isRecorded(have[TAG.userTags], key)),
  );
  return [...planUntag(on, have, stale), ...planTag(on, have, want)];
}

function planAttributes(on: Ref, have: Attributes, want: Attributes): Step[] {
  // Safety rule 4: deletion protection is never switched off.
  const allowed = want[DELETION_PROTECTION] === 'true' ? want : omit(want, [DELETION_PROTECTION]);
  const change = differing(have, allowed);
  return change ? [{ kind: 'set-attributes', on, ...change }] : [];
}

/**
 * Resets what berth set and the Service no longer asks for, then rewrites the record in the tags, then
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
  // A read that lags may show the default too soon, and once the record has gone nothing looks again.
  const doubted = dropped
    .filter(([key, value]) => have.attributes?.[key] === value && !isRecorded(want.tags[TAG.attributes], key))
    .map(([key]) => key);
  return [
    ...planAttributes(on, omit(have.attributes, doubted), Object.fromEntries(dropped)),
    ...tagging,
    ...planAttributes(on, have.attributes, want.attributes),
  ];
}
