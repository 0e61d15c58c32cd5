import type * as ELB from '@aws-sdk/client-elastic-load-balancing-v2';
import type { Account } from './account.ts';
import { checkBatch, missing } from './elb-lookup.ts';
import { invalid } from './errors.ts';
import type { Tagged, Tags } from './records.ts';
import type { Table } from './table.ts';
import { toList, withElbTags, without } from './tags.ts';

function locate(aws: Account, arn: string): [Table<Tagged>, Parameters<typeof missing>[0]] {
  if (/:loadbalancer\/(net|app|gwy)\//.test(arn)) return [aws.loadBalancers, 'LoadBalancer'];
  if (arn.includes(':targetgroup/')) return [aws.targetGroups, 'TargetGroup'];
  if (arn.includes(':listener/')) return [aws.listeners, 'Listener'];
  return invalid(`'${arn}' is not a valid ARN`);
}

function checkArns(arns: string[] | undefined) {
  if (!arns?.length) invalid('An ARN must be specified');
  checkBatch(arns, 'resources');
  return arns;
}

function retag(aws: Account, arns: string[] | undefined, change: (tags: Tags) => Tags) {
  const changes = checkArns(arns).map((arn) => {
    const [table, kind] = locate(aws, arn);
    return { table, arn, tags: change((table.usable(arn) ?? missing(kind, arn)).tags) };
  });
  for (const { table, arn, tags } of changes) table.update(arn, { tags });
  return {};
}

export const tagOperations = {
  DescribeTags: (aws: Account, input: ELB.DescribeTagsInput) => ({
    TagDescriptions: checkArns(input.ResourceArns).map((arn) => {
      const [table, kind] = locate(aws, arn);
      return { ResourceArn: arn, Tags: toList((table.seen().get(arn) ?? missing(kind, arn)).tags) };
    }),
  }),

  AddTags: (aws: Account, input: ELB.AddTagsInput) =>
    retag(aws, input.ResourceArns, (tags) => withElbTags(tags, input.Tags ?? [])),

  RemoveTags(aws: Account, { ResourceArns, TagKeys }: ELB.RemoveTagsInput) {
    if (!TagKeys?.length) invalid('A tag key must be specified');
    return retag(aws, ResourceArns, (tags) => without(tags, TagKeys));
  },
};
