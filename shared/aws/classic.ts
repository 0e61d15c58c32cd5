// Classic load balancers, which berth never makes. They have an API of their own, and go by name.
import * as classic from '@aws-sdk/client-elastic-load-balancing';
import type { Tags } from '../model/tags.ts';
import type { Balancer } from '../model/resources.ts';
import { allPages, type Aws, bisectOnError, call, unlessGone } from './call.ts';
import { ALREADY_GONE } from './errors.ts';
import { fromPairs, toPairs } from './pairs.ts';

export async function readClassicTags(aws: Aws, names: string[]): Promise<Map<string, Tags>> {
  const tags = new Map<string, Tags>();
  await bisectOnError(names, { codes: ALREADY_GONE, batchSize: 20 }, async (LoadBalancerNames) => {
    const reply = await call(aws, aws.classic, new classic.DescribeTagsCommand({ LoadBalancerNames }));
    for (const { LoadBalancerName = '', Tags } of reply.TagDescriptions ?? []) {
      tags.set(LoadBalancerName, fromPairs(Tags));
    }
  });
  return tags;
}

export type ClassicBalancer = Balancer & { vpcId: string };

/** Lists Classic load balancers with their tags, by default only in the VPC. */
export async function listClassic(
  aws: Aws,
  isWanted = (vpcId?: string) => vpcId === aws.vpcId,
): Promise<ClassicBalancer[]> {
  const pages = await allPages(aws, aws.classic, classic.DescribeLoadBalancersCommand, { PageSize: 400 });
  const all = pages.flatMap((page) => page.LoadBalancerDescriptions ?? []);
  const found = all.filter(({ VPCId }) => isWanted(VPCId));
  const names = found.flatMap(({ LoadBalancerName }) => LoadBalancerName ?? []);
  const tags = await readClassicTags(aws, names);
  return found.map(({ LoadBalancerName: name = '', ...each }) => ({
    kind: 'load-balancer',
    type: 'classic',
    id: name,
    name,
    vpcId: each.VPCId ?? '',
    tags: tags.get(name) ?? {},
    dnsName: (each.DNSName ?? '').toLowerCase(),
    createdAt: each.CreatedTime?.getTime() ?? 0,
    publicAddresses: each.Scheme === 'internal' ? 0 : (each.Subnets?.length ?? 0),
    elasticIps: [],
    securityGroups: each.SecurityGroups ?? [],
    instances: (each.Instances ?? []).flatMap(({ InstanceId }) => InstanceId ?? []),
  }));
}

export function addClassicTags(aws: Aws, name: string, tags: Tags): Promise<unknown> {
  const Tags = toPairs(tags);
  return call(aws, aws.classic, new classic.AddTagsCommand({ LoadBalancerNames: [name], Tags }));
}

export function removeClassicTags(aws: Aws, name: string, keys: string[]): Promise<unknown> {
  const Tags = keys.map((Key) => ({ Key }));
  return call(aws, aws.classic, new classic.RemoveTagsCommand({ LoadBalancerNames: [name], Tags }));
}

export async function deleteClassic(aws: Aws, LoadBalancerName: string): Promise<void> {
  await unlessGone(call(aws, aws.classic, new classic.DeleteLoadBalancerCommand({ LoadBalancerName })));
}

/** The instances that the load balancer does not report as out of service. */
export async function instancesInService(aws: Aws, LoadBalancerName: string): Promise<string[]> {
  const command = new classic.DescribeInstanceHealthCommand({ LoadBalancerName });
  const { InstanceStates = [] } = await call(aws, aws.classic, command);
  return InstanceStates.flatMap(({ InstanceId = '', State }) => (State === 'OutOfService' ? [] : InstanceId));
}
