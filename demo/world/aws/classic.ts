import type * as Classic from '@aws-sdk/client-elastic-load-balancing';
import type { Account } from './account.ts';
import { checkBatch, checkName } from './elb-lookup.ts';
import { checkGroups, placeInterfaces } from './elb-subnets.ts';
import { invalid, refuse } from './errors.ts';
import { elbPage } from './paging.ts';
import type { Tags } from './records.ts';
import { toList, withElbTags, without } from './tags.ts';

const missing = (name?: string) =>
  refuse('AccessPointNotFoundException', `There is no ACTIVE Load Balancer named '${name}'`);

const arnOf = (aws: Account, name: string) => aws.arn('elasticloadbalancing', `loadbalancer/${name}`);

function seen(aws: Account, names: string[]) {
  checkBatch(names, 'load balancers');
  return names.map((name) => aws.classicLoadBalancers.seen().get(name) ?? missing(name));
}

function retag(aws: Account, names: string[] | undefined, change: (tags: Tags) => Tags) {
  if (names?.length !== 1) invalid('You can specify one load balancer only');
  const { id, tags } = aws.classicLoadBalancers.usable(names[0]) ?? missing(names[0]);
  aws.classicLoadBalancers.update(id, { tags: change(tags) });
  return {};
}

export const classicOperations = {
  CreateLoadBalancer(aws: Account, input: Classic.CreateAccessPointInput) {
    const name = checkName(input.LoadBalancerName);
    if (aws.classicLoadBalancers.get(name)) {
      refuse('DuplicateAccessPointNameException', `The load balancer '${name}' already exists`);
    }
    const { Subnets: subnetIds = [], Scheme: scheme = 'internet-facing' } = input;
    const subnets = subnetIds.map(
      (id) => aws.subnets.get(id) ?? refuse('SubnetNotFoundException', `No subnet '${id}'`),
    );
    const { vpcId } = subnets[0] ?? invalid('At least one subnet must be specified');
    const prefix = scheme === 'internal' ? 'internal-' : '';
    const { hostname, groupIds } = aws.classicLoadBalancers.put({
      id: name,
      tags: withElbTags({}, input.Tags),
      hostname: `${prefix}${name}-${parseInt(aws.hex(7), 16)}.${aws.region}.elb.amazonaws.com`,
      scheme,
      vpcId,
      subnetIds,
      groupIds: checkGroups(aws, vpcId, input.SecurityGroups),
      listeners: input.Listeners ?? [],
      instanceIds: [],
      createdAt: aws.clock.now(),
    });
    placeInterfaces(aws, arnOf(aws, name), subnetIds, groupIds);
    return { DNSName: hostname };
  },

  DescribeLoadBalancers(aws: Account, input: Classic.DescribeAccessPointsInput) {
    const names = input.LoadBalancerNames;
    const chosen = names?.length ? seen(aws, names) : [...aws.classicLoadBalancers.seen().values()];
    const { rows, next } = elbPage(aws, chosen, input);
    const LoadBalancerDescriptions = rows.map((balancer) => ({
      LoadBalancerName: balancer.id,
      DNSName: balancer.hostname,
      Scheme: balancer.scheme,
      VPCId: balancer.vpcId,
      Subnets: [...balancer.subnetIds],
      AvailabilityZones: balancer.subnetIds.map((id) => aws.subnets.get(id)?.zone),
      SecurityGroups: [...balancer.groupIds],
      ListenerDescriptions: balancer.listeners.map((listener) => ({
        Listener: { ...listener },
        PolicyNames: [],
      })),
      Instances: balancer.instanceIds.map((InstanceId) => ({ InstanceId })),
      CreatedTime: new Date(balancer.createdAt),
    }));
    return { LoadBalancerDescriptions, NextMarker: next };
  },

  DescribeInstanceHealth(aws: Account, { LoadBalancerName = '' }: Classic.DescribeEndPointStateInput) {
    const inService = (id: string) =>
      aws.instances.get(id)?.state === 'running' && (aws.health.get(id) ?? 'healthy') === 'healthy';
    const InstanceStates = seen(aws, [LoadBalancerName])[0]!.instanceIds.map((InstanceId) => ({
      InstanceId,
      State: inService(InstanceId) ? 'InService' : 'OutOfService',
    }));
    return { InstanceStates };
  },

  DeleteLoadBalancer(aws: Account, { LoadBalancerName: name = '' }: Classic.DeleteAccessPointInput) {
    if (!aws.classicLoadBalancers.get(name)) return {};
    placeInterfaces(aws, arnOf(aws, name), [], []);
    aws.classicLoadBalancers.delete(name);
    return {};
  },

  DescribeTags(aws: Account, { LoadBalancerNames: names }: Classic.DescribeTagsInput) {
    if (!names?.length) invalid('A load balancer must be specified');
    return {
      TagDescriptions: seen(aws, names).map(({ id, tags }) => ({ LoadBalancerName: id, Tags: toList(tags) })),
    };
  },

  AddTags: (aws: Account, input: Classic.AddTagsInput) =>
    retag(aws, input.LoadBalancerNames, (tags) => withElbTags(tags, input.Tags ?? [])),

  RemoveTags: (aws: Account, { LoadBalancerNames, Tags = [] }: Classic.RemoveTagsInput) =>
    retag(aws, LoadBalancerNames, (tags) =>
      without(
        tags,
        Tags.map(({ Key }) => Key!),
      ),
    ),
};
