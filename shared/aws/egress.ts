import { DescribeSecurityGroupsCommand, type IpPermission } from '@aws-sdk/client-ec2';
import type { Rule } from '../model/cloud.ts';
import { allPages, call, type Aws } from './call.ts';

function toRules({ IpProtocol = '-1', FromPort = -1, ToPort = -1, ...peers }: IpPermission): Rule[] {
  return [
    ...(peers.IpRanges ?? []).map(({ CidrIp }) => CidrIp),
    ...(peers.Ipv6Ranges ?? []).map(({ CidrIpv6 }) => CidrIpv6),
    ...(peers.PrefixListIds ?? []).map(({ PrefixListId }) => PrefixListId),
    ...(peers.UserIdGroupPairs ?? []).map(({ GroupId }) => GroupId),
  ].map((source = '') => ({ protocol: IpProtocol, from: FromPort, to: ToPort, source }));
}

/** The outbound rules of the VPC's groups, by id. A rule's `source` is where it lets traffic go. */
export async function listEgress(aws: Aws): Promise<Map<string, Rule[]>> {
  const Filters = [{ Name: 'vpc-id', Values: [aws.vpcId] }];
  const groups = await allPages(async (NextToken) => {
    const command = new DescribeSecurityGroupsCommand({ Filters, MaxResults: 1000, NextToken });
    const page = await call(aws, aws.ec2, command);
    return [page.SecurityGroups, page.NextToken];
  });
  return new Map(
    groups.map(({ GroupId = '', IpPermissionsEgress = [] }) => [
      GroupId,
      IpPermissionsEgress.flatMap(toRules),
    ]),
  );
}
