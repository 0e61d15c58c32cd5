import { MINUTE } from '../../shared/core/clock.ts';
import { addIngress, controllerAlb } from './ingresses.ts';
import * as peers from './other-controllers.ts';
import { World } from './world.ts';

const DAY = 24 * 60 * MINUTE;

/** An account some months into its life: the EKS cluster prod runs, and blue and staging have been deleted. */
export async function leakyAccount() {
  const world = new World({ eks: true });
  const { cloud, clock } = world;
  const count = (arn: string, value: number) => {
    const metric = `AWS/NetworkELB NewFlowCount LoadBalancer=${arn.split(':loadbalancer/')[1]}`;
    cloud.dataPoints.push({ metric, at: clock.now() - DAY, value });
  };

  const away = peers.inVpc(world, cloud.addVpc('staging'));
  const staging = { cluster: 'staging', targets: [], groups: [] };
  peers.providerClassic(away, 'mesh/gateway', staging);
  await clock.advance(40 * DAY);
  controllerAlb(away, 'public', staging);
  peers.controllerNlb(away, 'shop/web', staging);
  await clock.advance(75 * DAY);
  peers.providerClassic(world, 'edge/nginx', { cluster: 'blue' });
  await clock.advance(60 * DAY);

  peers.providerClassic(world, 'shop/cart');
  const cache = peers.controllerNlb(world, 'shop/cache');
  peers.addService(world, 'shop/cache', { type: 'ClusterIP' });
  await clock.advance(20 * DAY);
  controllerAlb(world, 'shop/old-ui');
  peers.addService(world, 'shop/web', { loadBalancerClass: 'service.k8s.aws/nlb' });
  const web = peers.controllerNlb(world, 'shop/web');
  peers.publish(world, 'shop/web', web.arn);
  addIngress(world, 'shop/ui', { hostname: controllerAlb(world, 'shop/ui').hostname });
  peers.addNlb(world, 'payments', { 'managed-by': 'terraform' });
  await clock.advance(12 * DAY);
  count(web.arn, 4_812_340);
  count(cache.arn, 37);
  return world;
}
