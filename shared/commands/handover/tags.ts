import type { Service } from '../../model/kubernetes.ts';
import type { ClusterIdentity } from '../../model/names.ts';
import { type Origin, originTag, type Peer } from '../../model/origin.ts';
import { clusterTags } from '../../model/owner-tags.ts';
import { fullName } from '../../model/service.ts';
import { type Ref, refTo, type Step } from '../../model/steps.ts';
import { TAG, type Tags } from '../../model/tags.ts';
import { CLUSTER_PREFIX } from '../../model/cluster-tags.ts';
import { planTag, planUntag } from '../../load-balancer/plan/tags-and-attributes.ts';
import { annotationOf } from '../../annotations/read.ts';
import { type Nlb, refToListener } from './nlb.ts';

/** Tags say whose a resource is. Here are berth's and the other controller's for each part of an NLB. */

export interface Part {
  on: Ref;
  tags: Tags;
  /** The Service port, for a listener or a target group. */
  port?: number;
}

export interface Owners {
  service: Service;
  cluster: ClusterIdentity;
  origin: Origin;
}

/** The NLB comes last, so that whoever finds it by its tags finds the rest too. */
export function partsOf({ loadBalancer, frontGroup, paths }: Nlb): Part[] {
  return [
    ...paths.flatMap(({ listener, targetGroup }) => [
      { on: refTo('target-group', targetGroup), tags: targetGroup.tags, port: listener.port },
      { on: refToListener(listener), tags: listener.tags, port: listener.port },
    ]),
    ...(frontGroup ? [{ on: refTo('security-group', frontGroup), tags: frontGroup.tags }] : []),
    { on: refTo('load-balancer', loadBalancer), tags: loadBalancer.tags },
  ];
}

function peersTags({ on, port }: Part, peer: Peer, service: Service, clusterName: string): Tags {
  const name = fullName(service);
  if (peer === 'cloud-provider') {
    const owned = { [CLUSTER_PREFIX + clusterName]: 'owned' };
    return on.kind === 'security-group' ? owned : { ...owned, 'kubernetes.io/service-name': name };
  }
  const roles = {
    'load-balancer': 'LoadBalancer',
    'security-group': 'ManagedLBSecurityGroup',
    listener: String(port),
    'target-group': `${name}:${port}`,
  };
  return {
    'elbv2.k8s.aws/cluster': clusterName,
    'service.k8s.aws/stack': name,
    'service.k8s.aws/resource': roles[on.kind],
  };
}

/** Enough for berth to know the part as its own. Its first reconcile adds the rest. */
export function berthsTags(
  { on, port }: Part,
  { service, cluster, origin }: Owners,
  loadBalancerClass: string,
): Tags {
  const nodeLabels = annotationOf(service, 'nodeLabels');
  return {
    ...clusterTags(cluster),
    [TAG.service]: fullName(service),
    [TAG.serviceUid]: service.uid,
    [TAG.deletionPolicy]: annotationOf(service, 'deletionPolicy') ?? 'delete',
    ...(on.kind === 'load-balancer' && { [TAG.class]: loadBalancerClass, ...originTag(origin) }),
    ...(on.kind === 'target-group' && {
      [TAG.port]: String(port),
      ...originTag({ controller: origin.controller }),
      ...(nodeLabels && { [TAG.nodeLabels]: nodeLabels }),
    }),
  };
}

/** A part never lacks both controllers' tags. */
export function planTagsForBerth(nlb: Nlb, owners: Owners, loadBalancerClass: string): Step[] {
  const { service, cluster, origin } = owners;
  const parts = partsOf(nlb);
  return [
    ...parts.flatMap((part) =>
      TAG.service in part.tags
        ? []
        : planTag(part.on, part.tags, berthsTags(part, owners, loadBalancerClass)),
    ),
    ...parts.flatMap((part) => {
      const userTags = annotationOf(service, 'tags') ?? {};
      const keys = Object.keys(peersTags(part, origin.controller, service, cluster.name));
      return planUntag(
        part.on,
        part.tags,
        keys.filter((key) => !(key in userTags)),
      );
    }),
  ];
}

export function planTagsForPeer(nlb: Nlb, { service, cluster, origin }: Owners): Step[] {
  return partsOf(nlb).flatMap((part) =>
    planTag(part.on, part.tags, peersTags(part, origin.controller, service, cluster.name)),
  );
}

export function planRemovalOfBerthsTags(nlb: Nlb): Step[] {
  return partsOf(nlb).flatMap(({ on, tags }) => planUntag(on, tags, Object.values(TAG)));
}
