// AWS resources that show a cluster to exist, even if its API server cannot be reached.
import { type AutoScalingClient, DescribeAutoScalingGroupsCommand } from '@aws-sdk/client-auto-scaling';
import * as ec2 from '@aws-sdk/client-ec2';
import type { CallContext } from '../core/retry.ts';
import type { Tags } from '../model/tags.ts';
import { allPages, type Aws, inVpc } from './call.ts';
import { WITH_AUTO_MODE } from './network.ts';
import { fromPairs } from './pairs.ts';

const EKS_INTERFACE = 'Amazon EKS ';

/** The VPC's instances that run, or could be started. */
export async function listMachines(aws: Aws): Promise<{ id: string; state: string; tags: Tags }[]> {
  const query = inVpc(aws, 'instance-state-name', ['pending', 'running', 'stopping', 'stopped']);
  const pages = await allPages(aws, aws.ec2, ec2.DescribeInstancesCommand, { ...query, ...WITH_AUTO_MODE });
  return pages
    .flatMap((page) => page.Reservations ?? [])
    .flatMap(({ Instances = [] }) => Instances)
    .map(({ InstanceId = '', State, Tags }) => ({
      id: InstanceId,
      state: State?.Name ?? '',
      tags: fromPairs(Tags),
    }));
}

/** The interfaces by which EKS control planes reach into the VPC. */
export async function listControlPlanes(aws: Aws): Promise<{ id: string; cluster: string }[]> {
  const query = { ...inVpc(aws), ...WITH_AUTO_MODE };
  query.Filters.push({ Name: 'description', Values: [`${EKS_INTERFACE}*`] });
  const pages = await allPages(aws, aws.ec2, ec2.DescribeNetworkInterfacesCommand, query);
  return pages
    .flatMap((page) => page.NetworkInterfaces ?? [])
    .map(({ NetworkInterfaceId: id = '', Description = '' }) => ({
      id,
      cluster: Description.slice(EKS_INTERFACE.length),
    }));
}

export interface ScalingGroup {
  name: string;
  tags: Tags;
  subnetIds: string[];
}

/** Lists the groups of the whole region. */
export async function listScalingGroups(
  ctx: CallContext,
  client: AutoScalingClient,
): Promise<ScalingGroup[]> {
  const pages = await allPages(ctx, client, DescribeAutoScalingGroupsCommand, { MaxRecords: 100 });
  return pages
    .flatMap((page) => page.AutoScalingGroups ?? [])
    .map(({ AutoScalingGroupName: name = '', Tags, VPCZoneIdentifier }) => ({
      name,
      tags: fromPairs(Tags),
      subnetIds: VPCZoneIdentifier?.match(/subnet-\w+/g) ?? [],
    }));
}

export async function listSubnetIds(aws: Aws): Promise<string[]> {
  const pages = await allPages(aws, aws.ec2, ec2.DescribeSubnetsCommand, inVpc(aws));
  return pages.flatMap((page) => page.Subnets ?? []).flatMap(({ SubnetId }) => SubnetId ?? []);
}
