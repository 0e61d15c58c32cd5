import * as elb from '@aws-sdk/client-elastic-load-balancing-v2';
import type { AttributeOwner, Attributes } from '../model/aws.ts';
import { type Aws, call, writeElb } from './call.ts';
import { fromPairs, type Pair, toPairs } from './pairs.ts';

function describe(aws: Aws, owner: AttributeOwner, arn: string): Promise<{ Attributes?: Partial<Pair>[] }> {
  switch (owner) {
    case 'load-balancer':
      return call(aws, aws.elb, new elb.DescribeLoadBalancerAttributesCommand({ LoadBalancerArn: arn }));
    case 'listener':
      return call(aws, aws.elb, new elb.DescribeListenerAttributesCommand({ ListenerArn: arn }));
    case 'target-group':
      return call(aws, aws.elb, new elb.DescribeTargetGroupAttributesCommand({ TargetGroupArn: arn }));
  }
}

export async function readAttributes(aws: Aws, owner: AttributeOwner, arn: string): Promise<Attributes> {
  return fromPairs((await describe(aws, owner, arn)).Attributes);
}

export function setAttributes(
  aws: Aws,
  owner: AttributeOwner,
  arn: string,
  to: Attributes,
): Promise<unknown> {
  const Attributes = toPairs(to);
  switch (owner) {
    case 'load-balancer':
      return writeElb(aws, new elb.ModifyLoadBalancerAttributesCommand({ LoadBalancerArn: arn, Attributes }));
    case 'listener':
      return writeElb(aws, new elb.ModifyListenerAttributesCommand({ ListenerArn: arn, Attributes }));
    case 'target-group':
      return writeElb(aws, new elb.ModifyTargetGroupAttributesCommand({ TargetGroupArn: arn, Attributes }));
  }
}
