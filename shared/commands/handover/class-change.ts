import type { V1ServicePort } from '@kubernetes/client-node';
import { omit, without } from 'es-toolkit';
import { SECOND } from '../../core/clock.ts';
import { Failure, hasCode } from '../../core/failure.ts';
import { withoutDeadline } from '../../core/retry.ts';
import { Kube } from '../../kube/api.ts';
import { CONTROLLER_FINALIZER } from '../../peers/load-balancer-controller.ts';
import { ANNOTATIONS } from '../../annotations/annotations.ts';
import { type Overrides, setAside, TARGET_TYPE, TYPE, unclaimed, usersValues } from './annotations.ts';
import type { LiveHandover } from './handover.ts';
import { checkTrafficPorts } from './health-checks.ts';

/** Kubernetes lets a class change only with the type, so the Service leaves the type LoadBalancer and comes back. */

export const PROVIDER_FINALIZER = 'service.kubernetes.io/load-balancer-cleanup';

const SOURCE_RANGES = ANNOTATIONS.sourceRanges.name;

export interface ClassChange {
  /** Absent for none. */
  to?: string;
  /** Set with the first patch. */
  leaving?: Overrides;
  /** Set with the second, over the user's own values. */
  arriving?: Overrides;
}

const portKey = ({ protocol, port }: V1ServicePort): string => `${protocol} ${port}`;

/** Saves what Kubernetes will drop, and gives the first patch. */
async function prepareToLeave(
  handover: LiveHandover,
  change: ClassChange,
): Promise<{ metadata: object; spec: object }> {
  await checkTrafficPorts(handover);
  const annotations = { ...unclaimed(handover), ...change.leaving, [SOURCE_RANGES]: null };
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
  const hasNodePorts = ports.some(({ nodePort }) => nodePort);
  return {
    // With its finalizer, AWS Load Balancer Controller would clean up after a Service that is no longer its own.
    metadata: { annotations, finalizers: without(handover.service.finalizers, CONTROLLER_FINALIZER) },
    spec: {
      type: hasNodePorts ? 'NodePort' : 'ClusterIP',
      loadBalancerClass: null,
      loadBalancerSourceRanges: null,
    },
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

/** Gives the Service a class, from wherever an earlier attempt has left it. */
export async function changeClass(handover: LiveHandover, change: ClassChange): Promise<void> {
  const leaving = handover.service.spec.type === 'LoadBalancer' && (await prepareToLeave(handover, change));
  // Ctrl-C does not come between these three writes.
  const kube = new Kube(handover.kube.transport, withoutDeadline(handover.ctx));
  if (leaving) await handover.patch(leaving, kube);
  await arrive(handover, change, kube);
  handover.log.info(change.to ? `set spec.loadBalancerClass: ${change.to}` : 'remove spec.loadBalancerClass');
  await handover.publish(kube);
}
