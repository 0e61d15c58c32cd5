import { CreateTagsCommand } from '@aws-sdk/client-ec2';
import * as classic from '@aws-sdk/client-elastic-load-balancing';
import { AddTagsCommand } from '@aws-sdk/client-elastic-load-balancing-v2';
import type { World } from '../harness/world.ts';

const Key = 'berth/orphaned-at';

interface Marked {
  name: string;
  retag: (Tags: { Key: string; Value: string }[]) => Promise<unknown>;
}

/** The resources that a sweep has seen orphaned once. */
export async function marked({ aws, network }: World): Promise<Marked[]> {
  const found: Marked[] = [];
  const isMark = (tag: { Key?: string }) => tag.Key === Key;
  const arns = [
    ...(await aws.loadBalancers()).map((each) => each.LoadBalancerArn!),
    ...(await aws.targetGroups()).map((each) => each.TargetGroupArn!),
  ];
  for (const arn of arns) {
    const retag: Marked['retag'] = (Tags) => aws.elb.send(new AddTagsCommand({ ResourceArns: [arn], Tags }));
    if (Key in (await aws.tags(arn))) found.push({ name: arn.split('/').at(-2)!, retag });
  }
  for (const { LoadBalancerName: name = '' } of await aws.classicLoadBalancers()) {
    const LoadBalancerNames = [name];
    const retag: Marked['retag'] = (Tags) =>
      aws.classic.send(new classic.AddTagsCommand({ LoadBalancerNames, Tags }));
    const { TagDescriptions } = await aws.classic.send(
      new classic.DescribeTagsCommand({ LoadBalancerNames }),
    );
    if (TagDescriptions![0]!.Tags?.some(isMark)) found.push({ name, retag });
  }
  for (const group of await aws.securityGroups('vpc-id', [network.vpcId])) {
    const retag: Marked['retag'] = (Tags) =>
      aws.ec2.send(new CreateTagsCommand({ Resources: [group.GroupId!], Tags }));
    if (group.Tags?.some(isMark)) found.push({ name: group.GroupName!, retag });
  }
  return found;
}

/** Tags are berth's only state, so an older mark stands for the ten minutes' grace having passed. */
export async function passGracePeriod(world: World): Promise<void> {
  const Value = new Date(Date.now() - 11 * 60_000).toISOString();
  for (const { retag } of await marked(world)) await retag([{ Key, Value }]);
}
