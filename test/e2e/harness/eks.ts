import { ACCOUNT, REGION } from './moto.ts';
import type { Fault } from './proxy.ts';
import type { World } from './world.ts';

/** Has EKS list these clusters, by name and endpoint, in the world's VPC. moto invents an endpoint and knows no VPC. */
export function eksWith(
  { clusterName, cluster, network }: World,
  endpoints: Record<string, string> = { [clusterName]: cluster.api.url },
): Fault {
  const reply = (body: object) => ({
    status: 200,
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(body),
  });
  return ({ action, region, params: { name } }, forward) => {
    if (region !== REGION) return forward();
    if (action === 'ListClusters') return reply({ clusters: Object.keys(endpoints) });
    if (action !== 'DescribeCluster' || !endpoints[name]) return forward();
    const arn = `arn:aws:eks:${REGION}:${ACCOUNT}:cluster/${name}`;
    return reply({
      cluster: {
        name,
        arn,
        status: 'ACTIVE',
        endpoint: endpoints[name],
        resourcesVpcConfig: { vpcId: network.vpcId },
      },
    });
  };
}
