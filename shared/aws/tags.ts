import * as ec2 from '@aws-sdk/client-ec2';
import * as elb from '@aws-sdk/client-elastic-load-balancing-v2';
import { UNTIL_VISIBLE } from '../core/retry.ts';
import { chunk } from 'es-toolkit';
import type { Ref } from '../model/steps.ts';
import type { Tags } from '../model/tags.ts';
import { type Aws, bisectOnError, call, writeElb } from './call.ts';
import { addClassicTags, removeClassicTags } from './classic.ts';
import { ALREADY_GONE } from './errors.ts';
import { overlapping } from './overlap.ts';
import { fromPairs, toPairs } from './pairs.ts';

export const TAGS_BATCH = 20;

/** The tags of ELB resources, by ARN. One that is gone, or not visible yet, is left out. */
export async function readTags(aws: Aws, arns: readonly string[]): Promise<Map<string, Tags>> {
  const tags = new Map<string, Tags>();
  const read = async (ResourceArns: string[]): Promise<void> => {
    const { TagDescriptions = [] } = await call(aws, aws.elb, new elb.DescribeTagsCommand({ ResourceArns }));
    for (const { ResourceArn = '', Tags } of TagDescriptions) tags.set(ResourceArn, fromPairs(Tags));
  };
  const readSome = (some: string[]): Promise<unknown> => bisectOnError(some, { codes: ALREADY_GONE }, read);
  await overlapping(aws, chunk(arns, TAGS_BATCH), readSome, 1);
  return tags;
}

/** A Classic load balancer goes by its name, and any other ELB resource by its ARN. */
export function isClassic({ kind, id }: { kind: string; id: string }): boolean {
  return kind === 'load-balancer' && !id.startsWith('arn:');
}

export function addTags(aws: Aws, { kind, id }: Required<Ref>, tags: Tags): Promise<unknown> {
  if (isClassic({ kind, id })) return addClassicTags(aws, id, tags);
  const Tags = toPairs(tags);
  return kind === 'security-group'
    ? call(aws, aws.ec2, new ec2.CreateTagsCommand({ Resources: [id], Tags }), UNTIL_VISIBLE)
    : writeElb(aws, new elb.AddTagsCommand({ ResourceArns: [id], Tags }));
}

export function removeTags(aws: Aws, { kind, id }: Required<Ref>, keys: string[]): Promise<unknown> {
  if (isClassic({ kind, id })) return removeClassicTags(aws, id, keys);
  const Tags = keys.map((Key) => ({ Key }));
  return kind === 'security-group'
    ? call(aws, aws.ec2, new ec2.DeleteTagsCommand({ Resources: [id], Tags }), UNTIL_VISIBLE)
    : writeElb(aws, new elb.RemoveTagsCommand({ ResourceArns: [id], TagKeys: keys }));
}
