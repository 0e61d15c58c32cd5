import { PRESERVE_CLIENT_IP } from '../../annotations/attributes.ts';
import type { ClusterSnapshot } from '../../cluster/snapshot.ts';
import { hasNoGroups, type Listener, soleGroupOf } from '../../model/aws.ts';
import type { Group } from '../../model/group.ts';
import { pass, type PathNode, pathNode, warning } from '../checks.ts';
import { checkLoadBalancer, frontFirewall } from './path-front.ts';
import { outboundFault, type PathInput, targetGroupNode } from './path-targets.ts';

/** The path to a bound group. berth checks only that a listener exists, because the listeners are not berth's. */
export async function boundNode(
  snapshot: ClusterSnapshot,
  shared: Omit<PathInput, 'loadBalancer'>,
  group: Group,
): Promise<PathNode> {
  const { front: loadBalancer, backend } = group;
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
    : await snapshot.inventory.groupAttributes(group.arn);
  const [input, targetGroup] = [
    { ...shared, loadBalancer, desired: undefined },
    { ...group, attributes },
  ];
  const clientsBeyond = (admitted: string[]): string[] =>
    hasNoGroups(loadBalancer) ? (shared.intent.nodeRules.boundClients ?? []) : admitted;

  const listeners = await snapshot.inventory.listeners(loadBalancer.arn);
  const isStandby = ({ forward }: Listener): boolean =>
    forward.some(({ targetGroup: arn, weight }) => arn === group.arn && weight === 0);
  const next = listeners
    .filter((listener) => soleGroupOf(listener) === group.arn || isStandby(listener))
    .map((listener) => {
      const [firewall, clients] = frontFirewall(input, listener, targetGroup);
      const result = isStandby(listener)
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
