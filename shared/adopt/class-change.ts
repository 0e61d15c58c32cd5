import type { V1ServicePort } from '@kubernetes/client-node';
import { omit, without } from 'es-toolkit';
import { Failure, hasCode } from '../core/failure.ts';
import { withoutDeadline } from '../core/retry.ts';
import { Kube } from '../kube/api.ts';
import { CONTROLLER_FINALIZER } from '../ownership/load-balancer-controller.ts';
import { ANNOTATIONS } from '../service/annotations.ts';
import { type Overrides, setAside, TARGET_TYPE, TYPE, unclaimed, usersValues } from './annotations.ts';
import type { LiveHandover } from './handover.ts';
import { checkTrafficPorts } from './health-checks.ts';

/** Kubernetes lets a class change only with the type, so the Service leaves the type LoadBalancer and comes back. */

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
  // The cloud provider drops its finalizer at this moment, and must not make the patch fail.
  const send = (more: object): Promise<void> =>
    handover.patch({ metadata: { annotations }, spec: { ...spec, ...more } }, { kube, anyVersion: true });
  try {
    await send({ healthCheckNodePort });
  } catch (error) {
    if (!hasCode(error, '422', '500')) throw error;
    // If an apply has made it a LoadBalancer again, this fails, and the next round starts over.
    await handover.reread();
    if (!healthCheckNodePort) throw error;
    await send({});
    handover.log.warn(
      `Another Service has taken the health check port ${healthCheckNodePort}, so this one has a new one`,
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
  if (leaving) await handover.patch(leaving, { kube });
  await arrive(handover, change, kube);
  handover.log.info(change.to ? `set spec.loadBalancerClass: ${change.to}` : 'remove spec.loadBalancerClass');
  await handover.publish(kube);
}
