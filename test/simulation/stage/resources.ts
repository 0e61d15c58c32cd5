import type { Tagged } from '../../../demo/world/aws/records.ts';
import type { FakeCloud } from '../../../demo/world/cloud.ts';
import type { Site } from '../../../demo/world/fixtures.ts';
import type { ClusterLife } from './cluster-life.ts';

/** What has berth's tags for a Service, or without a name for the cluster itself. */
export function resourcesOf({ cloud, uid }: ClusterLife, name: string | undefined) {
  const isIts = ({ tags }: Tagged) =>
    tags['berth/cluster-uid'] === uid && tags['berth/service'] === (name && `default/${name}`);
  return {
    balancers: cloud.loadBalancers.all().filter(isIts),
    listeners: cloud.listeners.all().filter(isIts),
    targetGroups: cloud.targetGroups.all().filter(isIts),
    securityGroups: cloud.securityGroups.all().filter(isIts),
  };
}

export const listenersOf = (cloud: FakeCloud, arn: string) =>
  cloud.listeners.all().filter(({ loadBalancerArn }) => loadBalancerArn === arn);

/** The NLB at a Service's address, unless it is Terraform's. */
export function nlbOf({ cloud, cluster }: Site, name: string) {
  const address = cluster.hostname(name);
  return cloud.loadBalancers.find(
    ({ hostname, tags }) => hostname.toLowerCase() === address && !('managed-by' in tags),
  );
}

/** The backend group stays with a cluster's last NLB, and the direct rules go only with that group. */
export const hasNlb = ({ cloud, uid }: ClusterLife) =>
  !!cloud.loadBalancers.find(({ tags }) => tags['berth/cluster-uid'] === uid);
