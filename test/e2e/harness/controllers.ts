import type { Child } from './child.ts';
import { REGION } from './moto.ts';
import { ZONES } from './network.ts';
import { program } from './programs.ts';
import type { World } from './world.ts';

/** The access key by which the proxy knows the calls of Kubernetes 1.25's controller. */
export const LEGACY = 'legacy';

function commonFlags(world: World): string[] {
  return [`--kubeconfig=${world.cluster.api.kubeconfig('admin')}`, '--leader-elect=false', '--secure-port=0'];
}

/** Kubernetes 1.25's own service controller with its AWS provider. It serves `legacyService` manifests. */
export function startLegacyController(world: World): Child {
  const endpoints = ['ec2', 'elasticloadbalancing', 'autoscaling', 'kms', 'sts'].flatMap((service) => [
    `[ServiceOverride "${service}"]`,
    `Service=${service}`,
    `Region=${REGION}`,
    `SigningRegion=${REGION}`,
    `URL=${world.proxy.url}`,
  ]);
  // The provider turns to instance metadata unless it is given all four of these.
  const identity = [
    `Zone=${ZONES[0]}`,
    `VPC=${world.network.vpcId}`,
    `SubnetID=${world.network.privateSubnets[0]}`,
    `KubernetesClusterID=${world.clusterName}`,
  ];
  const config = world.cluster.api.write(
    'cloud.conf',
    ['[Global]', ...identity, ...endpoints, ''].join('\n'),
  );
  const flags = [
    ...commonFlags(world),
    '--controllers=service',
    '--cloud-provider=aws',
    `--cloud-config=${config}`,
    `--cluster-name=${world.clusterName}`,
  ];
  return world.spawn('Kubernetes 1.25 service controller', program('legacyControllerManager'), flags, {
    env: { AWS_ACCESS_KEY_ID: LEGACY },
  });
}

/** The real controller that turns Services and Pods into EndpointSlices. */
export function startEndpointSliceController(world: World, { maxEndpointsPerSlice = 100 } = {}): Child {
  return world.spawn('EndpointSlice controller', program('controllerManager'), [
    ...commonFlags(world),
    '--controllers=endpointslice-controller',
    `--max-endpoints-per-slice=${maxEndpointsPerSlice}`,
  ]);
}
