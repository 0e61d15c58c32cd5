// An NLB follows its pods into any zone and address family, where nobody has said otherwise.
import { interfaceOf } from '../../../demo/world/aws/firewall.ts';
import type { KubeObject } from '../../../demo/world/cluster.ts';
import type { ClusterLife } from '../stage/cluster-life.ts';
import { resourcesOf } from '../stage/resources.ts';
import { annotation, isWanted, shapeOf } from '../stage/shape.ts';
import type { Invariant } from './invariant.ts';
import { isRefused } from './refusals.ts';
import { groupsBehind } from './served.ts';

function* problemsOf(life: ClusterLife, service: KubeObject) {
  const [{ name }, { targets, ports = '80' }] = [service.metadata, shapeOf(service)];
  const balancer = resourcesOf(life, name).balancers.find(
    ({ hostname }) => hostname === life.cluster.hostname(name),
  );
  if (!balancer || targets !== 'ip' || ports === 'dead' || isRefused(life, service)) return;
  const pods = life.pods(service);
  const isFixed =
    'berth/adopted-from' in balancer.tags || balancer.mappings.some(({ allocationId }) => allocationId);
  if (annotation(service, 'subnets') || isFixed) return;
  for (const { status, metadata } of pods) {
    const { zone } = interfaceOf(life.cloud, status.podIP)!;
    if (!balancer.mappings.some((each) => each.zone === zone)) {
      yield `${name} lacks the zone of ${metadata.name}`;
    }
  }
  const isEmpty = groupsBehind(life, balancer).some(({ id }) => life.cloud.targetsOf(id).length === 0);
  if (pods.length > 0 && isEmpty && !ports.endsWith('udp')) {
    yield `${name} has pods, and a port without targets`;
  }
}

export const following: Invariant = {
  unserved: ({ lives }) =>
    lives.flatMap((life) =>
      life.deletedAt
        ? []
        : life.cluster
            .services()
            .filter(isWanted)
            .flatMap((each) => [...problemsOf(life, each)]),
    ),
};
