import { readAttributes } from '../../aws/attributes.ts';
import type { Inventory } from '../../aws/inventory.ts';
import { Failure } from '../../core/failure.ts';
import {
  DELETION_PROTECTION,
  type Listener,
  type LoadBalancer,
  type SecurityGroup,
  type Tagged,
  type TargetGroup,
} from '../../model/aws.ts';
import { backendOf } from '../../model/desired.ts';
import type { Service } from '../../model/kubernetes.ts';
import type { ClusterIdentity } from '../../model/names.ts';
import { findBackendGroup } from '../../model/owner-tags.ts';
import { fullName } from '../../model/service.ts';
import { type Ref, refTo } from '../../model/steps.ts';
import { TAG } from '../../model/tags.ts';
import { isGeneratedFor, MANAGED_GROUP_DESCRIPTION } from '../../model/cluster-tags.ts';
import type { CheckedBackend } from '../../node-rules/placement.ts';

/** A Service port's way through the NLB. */
export interface Path {
  listener: Tagged<Listener>;
  targetGroup: Tagged<TargetGroup>;
}

/** An NLB and all that hangs on it, whoever's tags they have. */
export interface Nlb {
  loadBalancer: Tagged<LoadBalancer>;
  listeners: Tagged<Listener>[];
  targetGroups: Tagged<TargetGroup>[];
  securityGroups: SecurityGroup[];
  /** The one of those that a controller made for this Service alone. */
  frontGroup?: SecurityGroup;
  paths: Path[];
}

export async function readNlb(inventory: Inventory, arn: string, service: Service): Promise<Nlb> {
  const [all, listed, groups, allTargetGroups] = await Promise.all([
    inventory.loadBalancers(),
    inventory.listeners(arn),
    inventory.securityGroups(),
    inventory.targetGroups(),
  ]);
  const isBehind = (each: TargetGroup): boolean =>
    each.loadBalancerArns.includes(arn) || listed.some(({ targetGroupArn }) => targetGroupArn === each.arn);
  const [[loadBalancer], listeners, targetGroups] = await Promise.all([
    inventory.tagged(all.filter((each) => each.arn === arn)),
    inventory.tagged(listed),
    inventory.tagged(allTargetGroups.filter(isBehind)),
  ]);
  if (!loadBalancer) throw new Failure('not-visible', `AWS does not list the NLB ${arn}`);

  const name = fullName(service);
  const securityGroups = groups.filter(({ id }) => loadBalancer.securityGroups.includes(id));
  const frontGroup = securityGroups.find(
    (each) =>
      [each.tags[TAG.service], each.tags['service.k8s.aws/stack']].includes(name) ||
      (each.description === MANAGED_GROUP_DESCRIPTION && isGeneratedFor(each.name, name)),
  );
  const paths = listeners.flatMap((listener) => {
    const targetGroup = targetGroups.find((each) => each.arn === listener.targetGroupArn);
    const isServed = service.spec.ports.some(({ port }) => port === listener.port);
    return targetGroup && isServed ? { listener, targetGroup } : [];
  });
  return { loadBalancer, listeners, targetGroups, securityGroups, frontGroup, paths };
}

export function backendBehind({ listener, targetGroup }: Path): CheckedBackend {
  return { ...backendOf(targetGroup), servicePort: listener.port, healthCheck: targetGroup.healthCheck };
}

/** While an NLB carries berth's backend group: one of its groups that stays when another controller takes that off. */
export function bridgingGroup(
  { securityGroups, frontGroup }: Nlb,
  cluster: ClusterIdentity,
): string | undefined {
  const backendGroup = findBackendGroup(securityGroups, cluster);
  return backendGroup && (frontGroup ?? securityGroups.find((each) => each !== backendGroup))?.id;
}

export function refToListener({ protocol, port, arn }: Listener): Ref {
  return refTo('listener', { name: `${protocol}:${port}`, arn });
}

export async function readProtection({ aws }: Inventory, arn: string): Promise<boolean> {
  return (await readAttributes(aws, 'load-balancer', arn))[DELETION_PROTECTION] === 'true';
}
