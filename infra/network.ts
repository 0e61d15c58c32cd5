import { CfnSecurityGroup, CfnSecurityGroupIngress } from 'aws-cdk-lib/aws-ec2';
import type { Construct } from 'constructs';
import type { Configuration } from './configuration.ts';

/** Where in the VPC the functions run. */
export interface FunctionNetwork {
  subnetIds: string[];
  securityGroupId: string;
}

/** Uses ids alone, because looking a VPC up would need credentials at synthesis. */
export function placeInVpc(scope: Construct, configuration: Configuration): FunctionNetwork | undefined {
  const { name, settings, subnetIds, apiSecurityGroupId } = configuration;
  if (!subnetIds) return undefined;

  const group = new CfnSecurityGroup(scope, 'SecurityGroup', {
    vpcId: settings.vpcId,
    groupDescription: `The functions of ${name}`,
  });
  if (apiSecurityGroupId) {
    new CfnSecurityGroupIngress(scope, 'ApiIngress', {
      groupId: apiSecurityGroupId,
      sourceSecurityGroupId: group.attrGroupId,
      ipProtocol: 'tcp',
      fromPort: 443,
      toPort: 443,
      description: `The functions of ${name} to the Kubernetes API`,
    });
  }
  return { subnetIds, securityGroupId: group.attrGroupId };
}
