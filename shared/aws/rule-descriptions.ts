import * as ec2 from '@aws-sdk/client-ec2';
import type { Rule } from '../model/aws.ts';
import { type Aws, call } from './call.ts';
import { toPermission } from './security-groups.ts';

/** Gives rules that exist the descriptions that these have. A description says whose a rule is, so it changes hands without a gap. */
export async function setRuleDescriptions(aws: Aws, GroupId: string, rules: Rule[]): Promise<void> {
  const input = { GroupId, IpPermissions: rules.map(toPermission) };
  await call(aws, aws.ec2, new ec2.UpdateSecurityGroupRuleDescriptionsIngressCommand(input));
}
