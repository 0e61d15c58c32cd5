// AWS resources that show a cluster to exist, even if its API server cannot be reached.
import { type AutoScalingClient, DescribeAutoScalingGroupsCommand } from '@aws-sdk/client-auto-scaling';
import type { CallContext } from '../core/retry.ts';
import type { Tags } from '../model/tags.ts';
import { allPages, type Aws, inVpc } from './call.ts';
import { describeInterfaces, describeSubnets, listInstances } from './network.ts';
import { fromPairs } from './pairs.ts';

const EKS_INTERFACE = 'Amazon EKS ';

/** The VPC's instances that run, or could be started. */
export function listMachines(aws: Aws): Promise<{ id: string; state: string; tags: Tags }[]> {
  return listInstances(aws, inVpc(aws, 'instance-state-name', ['pending', 'running', 'stopping', 'stopped']));
}

/** The interfaces by which EKS control planes reach into the VPC. */
export async function listControlPlanes(aws: Aws): Promise<{ id: string; cluster: string }[]> {
  const query = inVpc(aws);
  query.Filters.push({ Name: 'description', Values: [`${EKS_INTERFACE}*`] });
  return (await describeInterfaces(aws, query)).map(({ NetworkInterfaceId: id = '', Description = '' }) => ({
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
  return (await describeSubnets(aws)).map(({ id }) => id);
}
