import { invalid, refuse } from './errors.ts';
import type { Tags } from './records.ts';

type TagList = { Key?: string; Value?: string }[] | undefined;

export const toList = (tags: Tags) => Object.entries(tags).map(([Key, Value]) => ({ Key, Value }));

export const fromList = (list: TagList): Tags =>
  Object.fromEntries((list ?? []).map(({ Key, Value }) => [Key, Value ?? '']));

export const without = (tags: Tags, keys: string[]): Tags =>
  Object.fromEntries(Object.entries(tags).filter(([key]) => !keys.includes(key)));

const ELB_TEXT = /^[\p{L}\p{Z}\p{N}_.:/=+\-@]*$/u;

export function withElbTags(tags: Tags, list: TagList): Tags {
  if (list?.length === 0) invalid("Value at 'tags' must have length greater than or equal to 1");
  for (const { Key = '', Value = '' } of list ?? []) {
    if (!Key || Key.length > 128 || Value.length > 256) invalid(`Tag '${Key}' has an invalid length`);
    if (!ELB_TEXT.test(Key + Value)) invalid(`Tag '${Key}' must satisfy the pattern ${ELB_TEXT.source}`);
    if (/^aws:/i.test(Key)) invalid("Tag keys starting with 'aws:' are reserved for internal use");
  }
  const added = fromList(list);
  if (Object.keys(added).length < (list?.length ?? 0)) {
    refuse('DuplicateTagKeysException', 'A tag key was specified more than once');
  }
  const merged = { ...tags, ...added };
  if (Object.keys(merged).length > 50) refuse('TooManyTagsException', 'A resource can have at most 50 tags');
  return merged;
}

export function withEc2Tags(tags: Tags, list: TagList): Tags {
  for (const { Key = '', Value = '' } of list ?? []) {
    if (!Key || Key.length > 128 || Value.length > 256 || /^aws:/i.test(Key)) {
      refuse('InvalidParameterValue', `Tag '${Key}' is too long, empty or reserved`);
    }
  }
  const merged = { ...tags, ...fromList(list) };
  if (Object.keys(merged).length > 50) refuse('TagLimitExceeded', 'A resource can have at most 50 tags');
  return merged;
}
