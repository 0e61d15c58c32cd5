import type { V1ServicePort } from '@kubernetes/client-node';
import { omit, without } from 'es-toolkit';
import { SECOND } from '../../core/clock.ts';
import { Failure, hasCode } from '../../core/failure.ts';
import { withoutDeadline } from '../../core/retry.ts';
import { Kube } from '../../kube/api.ts';
import { PROVIDER_FINALIZER } from '../../peers/cloud-provider.ts';
import { CONTROLLER_FINALIZER } from '../../peers/load-balancer-controller.ts';
import { ANNOTATIONS } from '../../annotations/annotations.ts';
import { setAside, TARGET_TYPE, TYPE, usersValues } from './annotations.ts';
import type { LiveHandover, Overrides } from './handover.ts';
import { checkTrafficPorts } from './health-checks.ts';
import type { Peer } from './peer.ts';

// Kubernetes lets the class change only with the type, so the Service leaves the type LoadBalancer and comes back.
// Any controller in the cluster may react to that, whichever one is the peer.

const SOURCE_RANGES = ANNOTATIONS.sourceRanges.name;

interface ClassChange {
  /** Absent to remove the class. */
  to?: string;
  /** Annotations for the patch that leaves the type. */
  leaving?: Overrides;
  /** Annotations for the patch that comes back. They win over the user's own values. */
  arriving?: Overrides;
}

const portKey = ({ protocol, port }: V1ServicePort): string => `${protocol} ${port}`;

/** Saves what Kubernetes will drop, and gives the first patch. */
async function prepareToLeave(handover: LiveHandover, peer: Peer, change: ClassChange): Promise<object> {
  await checkTrafficPorts(handover, peer);
  const annotations = { ...peer.unclaimed, ...change.leaving, [SOURCE_RANGES]: null };
  const { ports = [], ...spec } = handover.object.spec ?? {};
  await handover.save({
    // An earlier attempt may have saved ranges that the user has removed since.
    annotations: { ...setAside(handover, annotations), [SOURCE_RANGES]: handover.annotation(SOURCE_RANGES) },
    spec: {
      loadBalancerSourceRanges: spec.loadBalancerSourceRanges,
      externalTrafficPolicy: spec.externalTrafficPolicy,
      healthCheckNodePort: spec.healthCheckNodePort,
      allocateLoadBalancerNodePorts: spec.allocateLoadBalancerNodePorts,
      portsWithoutNodePort: ports.filter(({ nodePort }) => !nodePort).map(portKey),
    },
  });
  const type = ports.some(({ nodePort }) => nodePort) ? 'NodePort' : 'ClusterIP';
  return {
    // With its finalizer, AWS Load Balancer Controller would clean up after a Service that is no longer its own.
    metadata: { annotations, finalizers: without(handover.service.finalizers, CONTROLLER_FINALIZER) },
    spec: { type, loadBalancerClass: null, loadBalancerSourceRanges: null },
  };
}

/**
 * The cloud provider drops its finalizer as soon as the type has changed. If that write meets the patch that asks for
 * the health check port again, the API server allocates the port, starts over, and finds it taken.
 */
async function letProviderFinish(handover: LiveHandover, kube: Kube): Promise<void> {
  const { clock } = handover.ctx;
  const until = clock.now() + 3 * SECOND;
  while (handover.service.finalizers.includes(PROVIDER_FINALIZER) && clock.now() < until) {
    await clock.sleep(SECOND / 10);
    await handover.reread(kube);
  }
}

async function arrive(handover: LiveHandover, { to, arriving }: ClassChange, kube: Kube): Promise<void> {
  if (!handover.record.spec) {
    const message = `Its type is ${handover.service.spec.type} now. Make it LoadBalancer again, as it was.`;
    throw new Failure('blocked', message);
  }
  const { portsWithoutNodePort, healthCheckNodePort, ...saved } = handover.record.spec;
  const ports = handover.object.spec?.ports?.map((port) =>
    portsWithoutNodePort.includes(portKey(port)) ? omit(port, ['nodePort']) : port,
  );
  const annotations = { ...usersValues(handover, [SOURCE_RANGES, TYPE, TARGET_TYPE]), ...arriving };
  const spec = {
    ...saved,
    type: 'LoadBalancer',
    loadBalancerClass: to,
    ...(portsWithoutNodePort.length > 0 && { ports }),
  };
  const send = async (more: object, attempts = 5): Promise<void> => {
    try {
      await handover.patch({ metadata: { annotations }, spec: { ...spec, ...more } }, kube);
    } catch (error) {
      if (!hasCode(error, '409') || attempts <= 1) throw error;
      await handover.reread(kube);
      await send(more, attempts - 1);
    }
  };
  if (healthCheckNodePort) await letProviderFinish(handover, kube);
  try {
    await send({ healthCheckNodePort });
  } catch (error) {
    if (!hasCode(error, '422', '500') || !healthCheckNodePort) throw error;
    await send({});
    handover.log.warn(
      `The health check port ${healthCheckNodePort} is no longer free, so the Service has a new one`,
    );
  }
}

export function hasClass({ service: { spec } }: LiveHandover, name: string | undefined): boolean {
  return spec.type === 'LoadBalancer' && spec.loadBalancerClass === name;
}

/** Also finishes a change that an earlier run left halfway. */
export async function changeClass(handover: LiveHandover, peer: Peer, change: ClassChange): Promise<void> {
  const leaving =
    handover.service.spec.type === 'LoadBalancer' && (await prepareToLeave(handover, peer, change));
  // Ctrl-C must not come between the next three writes.
  const kube = new Kube(handover.kube.transport, withoutDeadline(handover.ctx));
  if (leaving) await handover.patch(leaving, kube);
  await arrive(handover, change, kube);
  handover.log.info(change.to ? `set spec.loadBalancerClass: ${change.to}` : 'remove spec.loadBalancerClass');
  await handover.publish(kube);
}
