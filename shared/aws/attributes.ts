import {
  DescribeListenerAttributesCommand,
  DescribeLoadBalancerAttributesCommand,
  DescribeTargetGroupAttributesCommand,
  ModifyListenerAttributesCommand,
  ModifyLoadBalancerAttributesCommand,
  ModifyTargetGroupAttributesCommand,
} from '@aws-sdk/client-elastic-load-balancing-v2';
import { UNTIL_VISIBLE } from '../core/retry.ts';
import type { AttributeOwner, Attributes } from '../model/aws.ts';
import { type Aws, call } from './call.ts';
import { fromPairs, type Pair, toPairs } from './pairs.ts';

function describe(aws: Aws, owner: AttributeOwner, arn: string): Promise<{ Attributes?: Partial<Pair>[] }> {
  switch (owner) {
    case 'load-balancer':
      return call(aws, aws.elb, new DescribeLoadBalancerAttributesCommand({ LoadBalancerArn: arn }));
    case 'listener':
      return call(aws, aws.elb, new DescribeListenerAttributesCommand({ ListenerArn: arn }));
    case 'target-group':
      return call(aws, aws.elb, new DescribeTargetGroupAttributesCommand({ TargetGroupArn: arn }));
  }
}

export async function readAttributes(aws: Aws, owner: AttributeOwner, arn: string): Promise<Attributes> {
  return fromPairs((await describe(aws, owner, arn)).Attributes);
}

export function setAttributes(
  aws: Aws,
  owner: AttributeOwner,
  arn: string,
  values: Attributes,
): Promise<unknown> {
  const Attributes = toPairs(values);
  switch (owner) {
    case 'load-balancer':
      return call(
        aws,
        aws.elb,
        new ModifyLoadBalancerAttributesCommand({ LoadBalancerArn: arn, Attributes }),
        UNTIL_VISIBLE,
      );
    case 'listener':
      return call(
        aws,
        aws.elb,
        new ModifyListenerAttributesCommand({ ListenerArn: arn, Attributes }),
        UNTIL_VISIBLE,
      );
    case 'target-group':
      return call(
        aws,
        aws.elb,
        new ModifyTargetGroupAttributesCommand({ TargetGroupArn: arn, Attributes }),
        UNTIL_VISIBLE,
      );
  }
}
