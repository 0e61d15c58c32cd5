import { type OwnersGroup, ownersBalancer, ownersGroup } from '../../demo/world/owners.ts';
import { Fixture } from '../reconcile/fixture.ts';

export const bound = (value: string | undefined) =>
  ({ 'berth/target-groups': value }) as Record<string, string>;
export const NODE_PORT = { type: 'NodePort', loadBalancerClass: undefined };
export const CLUSTER_IP = { type: 'ClusterIP', loadBalancerClass: undefined };
export const labels = { app: 'web' };

/** A running berth beside the NLB `edge`, which forwards port 80 to the target group `edge-web`. */
export async function besideEdge(group: OwnersGroup = {}, balancer?: Parameters<typeof ownersBalancer>[2]) {
  const world = await Fixture.open();
  const edge = ownersBalancer(world, 'edge', balancer);
  const arn = ownersGroup(world, 'edge-web', { behind: edge, ...group });
  const targets = (of = arn) => world.cloud.targetsOf(of);
  const elbWrites = () => [
    ...new Set(world.cloud.writes.filter(({ service }) => service === 'elb').map(({ action }) => action)),
  ];
  return { world, edge, arn, targets, elbWrites };
}
