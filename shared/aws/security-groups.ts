import * as ec2 from '@aws-sdk/client-ec2';
import { Failure, hasCode } from '../core/failure.ts';
import { retry, UNTIL_VISIBLE } from '../core/retry.ts';
import type { Rule, SecurityGroup } from '../model/aws.ts';
import { EVERYONE, isIpv6, parseCidr } from '../model/cidr.ts';
import type { Tags } from '../model/tags.ts';
import { allPages, type Aws, bisectOnError, call, inVpc, unlessGone } from './call.ts';
import { fromPairs, toPairs } from './pairs.ts';

const allTrafficTo = (source: string): Rule => ({ protocol: '-1', from: -1, to: -1, source });

function toRules(permission: ec2.IpPermission): Rule[] {
  const { IpProtocol = '-1', FromPort = -1, ToPort = -1 } = permission;
  const rule = (source = '', description?: string): Rule => ({
    protocol: IpProtocol === '58' ? 'icmpv6' : IpProtocol,
    from: FromPort,
    to: ToPort,
    source: parseCidr(source) ?? source,
    description,
  });
  return [
    ...(permission.IpRanges ?? []).map((each) => rule(each.CidrIp, each.Description)),
    ...(permission.Ipv6Ranges ?? []).map((each) => rule(each.CidrIpv6, each.Description)),
    ...(permission.PrefixListIds ?? []).map((each) => rule(each.PrefixListId, each.Description)),
    ...(permission.UserIdGroupPairs ?? []).map((each) => rule(each.GroupId, each.Description)),
  ];
}

export function toPermission(rule: Rule): ec2.IpPermission {
  const { protocol, from, to, source, description: Description } = rule;
  const ports = { IpProtocol: protocol, ...(protocol !== '-1' && { FromPort: from, ToPort: to }) };
  if (source.startsWith('sg-')) return { ...ports, UserIdGroupPairs: [{ GroupId: source, Description }] };
  if (source.startsWith('pl-')) return { ...ports, PrefixListIds: [{ PrefixListId: source, Description }] };
  return isIpv6(source)
    ? { ...ports, Ipv6Ranges: [{ CidrIpv6: source, Description }] }
    : { ...ports, IpRanges: [{ CidrIp: source, Description }] };
}

/** The whole VPC's, so that no text of a user's ever stands in a filter. */
export async function listSecurityGroups(aws: Aws): Promise<SecurityGroup[]> {
  const pages = await allPages(aws, aws.ec2, ec2.DescribeSecurityGroupsCommand, inVpc(aws));
  const groups = pages.flatMap((page) => page.SecurityGroups ?? []);
  return groups.map((group) => ({
    id: group.GroupId ?? '',
    name: group.GroupName ?? '',
    description: group.Description ?? '',
    tags: fromPairs(group.Tags),
    ingress: (group.IpPermissions ?? []).flatMap(toRules),
    egress: (group.IpPermissionsEgress ?? []).flatMap(toRules),
  }));
}

/**
 * Creates a security group, or returns the one of its name: a racing creator's, or berth's own after a lost
 * reply. The listing may not show that one yet, so it creates and lists in turn until either answers.
 * The caller must check the tags.
 */
export function createSecurityGroup(
  aws: Aws,
  name: string,
  description: string,
  tags: Tags,
): Promise<SecurityGroup> {
  const create = new ec2.CreateSecurityGroupCommand({
    VpcId: aws.vpcId,
    GroupName: name,
    Description: description,
    TagSpecifications: [{ ResourceType: 'security-group', Tags: toPairs(tags) }],
  });
  return retry(aws, { 'not-visible': UNTIL_VISIBLE['not-visible'] }, async () => {
    try {
      const { GroupId = '' } = await call(aws, aws.ec2, create);
      return { id: GroupId, name, description, tags, ingress: [], egress: [allTrafficTo('0.0.0.0/0')] };
    } catch (error) {
      if (!hasCode(error, 'InvalidGroup.Duplicate')) throw error;
      const all = await listSecurityGroups(aws);
      const found = all.find((each) => each.name.toLowerCase() === name.toLowerCase());
      if (!found) throw error;
      return found;
    }
  });
}

const ALREADY_GRANTED = { codes: ['InvalidPermission.Duplicate'] };

export async function grant(aws: Aws, GroupId: string, rules: Rule[]): Promise<void> {
  await bisectOnError(rules.map(toPermission), ALREADY_GRANTED, (IpPermissions) => {
    const command = new ec2.AuthorizeSecurityGroupIngressCommand({ GroupId, IpPermissions });
    return call(aws, aws.ec2, command, UNTIL_VISIBLE);
  });
}

export async function revoke(aws: Aws, GroupId: string, rules: Rule[]): Promise<void> {
  const code = 'InvalidPermission.NotFound';
  const send = async (IpPermissions: ec2.IpPermission[]): Promise<void> => {
    const command = new ec2.RevokeSecurityGroupIngressCommand({ GroupId, IpPermissions });
    const { UnknownIpPermissions = [] } = await call(aws, aws.ec2, command);
    // A default VPC reports in a successful reply what others report as an error.
    if (UnknownIpPermissions.length > 0) throw new Failure('conflict', 'a rule is gone', { code });
  };
  await unlessGone(bisectOnError(rules.map(toPermission), { codes: [code] }, send));
}

export async function grantEgress(aws: Aws, GroupId: string): Promise<void> {
  const everywhere = EVERYONE.map(allTrafficTo).map(toPermission);
  await bisectOnError(everywhere, ALREADY_GRANTED, (IpPermissions) => {
    const command = new ec2.AuthorizeSecurityGroupEgressCommand({ GroupId, IpPermissions });
    return call(aws, aws.ec2, command, UNTIL_VISIBLE);
  });
}

export async function deleteSecurityGroup(aws: Aws, GroupId: string): Promise<void> {
  await unlessGone(call(aws, aws.ec2, new ec2.DeleteSecurityGroupCommand({ GroupId })));
}
