import type * as EC2 from '@aws-sdk/client-ec2';
import type { Account } from './account.ts';
import { canonicalCidr, isIpv6 } from './addresses.ts';
import { byIds, filtered } from './ec2-filters.ts';
import { isLive } from './ec2-network.ts';
import { NotModelled, refuse } from './errors.ts';
import { ec2Page } from './paging.ts';
import type { Rule, Tagged } from './records.ts';
import type { Table } from './table.ts';
import { toList, withEc2Tags, without } from './tags.ts';

type Direction = 'ingress' | 'egress';
type RuleRequest = { GroupId?: string; IpPermissions?: EC2.IpPermission[] };

const TEXT = /^[A-Za-z0-9 ._\-:/()#,@[\]+=&;{}!$*]{0,255}$/;
const PROTOCOLS: Record<string, string> = { '6': 'tcp', '17': 'udp', '1': 'icmp', '58': 'icmpv6' };

const groupOf = (aws: Account, id: string | undefined) =>
  aws.securityGroups.usable(id) ??
  refuse('InvalidGroup.NotFound', `The security group '${id}' does not exist`);

const keyOf = ({ protocol, from, to, peer }: Rule) => `peer: ${peer}, ${protocol}, from: ${from}, to: ${to}`;

const cidr = (text = '', ipv6: boolean) =>
  canonicalCidr(text, ipv6) ?? refuse('InvalidParameterValue', `CIDR block ${text} is malformed`);

function parseRules({ IpPermissions = [] }: RuleRequest): Rule[] {
  const rules = IpPermissions.flatMap((permission) => {
    const given =
      permission.IpProtocol?.toLowerCase() ?? refuse('MissingParameter', 'IpProtocol is required');
    const protocol = PROTOCOLS[given] ?? given;
    if (!/^(tcp|udp|icmp|icmpv6|-1|\d+)$/.test(protocol)) {
      refuse('InvalidParameterValue', `Invalid value '${given}' for IP protocol. Unknown protocol.`);
    }
    const { FromPort: from = NaN, ToPort: to = NaN } = permission;
    if (/^(tcp|udp)$/.test(protocol) && !(from >= 0 && from <= to && to <= 65535)) {
      refuse('InvalidParameterValue', `Invalid TCP/UDP port range (${from}-${to})`);
    }
    const ports = /^-?\d/.test(protocol)
      ? {}
      : { from: permission.FromPort ?? -1, to: permission.ToPort ?? -1 };
    const rule = (peer = '', description?: string) => ({ protocol, ...ports, peer, description });
    return [
      ...(permission.IpRanges ?? []).map((each) => rule(cidr(each.CidrIp, false), each.Description)),
      ...(permission.Ipv6Ranges ?? []).map((each) => rule(cidr(each.CidrIpv6, true), each.Description)),
      ...(permission.PrefixListIds ?? []).map((each) => rule(each.PrefixListId, each.Description)),
      ...(permission.UserIdGroupPairs ?? []).map((each) => rule(each.GroupId, each.Description)),
    ];
  });
  if (rules.length === 0) refuse('MissingParameter', 'The request must contain the parameter ipPermissions');
  return rules;
}

/** EC2 lists one permission for each protocol and port range, with all its peers. */
function describeRules(aws: Account, rules: Rule[]) {
  const permissions = new Map<string, EC2.IpPermission>();
  for (const { protocol, from, to, peer, description } of rules) {
    const key = `${protocol} ${from} ${to}`;
    const permission = permissions.get(key) ?? {
      IpProtocol: protocol,
      ...(from !== undefined && { FromPort: from, ToPort: to }),
      IpRanges: [],
      Ipv6Ranges: [],
      PrefixListIds: [],
      UserIdGroupPairs: [],
    };
    permissions.set(key, permission);
    const note = description ? { Description: description } : {};
    if (peer.startsWith('sg-')) {
      permission.UserIdGroupPairs!.push({ GroupId: peer, UserId: aws.accountId, ...note });
    } else if (peer.startsWith('pl-')) permission.PrefixListIds!.push({ PrefixListId: peer, ...note });
    else if (isIpv6(peer)) permission.Ipv6Ranges!.push({ CidrIpv6: peer, ...note });
    else permission.IpRanges!.push({ CidrIp: peer, ...note });
  }
  return [...permissions.values()];
}

/** The quota is per IP family. A group counts in both, and a prefix list counts as its maximum size. */
function weight(aws: Account, { peer }: Rule, ipv6: boolean) {
  if (peer.startsWith('sg-')) return 1;
  const list = aws.prefixLists.get(peer);
  return isIpv6(list?.cidrs[0] ?? peer) === ipv6 ? (list?.maxEntries ?? 1) : 0;
}

const authorize = (direction: Direction) => (aws: Account, input: RuleRequest) => {
  const group = groupOf(aws, input.GroupId);
  const added = parseRules(input);
  if (new Set(added.map(keyOf)).size < added.length) {
    refuse('InvalidParameterValue', 'The same permission must not appear multiple times');
  }
  const existing = new Set(group[direction].map(keyOf));
  for (const rule of added) {
    const { peer, description = '' } = rule;
    if (!TEXT.test(description)) refuse('InvalidParameterValue', 'Invalid rule description');
    if (peer.startsWith('pl-') && !aws.prefixLists.has(peer)) {
      refuse('InvalidPrefixListID.NotFound', `The prefix list ID '${peer}' does not exist`);
    }
    const vpcId = peer.startsWith('pl-') || peer.includes('/') ? group.vpcId : groupOf(aws, peer).vpcId;
    if (
      vpcId !== group.vpcId &&
      !aws.peerings.some((pair) => pair.includes(vpcId) && pair.includes(group.vpcId))
    ) {
      refuse('InvalidGroup.NotFound', 'You have specified two resources that belong to different networks.');
    }
    if (existing.has(keyOf(rule))) {
      refuse('InvalidPermission.Duplicate', `the specified rule "${keyOf(rule)}, ALLOW" already exists`);
    }
  }
  const rules = [...group[direction], ...added];
  for (const ipv6 of [false, true]) {
    if (rules.reduce((sum, rule) => sum + weight(aws, rule, ipv6), 0) > aws.quotas.rulesPerGroup) {
      refuse(
        'RulesPerSecurityGroupLimitExceeded',
        'The maximum number of rules per security group has been reached.',
      );
    }
  }
  aws.securityGroups.update(group.id, { [direction]: rules });
  return { Return: true };
};

const revoke = (direction: Direction) => (aws: Account, input: RuleRequest) => {
  const group = groupOf(aws, input.GroupId);
  const asked = parseRules(input);
  const existing = new Set(group[direction].map(keyOf));
  const unknown = asked.filter((rule) => !existing.has(keyOf(rule)));
  if (unknown.length > 0 && !aws.vpcs.get(group.vpcId)?.isDefault) {
    refuse('InvalidPermission.NotFound', 'The specified rule does not exist in this security group.');
  }
  const removed = new Set(asked.map(keyOf));
  aws.securityGroups.update(group.id, {
    [direction]: group[direction].filter((rule) => !removed.has(keyOf(rule))),
  });
  return { Return: true, UnknownIpPermissions: unknown.length > 0 ? describeRules(aws, unknown) : undefined };
};

function retag(aws: Account, ids: string[] = [], change: (row: Tagged) => Tagged['tags']) {
  const changes = ids.map((id) => {
    if (id.startsWith('sg-')) {
      return { table: aws.securityGroups as Table<Tagged>, id, tags: change(groupOf(aws, id)) };
    }
    const tables: Table<Tagged>[] = [aws.subnets, aws.instances, aws.interfaces, aws.vpcs, aws.routeTables];
    const table =
      tables.find((each) => each.usable(id)) ?? refuse('InvalidID', `The ID '${id}' is not valid`);
    return { table, id, tags: change(table.get(id)!) };
  });
  for (const { table, id, tags } of changes) table.update(id, { tags });
  return {};
}

export const groupOperations = {
  DescribeSecurityGroups(aws: Account, input: EC2.DescribeSecurityGroupsRequest) {
    if (input.GroupNames) {
      throw new NotModelled('GroupNames works only in a default VPC: use the group-name filter');
    }
    const groups = byIds(aws.securityGroups.seen(), input.GroupIds, input, 'InvalidGroup.NotFound');
    const matching = filtered(groups, input.Filters, {
      'vpc-id': (group) => group.vpcId,
      'group-id': (group) => group.id,
      'group-name': (group) => group.name,
      description: (group) => group.description,
      'ip-permission.group-id': (group) => group.ingress.map(({ peer }) => peer),
      'egress.ip-permission.group-id': (group) => group.egress.map(({ peer }) => peer),
    });
    const { rows, next } = ec2Page(aws, matching, input);
    const SecurityGroups = rows.map((group) => ({
      GroupId: group.id,
      GroupName: group.name,
      Description: group.description,
      VpcId: group.vpcId,
      OwnerId: aws.accountId,
      IpPermissions: describeRules(aws, group.ingress),
      IpPermissionsEgress: describeRules(aws, group.egress),
      Tags: Object.keys(group.tags).length > 0 ? toList(group.tags) : undefined,
    }));
    return { SecurityGroups, NextToken: next };
  },

  CreateSecurityGroup(aws: Account, input: EC2.CreateSecurityGroupRequest) {
    const { GroupName: name = '', Description: description = '', VpcId } = input;
    const vpc =
      aws.vpcs.get(VpcId) ?? refuse('InvalidVpcID.NotFound', `The vpc ID '${VpcId}' does not exist`);
    if (!name || !TEXT.test(name) || name.startsWith('sg-')) {
      refuse('InvalidParameterValue', 'Invalid security group name');
    }
    if (!description || !TEXT.test(description)) {
      refuse('InvalidParameterValue', 'Invalid security group description');
    }
    const [specification] = input.TagSpecifications ?? [];
    if (specification && specification.ResourceType !== 'security-group') {
      refuse(
        'InvalidParameterValue',
        `'${specification.ResourceType}' is not a valid taggable resource type`,
      );
    }
    const tags = withEc2Tags({}, specification?.Tags);
    if (
      aws.securityGroups.find(
        (each) => each.vpcId === vpc.id && each.name.toLowerCase() === name.toLowerCase(),
      )
    ) {
      refuse('InvalidGroup.Duplicate', `The security group '${name}' already exists for VPC '${vpc.id}'`);
    }
    if (aws.securityGroups.size >= aws.quotas.securityGroups) {
      refuse('SecurityGroupLimitExceeded', 'The maximum number of security groups has been reached.');
    }
    const egress = ['0.0.0.0/0', ...(vpc.ipv6Cidr ? ['::/0'] : [])].map((peer) => ({ protocol: '-1', peer }));
    const id = aws.newId('sg');
    aws.securityGroups.put({ id, name, description, vpcId: vpc.id, tags, ingress: [], egress });
    return { GroupId: id, SecurityGroupArn: aws.arn('ec2', `security-group/${id}`), Tags: toList(tags) };
  },

  DeleteSecurityGroup(aws: Account, input: EC2.DeleteSecurityGroupRequest) {
    const { id } = groupOf(aws, input.GroupId);
    const cites = ({ peer }: Rule) => peer === id;
    if (
      aws.interfaces.find((eni) => eni.groupIds.includes(id) && isLive(aws, eni)) ??
      aws.securityGroups.find(
        (other) => other.id !== id && (other.ingress.some(cites) || other.egress.some(cites)),
      )
    ) {
      refuse('DependencyViolation', `resource ${id} has a dependent object`);
    }
    aws.securityGroups.delete(id);
    return { Return: true, GroupId: id };
  },

  UpdateSecurityGroupRuleDescriptionsIngress(aws: Account, input: RuleRequest) {
    const group = groupOf(aws, input.GroupId);
    const asked = new Map(parseRules(input).map((rule) => [keyOf(rule), rule]));
    if ([...asked.keys()].some((key) => !group.ingress.some((rule) => keyOf(rule) === key))) {
      refuse('InvalidPermission.NotFound', 'The specified rule does not exist in this security group.');
    }
    if ([...asked.values()].some(({ description = '' }) => !TEXT.test(description))) {
      refuse('InvalidParameterValue', 'Invalid rule description');
    }
    aws.securityGroups.update(group.id, {
      ingress: group.ingress.map((rule) => asked.get(keyOf(rule)) ?? rule),
    });
    return { Return: true };
  },

  AuthorizeSecurityGroupIngress: authorize('ingress'),
  AuthorizeSecurityGroupEgress: authorize('egress'),
  RevokeSecurityGroupIngress: revoke('ingress'),
  RevokeSecurityGroupEgress: revoke('egress'),

  CreateTags(aws: Account, input: EC2.CreateTagsRequest) {
    if (!input.Tags?.length) refuse('MissingParameter', 'The request must contain the parameter tagSet');
    return retag(aws, input.Resources, ({ tags }) => withEc2Tags(tags, input.Tags));
  },

  /** With no tags it deletes them all, and with a value it deletes the tag only if the value matches. */
  DeleteTags(aws: Account, { Resources, Tags }: EC2.DeleteTagsRequest) {
    return retag(aws, Resources, ({ tags }) => {
      if (!Tags?.length) return {};
      const matching = Tags.filter(({ Key, Value }) => Value === undefined || tags[Key!] === Value);
      return without(
        tags,
        matching.map(({ Key }) => Key!),
      );
    });
  },
};
