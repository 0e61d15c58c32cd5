// Plans the tags of one resource.
import { without } from 'es-toolkit';
import { DELETION_PROTECTION } from './aws.ts';
import { isRecorded } from './owner-tags.ts';
import type { Change, Ref, Step } from './steps.ts';
import { TAG, type Tags } from './tags.ts';

// `berth/cluster-arn` stays, because a run that reaches the cluster by kubeconfig may not know the ARN.
// The subnet steps remove `berth/left-subnet` themselves.
const REMOVABLE: string[] = without(Object.values(TAG), TAG.clusterArn, TAG.leftSubnet, TAG.adoptedFrom);

export function differing(have: Tags, want: Tags): Change<Tags> | undefined {
  const to = Object.fromEntries(Object.entries(want).filter(([key, value]) => have[key] !== value));
  const from = Object.fromEntries(Object.entries(have).filter(([key]) => Object.hasOwn(to, key)));
  return Object.keys(to).length > 0 ? { from, to } : undefined;
}

export function planTag(on: Ref, have: Tags, want: Tags): Step[] {
  const change = differing(have, want);
  return change ? [{ kind: 'tag', on, ...change }] : [];
}

export function protectionStep(on: Ref, isOn: boolean): Step {
  return {
    kind: 'set-attributes',
    on,
    from: { [DELETION_PROTECTION]: String(!isOn) },
    to: { [DELETION_PROTECTION]: String(isOn) },
  };
}

export function planUntag(on: Ref, have: Tags, keys: string[]): Step[] {
  const present = keys.filter((key) => Object.hasOwn(have, key));
  return present.length > 0 ? [{ kind: 'untag', on, keys: present }] : [];
}

/** Tags that others added stay. berth removes its old tags before it rewrites the tag that records them. */
export function planTags(on: Ref, have: Tags, want: Tags): Step[] {
  const stale = Object.keys(have).filter(
    (key) => !Object.hasOwn(want, key) && (REMOVABLE.includes(key) || isRecorded(have[TAG.userTags], key)),
  );
  return [...planUntag(on, have, stale), ...planTag(on, have, want)];
}
