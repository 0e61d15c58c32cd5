// For the tests that take a right from the operator.
import { MINUTE } from '../../shared/core/clock.ts';
import { accessDenied } from '../../demo/world/cloud.ts';
import { Handovers, RESTRICTED, type Start } from './fixture.ts';

type Verb = 'adopt' | 'hand-back';

export const PROVIDER: Start = { peer: 'provider', spec: RESTRICTED };
export const STARTS: Record<string, Start> = {
  'the cloud provider': PROVIDER,
  'the cloud provider and a security group': {
    peer: 'provider',
    groups: true,
    spec: { externalTrafficPolicy: 'Local' },
  },
  'the controller and gated pods': {
    peer: 'controller',
    annotations: { 'nlb-target-type': 'ip' },
    gated: true,
  },
  'the controller and no security group': { peer: 'controller', groups: false },
};

export function stateOf({ cloud, cluster }: Handovers) {
  const { metadata, spec, status } = cluster.service('web')!;
  return JSON.stringify([
    [metadata.annotations, metadata.finalizers, spec, status.loadBalancer, status.conditions ?? []],
    cluster.store.all('targetgroupbindings'),
    [cloud.loadBalancers, cloud.listeners, cloud.targetGroups, cloud.securityGroups].map((each) =>
      each.all(),
    ),
  ]);
}

export async function readyFor(verb: Verb, start: Start) {
  const world = await Handovers.open(start);
  if (verb === 'hand-back') await world.run('adopt');
  // The old target groups have drained, and berth is at rest.
  await world.clock.advance(verb === 'adopt' ? 0 : 11 * MINUTE);
  return world;
}

/** Takes an IAM action or a Kubernetes right from the operator. Returns a function that gives it back. */
export function deny({ cloud, cluster }: Handovers, right: string) {
  if (!right.includes(':')) {
    cluster.deniedToOperator.add(right);
    return () => cluster.deniedToOperator.delete(right);
  }
  return cloud.intercept(async ({ caller, service, action }, proceed) => {
    if (caller === 'operator' && right.endsWith(`:${action}`)) throw accessDenied(service, action);
    return proceed();
  });
}
