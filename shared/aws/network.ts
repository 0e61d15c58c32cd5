import {
  DescribeInstancesCommand,
  DescribeNetworkInterfacesCommand,
  DescribeRouteTablesCommand,
  DescribeSubnetsCommand,
  type GroupIdentifier,
  type NetworkInterface as SdkInterface,
} from '@aws-sdk/client-ec2';
import { compact } from 'es-toolkit';
import type { Instance, Subnet } from '../model/aws.ts';
import { isIpv6 } from '../model/cidr.ts';
import { hasRole } from '../service/subnets.ts';
import { allPages, type Aws, inVpc } from './call.ts';
import { fromPairs } from './pairs.ts';

/** What berth reads of the VPC and never changes. */

export const MAX_FILTER_VALUES = 199;

async function withRoutes(aws: Aws, subnets: Subnet[]): Promise<Subnet[]> {
  const pages = await allPages(
    aws,
    aws.ec2,
    (NextToken) => new DescribeRouteTablesCommand({ Filters: inVpc(aws), MaxResults: 100, NextToken }),
  );
  const tables = pages.flatMap((page) => page.RouteTables ?? []);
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
  const pages = await allPages(
    aws,
    aws.ec2,
    (NextToken) => new DescribeSubnetsCommand({ Filters: inVpc(aws), MaxResults: 1000, NextToken }),
  );
  const found = pages.flatMap((page) => page.Subnets ?? []);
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

function addressesOf({
  PrivateIpAddresses = [],
  Ipv6Addresses = [],
}: Pick<SdkInterface, 'PrivateIpAddresses' | 'Ipv6Addresses'>): string[] {
  return compact([
    ...PrivateIpAddresses.map((each) => each.PrivateIpAddress),
    ...Ipv6Addresses.map((each) => each.Ipv6Address),
  ]);
}

/** By filter, because asking by id fails for all if one is unknown. */
export async function describeInstances(aws: Aws, ids: readonly string[]): Promise<Map<string, Instance>> {
  const Filters = inVpc(aws, 'instance-id', ids);
  const pages = await allPages(
    aws,
    aws.ec2,
    (NextToken) => new DescribeInstancesCommand({ Filters, MaxResults: 1000, NextToken }),
  );
  const reservations = pages.flatMap((page) => page.Reservations ?? []);
  const instances = reservations
    .flatMap(({ Instances = [] }) => Instances)
    .map(({ InstanceId = '', State, Placement, NetworkInterfaces = [], Tags }): Instance => ({
      id: InstanceId,
      state: State?.Name ?? 'pending',
      zone: Placement?.AvailabilityZone ?? '',
      tags: fromPairs(Tags),
      interfaces: NetworkInterfaces.toSorted(
        (a, b) => (a.Attachment?.DeviceIndex ?? 0) - (b.Attachment?.DeviceIndex ?? 0),
      ).map(({ Groups, Ipv4Prefixes = [], Ipv6Prefixes = [], ...rest }) => ({
        groups: groupIds(Groups),
        addresses: addressesOf(rest),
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
    const pages = await allPages(
      aws,
      aws.ec2,
      (NextToken) => new DescribeNetworkInterfacesCommand({ Filters, MaxResults: 1000, NextToken }),
    );
    const interfaces = pages.flatMap((page) => page.NetworkInterfaces ?? []);
    for (const each of interfaces) {
      for (const address of addressesOf(each)) found.set(address, groupIds(each.Groups));
    }
  }
  return found;
}
