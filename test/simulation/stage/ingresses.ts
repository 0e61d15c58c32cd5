// Ingresses and Gateways that come and go while AWS Load Balancer Controller is not there to clean up.
import { addIngress, controllerAlb } from '../../../demo/world/ingresses.ts';
import type { ClusterLife } from './cluster-life.ts';
import type { Stage } from './stage.ts';

import { sweepingOf } from './sweeping.ts';

export const INGRESS_KINDS = ['Ingress', 'IngressGroup', 'Gateway'] as const;

const resourceOf = (kind: string) => (kind === 'Gateway' ? 'gateways' : 'ingresses');

/** When each object that exists was made. */
const madeAt = new WeakMap<object, number>();

/** `name` says which kind it is, so that no two kinds share one. */
export function ingressOf({ cluster }: ClusterLife, name: string) {
  return cluster.store.get(name.startsWith('gateway-') ? 'gateways' : 'ingresses', `default/${name}`);
}

export function hasExistedSince(life: ClusterLife, name: string, time: number) {
  const object = ingressOf(life, name);
  return !!object && madeAt.get(object)! < time;
}

/** An object that comes back finds its load balancer, if that is still there. */
export function createIngress(
  stage: Stage,
  life: ClusterLife,
  app: string,
  kind: (typeof INGRESS_KINDS)[number],
) {
  const { others } = sweepingOf(stage);
  const name = `${kind.toLowerCase()}-${app}`;
  if (ingressOf(life, name) || others.size >= 8) return;
  const options = {
    kind: kind === 'Gateway' ? kind : undefined,
    group: kind === 'IngressGroup' ? name : undefined,
  };
  const object = addIngress(life, `default/${name}`, options);
  madeAt.set(object, stage.clock.now());
  if (
    [...others].some(
      ([id, each]) => each.life === life && each.name === name && stage.cloud.loadBalancers.get(id),
    )
  ) {
    return stage.count('Ingress or Gateway restored');
  }
  const targets = life.backends({ metadata: { name }, spec: {} }, { targetType: 'instance' }, Infinity, '');
  const { arn } = controllerAlb(life, options.group ?? `default/${name}`, { kind: options.kind, targets });
  others.set(arn, { life, name, uid: object.metadata.uid! });
  stage.count("Ingress's or Gateway's load balancer");
}

export function removeIngresses({ cluster }: ClusterLife, app: string) {
  for (const kind of INGRESS_KINDS) {
    cluster.store.delete(resourceOf(kind), `default/${kind.toLowerCase()}-${app}`);
  }
}
