import * as ec2 from '@aws-sdk/client-ec2';
import type { Rule } from '../model/aws.ts';
import { type Aws, call } from './call.ts';
import { toPermission } from './security-groups.ts';

/** Rewrites the descriptions of existing rules. A description names a rule's owner, so a rule changes hands without a gap. */
export async function setRuleDescriptions(aws: Aws, GroupId: string, rules: Rule[]): Promise<void> {
  const input = { GroupId, IpPermissions: rules.map(toPermission) };
  await call(aws, aws.ec2, new ec2.UpdateSecurityGroupRuleDescriptionsIngressCommand(input));
}
