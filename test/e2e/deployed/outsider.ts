import * as classic from '@aws-sdk/client-elastic-load-balancing';
import type { World } from '../harness/world.ts';
import { strangers } from './permissions.ts';

/** The cloud provider's Classic load balancer for a Service that is gone. It serves an instance that is not a node. */
export async function serveOutsider(world: World) {
  const { aws, network, clusterName } = world;
  const outsider = await world.addNode();
  await world.removeNode(outsider);
  const LoadBalancerName = `a${'0'.repeat(31)}`;
  const tags = {
    ...strangers(clusterName)["the cloud provider's"],
    'kubernetes.io/service-name': 'other/web',
  };
  await aws.classic.send(
    new classic.CreateLoadBalancerCommand({
      LoadBalancerName,
      Subnets: network.privateSubnets,
      SecurityGroups: [network.nodeGroup],
      Listeners: [{ Protocol: 'TCP', LoadBalancerPort: 80, InstancePort: 30080 }],
      Tags: Object.entries(tags).map(([Key, Value]) => ({ Key, Value })),
    }),
  );
  const Instances = [{ InstanceId: outsider.instanceId }];
  await aws.classic.send(
    new classic.RegisterInstancesWithLoadBalancerCommand({ LoadBalancerName, Instances }),
  );
  return {
    outsider,
    remove: () => aws.classic.send(new classic.DeleteLoadBalancerCommand({ LoadBalancerName })),
  };
}
