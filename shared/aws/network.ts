import {
  DescribeInstancesCommand,
  DescribeNetworkInterfacesCommand,
  DescribeRouteTablesCommand,
  DescribeSubnetsCommand,
  type Filter,
  type GroupIdentifier,
} from '@aws-sdk/client-ec2';
import { isIpv6 } from '../model/cidr.ts';
import type { Instance, Subnet } from '../model/cloud.ts';
import { hasRole } from '../model/subnets.ts';
import { allPages, call, type Aws } from './call.ts';
import { fromPairs } from './pairs.ts';

/** What berth reads of the VPC and never changes. */

export const MAX_FILTER_VALUES = 199;

/** `*` and `?` are wildcards in a filter, and values come from Kubernetes objects. */
function inVpc({ vpcId }: Aws, name?: string, values: readonly string[] = []): Filter[] {
  const literal = values.map((value) => value.replaceAll(/[*?\\]/g, '\\$&'));
  return [{ Name: 'vpc-id', Values: [vpcId] }, ...(name ? [{ Name: name, Values: literal }] : [])];
}

async function withRoutes(aws: Aws, subnets: Subnet[]): Promise<Subnet[]> {
  const tables = await allPages(async (NextToken) => {
    const page = await call(
      aws,
      aws.ec2,
      new DescribeRouteTablesCommand({ Filters: inVpc(aws), MaxResults: 100, NextToken }),
    );
    return [page.RouteTables, page.NextToken];
  });
  const main = tables.find(({ Associations }) => Associations?.some(({ Main }) => Main));
  return subnets.map((subnet) => {
    const table =
      tables.find(({ Associations }) => Associations?.some(({ SubnetId }) => SubnetId === subnet.id)) ?? main;
    return {
      ...subnet,
      isPublic: table?.Routes?.some(({ GatewayId }) => GatewayId?.startsWith('igw-')) ?? false,
    };
  });
}

export async function listSubnets(aws: Aws): Promise<Subnet[]> {
  const found = await allPages(async (NextToken) => {
    const page = await call(
      aws,
      aws.ec2,
      new DescribeSubnetsCommand({ Filters: inVpc(aws), MaxResults: 1000, NextToken }),
    );
    return [page.Subnets, page.NextToken];
  });
  const subnets = found.map((subnet): Subnet => {
    const ipv6 = subnet.Ipv6CidrBlockAssociationSet?.filter(
      (each) => each.Ipv6CidrBlockState?.State === 'associated',
    );
    return {
      id: subnet.SubnetId ?? '',
      zone: subnet.AvailabilityZone ?? '',
      cidrs: [subnet.CidrBlock, ...(ipv6 ?? []).map((each) => each.Ipv6CidrBlock)].filter(
        (each) => each !== undefined,
      ),
      freeAddresses: subnet.AvailableIpAddressCount ?? 0,
      onOutpost: Boolean(subnet.OutpostArn),
      tags: fromPairs(subnet.Tags),
    };
  });
  const settled =
    subnets.some((each) => hasRole(each, 'internal')) &&
    subnets.some((each) => hasRole(each, 'internet-facing'));
  return settled ? subnets : withRoutes(aws, subnets);
}

const groupIds = (groups: GroupIdentifier[] = []): string[] => groups.flatMap(({ GroupId }) => GroupId ?? []);

/** By filter, because asking by id fails for all if one is unknown. */
export async function describeInstances(aws: Aws, ids: readonly string[]): Promise<Map<string, Instance>> {
  const Filters = inVpc(aws, 'instance-id', ids);
  const reservations = await allPages(async (NextToken) => {
    const page = await call(
      aws,
      aws.ec2,
      new DescribeInstancesCommand({ Filters, MaxResults: 1000, NextToken }),
    );
    return [page.Reservations, page.NextToken];
  });
  const instances = reservations
    .flatMap(({ Instances = [] }) => Instances)
    .map(({ InstanceId = '', State, Placement, NetworkInterfaces = [], Tags }): Instance => ({
      id: InstanceId,
      state: State?.Name ?? 'pending',
      zone: Placement?.AvailabilityZone ?? '',
      tags: fromPairs(Tags),
      interfaces: NetworkInterfaces.toSorted(
        (a, b) => (a.Attachment?.DeviceIndex ?? 0) - (b.Attachment?.DeviceIndex ?? 0),
      ).map(({ Groups, Ipv4Prefixes = [], Ipv6Prefixes = [] }) => ({
        groups: groupIds(Groups),
        prefixes: [
          ...Ipv4Prefixes.flatMap((each) => each.Ipv4Prefix ?? []),
          ...Ipv6Prefixes.flatMap((each) => each.Ipv6Prefix ?? []),
        ],
      })),
    }));
  return new Map(instances.map((instance) => [instance.id, instance]));
}

/** The security groups of the interface that holds each address. */
export async function describeAddresses(
  aws: Aws,
  addresses: readonly string[],
): Promise<Map<string, string[]>> {
  const found = new Map<string, string[]>();
  const families = {
    'addresses.private-ip-address': addresses.filter((each) => !isIpv6(each)),
    'ipv6-addresses.ipv6-address': addresses.filter(isIpv6),
  };
  for (const [filter, values] of Object.entries(families).filter(([, each]) => each.length > 0)) {
    const Filters = inVpc(aws, filter, values);
    const interfaces = await allPages(async (NextToken) => {
      const page = await call(
        aws,
        aws.ec2,
        new DescribeNetworkInterfacesCommand({ Filters, MaxResults: 1000, NextToken }),
      );
      return [page.NetworkInterfaces, page.NextToken];
    });
    for (const { Groups, PrivateIpAddresses = [], Ipv6Addresses = [] } of interfaces) {
      const held = [
        ...PrivateIpAddresses.map((each) => each.PrivateIpAddress),
        ...Ipv6Addresses.map((each) => each.Ipv6Address),
      ];
      for (const address of held) found.set(address ?? '', groupIds(Groups));
    }
  }
  return found;
}
