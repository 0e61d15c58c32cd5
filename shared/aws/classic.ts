import {
  AddTagsCommand,
  DeleteLoadBalancerCommand,
  DescribeLoadBalancersCommand,
  DescribeTagsCommand,
  RemoveTagsCommand,
} from '@aws-sdk/client-elastic-load-balancing';
import { chunk } from 'es-toolkit';
import type { Tags } from '../model/tags.ts';
import type { Balancer } from '../ownership/resources.ts';
import { allPages, type Aws, bisectOnError, call, unlessGone } from './call.ts';
import type { Clients } from './clients.ts';
import { ALREADY_GONE } from './errors.ts';
import { fromPairs, toPairs } from './pairs.ts';

/** Classic load balancers, which berth never makes. They have an API of their own, and go by name. */

export type AwsWithClassic = Aws & Pick<Clients, 'classic'>;

const NAMES_PER_CALL = 20;

export async function readClassicTags(aws: AwsWithClassic, names: string[]): Promise<Map<string, Tags>> {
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
export async function listClassic(aws: AwsWithClassic): Promise<Balancer[]> {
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
    isPublic: each.Scheme !== 'internal',
    zones: each.Subnets?.length ?? 0,
    securityGroups: each.SecurityGroups ?? [],
    instances: (each.Instances ?? []).flatMap(({ InstanceId }) => InstanceId ?? []),
  }));
}

export function addClassicTags(aws: AwsWithClassic, name: string, tags: Tags): Promise<unknown> {
  return call(aws, aws.classic, new AddTagsCommand({ LoadBalancerNames: [name], Tags: toPairs(tags) }));
}

export function removeClassicTags(aws: AwsWithClassic, name: string, keys: string[]): Promise<unknown> {
  const Tags = keys.map((Key) => ({ Key }));
  return call(aws, aws.classic, new RemoveTagsCommand({ LoadBalancerNames: [name], Tags }));
}

export async function deleteClassic(aws: AwsWithClassic, name: string): Promise<void> {
  await unlessGone(call(aws, aws.classic, new DeleteLoadBalancerCommand({ LoadBalancerName: name })));
}
