import { readAttributes } from '../../aws/attributes.ts';
import { hasNoGroups } from '../../model/aws.ts';
import type { BoundGroup } from '../../model/binding.ts';
import type { ClusterSnapshot } from '../../cluster/snapshot.ts';
import { PRESERVE_CLIENT_IP } from '../../annotations/attributes.ts';
import { sourceRangesOf } from '../../sources/service/source-ranges.ts';
import { pass, type PathNode, pathNode, warning } from '../checks.ts';
import { checkLoadBalancer, frontFirewall } from './path-front.ts';
import { outboundFault, type PathInput, targetGroupNode } from './path-targets.ts';

/** The way to a bound group. Its listeners are its owner's, so there is nothing that they should be but there. */
export async function boundNode(
  snapshot: ClusterSnapshot,
  shared: Omit<PathInput, 'loadBalancer'>,
  group: BoundGroup,
): Promise<PathNode> {
  const { aws } = snapshot.inventory;
  const { loadBalancer, backend } = group.binding;
  if (!loadBalancer) {
    return pathNode(
      'load-balancer',
      `port ${backend.servicePort}`,
      warning(`no load balancer forwards to ${group.name}`),
    );
  }
  const isAlb = loadBalancer.type === 'application';
  const attributes = isAlb
    ? { [PRESERVE_CLIENT_IP]: 'false' }
    : await readAttributes(aws, 'target-group', group.arn);
  const [input, targetGroup] = [
    { ...shared, loadBalancer, desired: undefined },
    { ...group, attributes },
  ];
  const clientsBeyond = (admitted: string[]): string[] =>
    hasNoGroups(loadBalancer) ? (sourceRangesOf(shared.service) ?? []) : admitted;

  const listeners = await snapshot.inventory.listeners(loadBalancer.arn);
  const next = listeners
    .filter(({ targetGroupArn, standbyArn }) => [targetGroupArn, standbyArn].includes(group.arn))
    .map((listener) => {
      const [firewall, clients] = frontFirewall(input, listener, targetGroup);
      const result =
        listener.standbyArn === group.arn
          ? warning('gives it the weight 0')
          : pass(`to port ${backend.servicePort} of the Service`);
      return pathNode('listeners', `listener ${listener.protocol}:${listener.port}`, result, [
        firewall,
        targetGroupNode(input, targetGroup, clientsBeyond(clients)),
      ]);
    });
  if (next.length === 0) {
    const fault = hasNoGroups(loadBalancer) ? undefined : outboundFault(input, targetGroup);
    const firewall = fault ? [pathNode('load-balancer-firewall', 'firewall', fault)] : [];
    const result = pass('one of them shares its traffic, by rules or weights that berth does not read');
    next.push(
      pathNode('listeners', 'listeners', result, [
        ...firewall,
        targetGroupNode(input, targetGroup, clientsBeyond([])),
      ]),
    );
  }
  return pathNode(
    'load-balancer',
    `${isAlb ? 'ALB' : 'NLB'} ${loadBalancer.name}`,
    checkLoadBalancer(loadBalancer),
    next,
  );
}
