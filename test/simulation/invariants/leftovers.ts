// Nothing of berth's is left that no Service or Gateway needs.
import { userOf } from '../../../demo/world/aws/elb-lookup.ts';
import { registered } from '../../../demo/world/aws/elb-targets.ts';
import type { ClusterLife } from '../stage/cluster-life.ts';
import { isBound, servesThroughRules } from '../stage/owners.ts';
import { backendOf, hasNlb, resourcesOf } from '../stage/resources.ts';
import { routingOf } from '../stage/routing.ts';
import { addressOf, conditionOf, GATEWAYS, holdsFinalizer, isGateway, isWanted } from '../stage/shape.ts';
import { perStage, type Stage } from '../stage/stage.ts';
import { servesAnother } from './deletions.ts';
import type { Invariant } from './invariant.ts';
import { isRefused } from './refusals.ts';
import { expectationOf, groupsBehind } from './served.ts';
import { canServe } from './shares.ts';

/** The names of NLBs whose creation took effect after berth had given it up. berth reports such a second NLB, and deletes it only with its Service. */
const madeLate = perStage(() => new Set<string>());

function* leaksOf(stage: Stage, life: ClusterLife, name: string) {
  const service = life.deletedAt ? undefined : life.owner(name);
  const { balancers, targetGroups, securityGroups } = resourcesOf(life, name);
  const all = [...balancers, ...targetGroups, ...securityGroups];
  if (isWanted(service)) {
    for (const each of all) {
      if ('berth/orphaned-at' in each.tags) yield `${each.name} is still marked as orphaned`;
      if (each.tags['berth/move']?.startsWith('draining') && !userOf(life.cloud, each.id)) {
        yield `${each.name} still drains`;
      }
    }
    const routing = isGateway(name) ? routingOf(life, service) : undefined;
    if (isRefused(life, service) || routing?.isAccepted === false) return;
    const balancer = balancers.find(({ hostname }) => hostname === addressOf(service));
    // A move that cannot finish keeps both its target groups, and the user's security groups may have to wait.
    if (balancer && !routing && expectationOf(life, service, balancer).reachable.length === 0) return;
    const used = balancer
      ? [balancer.id, ...balancer.groupIds, ...groupsBehind(life, balancer).map(({ id }) => id)]
      : [];
    const stuck = routing?.ports.filter(
      (each) => each.state !== 'closed' && balancer && !canServe(life, balancer, each),
    );
    used.push(
      ...targetGroups
        .filter((each) => stuck?.some(({ port }) => port === backendOf(each).port))
        .map(({ id }) => id),
    );
    if (balancers.length > 1 && balancers.some((each) => madeLate(stage).has(each.name))) return;
    for (const each of all) {
      // berth takes over nothing of a frozen port, as of a frozen Service.
      const isFrozen = stuck?.some(({ port, state }) => state === 'frozen' && port === backendOf(each).port);
      if (!used.includes(each.id) || ('berth/retained' in each.tags && !isFrozen)) {
        yield `${each.name} is unused or retained`;
      }
    }
    return;
  }
  if (service && holdsFinalizer(service)) yield 'its finalizer is still there';
  if (service && conditionOf(service)) yield 'its condition is still there';
  if (balancers.some(({ tags }) => 'service.k8s.aws/stack' in tags && 'berth/retained' in tags)) return;
  // Early in an adoption, a target group has berth's tags and its NLB does not. So it is for the source of a move.
  const fronts = life.cloud.listeners
    .all()
    .filter(({ forward }) => targetGroups.some(({ id }) => forward.some(({ arn }) => arn === id)));
  if (
    fronts.some(({ loadBalancerArn }) => servesAnother(life, loadBalancerArn)) ||
    balancers.some(({ id }) => servesAnother(life, id))
  ) {
    const marked = all.filter(({ tags }) => 'berth/orphaned-at' in tags && !('berth/retained' in tags));
    return yield* marked.map((each) => `${each.name} serves, and is marked as orphaned`);
  }
  // Such a target group stays with the other controller's NLB, which berth only reports.
  if (balancers.length === 0 && fronts.length > 0 && life.deletedAt) return;
  const retained = balancers.some(({ tags }) => 'berth/retained' in tags);
  if (!retained) return yield* all.map((each) => `${each.name} is left`);
  // `berth release` leaves traffic flowing, and so does a Service's deletion while berth is not deployed.
  if (all.some(({ tags }) => tags['berth/retained']?.startsWith('released'))) return;
  for (const group of targetGroups) {
    if (registered(group).length > 0) yield `${group.name} is retained with its targets`;
  }
}

function leaks(stage: Stage, life: ClusterLife): string[] {
  // Nothing can show that a cluster outside EKS is gone, so what it had must stay.
  if (life.deletedAt && !life.eks) return [];
  const inUse =
    servesThroughRules(stage, life) ||
    (!life.deletedAt &&
      [...life.cluster.services(), ...life.gateways()].some((each) => isBound(each) || isWanted(each)));

  const unused = resourcesOf(life, undefined).securityGroups.filter(
    ({ id }) =>
      !inUse && !hasNlb(life) && !life.cloud.loadBalancers.find(({ groupIds }) => groupIds.includes(id)),
  );
  return [
    ...[...life.apps, ...GATEWAYS].flatMap((name) =>
      [...leaksOf(stage, life, name)].map((leak) => `${name}: ${leak}`),
    ),
    ...unused.map(({ name }) => `${name} is left`),
  ];
}

export const leftovers: Invariant = {
  watch: (stage) =>
    stage.observers.push(({ call }) => {
      if (stage.isLate && call?.action === 'CreateLoadBalancer') madeLate(stage).add(call.input.Name);
      return undefined;
    }),
  leaks: (stage) => stage.lives.flatMap((life) => leaks(stage, life)),
};
