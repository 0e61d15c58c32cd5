import {
  DescribeListenerAttributesCommand,
  DescribeLoadBalancerAttributesCommand,
  DescribeTargetGroupAttributesCommand,
  ModifyListenerAttributesCommand,
  ModifyLoadBalancerAttributesCommand,
  ModifyTargetGroupAttributesCommand,
} from '@aws-sdk/client-elastic-load-balancing-v2';
import type { AttributeOwner } from '../model/attributes.ts';
import type { Attributes } from '../model/cloud.ts';
import { UNTIL_VISIBLE } from '../retry.ts';
import { call, type Aws } from './call.ts';
import { fromPairs, toPairs, type Pair } from './pairs.ts';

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
