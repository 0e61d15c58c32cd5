import {
  AddTagsCommand,
  DeleteLoadBalancerCommand,
  DescribeInstanceHealthCommand,
  DescribeLoadBalancersCommand,
  DescribeTagsCommand,
  RemoveTagsCommand,
} from '@aws-sdk/client-elastic-load-balancing';
import { chunk } from 'es-toolkit';
import type { Tags } from '../model/tags.ts';
import type { Balancer } from '../ownership/resources.ts';
import { allPages, type Aws, bisectOnError, call, unlessGone } from './call.ts';
import { ALREADY_GONE } from './errors.ts';
import { fromPairs, toPairs } from './pairs.ts';

/** Classic load balancers, which berth never makes. They have an API of their own, and go by name. */

const NAMES_PER_CALL = 20;

export async function readClassicTags(aws: Aws, names: string[]): Promise<Map<string, Tags>> {
  const tags = new Map<string, Tags>();
  for (const batch of chunk(names, NAMES_PER_CALL)) {
    await bisectOnError(batch, ALREADY_GONE, async (LoadBalancerNames) => {
      const reply = await call(aws, aws.classic, new DescribeTagsCommand({ LoadBalancerNames }));
      for (const { LoadBalancerName = '', Tags } of reply.TagDescriptions ?? []) {
        tags.set(LoadBalancerName, fromPairs(Tags));
      }
    });
  }
  return tags;
}

/** The VPC's, with their tags. */
export async function listClassic(aws: Aws): Promise<Balancer[]> {
  const pages = await allPages(
    aws,
    aws.classic,
    (Marker) => new DescribeLoadBalancersCommand({ PageSize: 400, Marker }),
  );
  const all = pages.flatMap((page) => page.LoadBalancerDescriptions ?? []);
  const found = all.filter(({ VPCId }) => VPCId === aws.vpcId);
  const tags = await readClassicTags(
    aws,
    found.flatMap(({ LoadBalancerName }) => LoadBalancerName ?? []),
  );
  return found.map(({ LoadBalancerName: name = '', ...each }) => ({
    kind: 'load-balancer',
    type: 'classic',
    id: name,
    name,
    tags: tags.get(name) ?? {},
    dnsName: (each.DNSName ?? '').toLowerCase(),
    createdAt: each.CreatedTime?.getTime() ?? 0,
    publicAddresses: each.Scheme === 'internal' ? 0 : (each.Subnets?.length ?? 0),
    securityGroups: each.SecurityGroups ?? [],
    instances: (each.Instances ?? []).flatMap(({ InstanceId }) => InstanceId ?? []),
  }));
}

export function addClassicTags(aws: Aws, name: string, tags: Tags): Promise<unknown> {
  return call(aws, aws.classic, new AddTagsCommand({ LoadBalancerNames: [name], Tags: toPairs(tags) }));
}

export function removeClassicTags(aws: Aws, name: string, keys: string[]): Promise<unknown> {
  const Tags = keys.map((Key) => ({ Key }));
  return call(aws, aws.classic, new RemoveTagsCommand({ LoadBalancerNames: [name], Tags }));
}

export async function deleteClassic(aws: Aws, name: string): Promise<void> {
  await unlessGone(call(aws, aws.classic, new DeleteLoadBalancerCommand({ LoadBalancerName: name })));
}

/** The instances that it does not report as out of service. */
export async function instancesInService(aws: Aws, LoadBalancerName: string): Promise<string[]> {
  const { InstanceStates = [] } = await call(
    aws,
    aws.classic,
    new DescribeInstanceHealthCommand({ LoadBalancerName }),
  );
  return InstanceStates.flatMap(({ InstanceId = '', State }) => (State === 'OutOfService' ? [] : InstanceId));
}
