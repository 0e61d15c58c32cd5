import type { PeerId } from '../../../model/origin.ts';
import type { Peer } from '../peer.ts';
import { cloudProvider } from './cloud-provider.ts';
import { loadBalancerController } from './load-balancer-controller.ts';

export const PEERS: Record<PeerId, Peer> = {
  'cloud-provider': cloudProvider,
  'load-balancer-controller': loadBalancerController,
};
