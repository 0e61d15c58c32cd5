// What a scan reads once for a whole region, and shares among its VPCs.
import { DescribeRegionsCommand, DescribeVpcsCommand } from '@aws-sdk/client-ec2';
import { chunk } from 'es-toolkit';
import pMap from 'p-map';
import type { LoadBalancer, TargetGroup } from '../model/aws.ts';
import type { Tags } from '../model/tags.ts';
import { allPages, type Aws, call } from './call.ts';
import { type ClassicBalancer, listClassic } from './classic.ts';
import { listLoadBalancers } from './load-balancers.ts';
import { readTags, TAGS_BATCH } from './tags.ts';
import { listTargetGroups } from './target-groups.ts';

export type RegionAccess = Omit<Aws, 'vpcId'>;

export interface ElbListing {
  loadBalancers: LoadBalancer[];
  targetGroups: TargetGroup[];
  classic: ClassicBalancer[];
  /** By ARN. */
  tags: Map<string, Tags>;
}

/** Enough to keep up with the pace even if each call takes most of a second. */
export const CALLS_AT_ONCE = 4;

export async function listElb(access: RegionAccess): Promise<ElbListing> {
  const aws = { ...access, vpcId: '' };
  const [loadBalancers, targetGroups, classic] = await Promise.all([
    listLoadBalancers(aws),
    listTargetGroups(aws),
    listClassic(aws, () => true),
  ]);
  const arns = [...loadBalancers, ...targetGroups].map(({ arn }) => arn);
  const tags = await pMap(chunk(arns, TAGS_BATCH), (batch) => readTags(aws, batch), {
    concurrency: CALLS_AT_ONCE,
  });
  return { loadBalancers, targetGroups, classic, tags: new Map(tags.flatMap((each) => [...each])) };
}

/** The account that owns each VPC, by the VPC's id. A shared VPC belongs to another account. */
export async function listVpcOwners(aws: RegionAccess): Promise<Map<string, string>> {
  const pages = await allPages(aws, aws.ec2, DescribeVpcsCommand, { MaxResults: 1000 });
  const vpcs = pages.flatMap((page) => page.Vpcs ?? []);
  return new Map(vpcs.map(({ VpcId = '', OwnerId = '' }) => [VpcId, OwnerId]));
}

/** The regions that the account has enabled. */
export async function listRegions(aws: RegionAccess): Promise<string[]> {
  const { Regions = [] } = await call(aws, aws.ec2, new DescribeRegionsCommand({}));
  return Regions.flatMap(({ RegionName }) => RegionName ?? []);
}
