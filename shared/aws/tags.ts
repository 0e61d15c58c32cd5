import { CreateTagsCommand, DeleteTagsCommand } from '@aws-sdk/client-ec2';
import {
  AddTagsCommand,
  DescribeTagsCommand,
  RemoveTagsCommand,
} from '@aws-sdk/client-elastic-load-balancing-v2';
import { chunk } from 'es-toolkit';
import { UNTIL_VISIBLE } from '../core/retry.ts';
import type { Tags } from '../model/tags.ts';
import { type Aws, bisectOnError, call } from './call.ts';
import { ALREADY_GONE } from './errors.ts';
import { fromPairs, toPairs } from './pairs.ts';

const ARNS_PER_CALL = 20;

/** The tags of ELB resources, by ARN. One that is gone, or not visible yet, is left out. */
export async function readTags(aws: Aws, arns: readonly string[]): Promise<Map<string, Tags>> {
  const tags = new Map<string, Tags>();
  for (const batch of chunk(arns, ARNS_PER_CALL)) {
    await bisectOnError(batch, ALREADY_GONE, async (ResourceArns) => {
      const { TagDescriptions = [] } = await call(aws, aws.elb, new DescribeTagsCommand({ ResourceArns }));
      for (const { ResourceArn = '', Tags } of TagDescriptions) tags.set(ResourceArn, fromPairs(Tags));
    });
  }
  return tags;
}

/** `id` is a security group's id or an ELB resource's ARN. */
export function addTags(aws: Aws, id: string, tags: Tags): Promise<unknown> {
  return id.startsWith('sg-')
    ? call(aws, aws.ec2, new CreateTagsCommand({ Resources: [id], Tags: toPairs(tags) }), UNTIL_VISIBLE)
    : call(aws, aws.elb, new AddTagsCommand({ ResourceArns: [id], Tags: toPairs(tags) }), UNTIL_VISIBLE);
}

export function removeTags(aws: Aws, id: string, keys: string[]): Promise<unknown> {
  return id.startsWith('sg-')
    ? call(
        aws,
        aws.ec2,
        new DeleteTagsCommand({ Resources: [id], Tags: keys.map((Key) => ({ Key })) }),
        UNTIL_VISIBLE,
      )
    : call(aws, aws.elb, new RemoveTagsCommand({ ResourceArns: [id], TagKeys: keys }), UNTIL_VISIBLE);
}
