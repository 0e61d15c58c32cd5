import { unlessGone } from '../aws/call.ts';
import { isActive, type Tagged, type TargetGroup } from '../model/aws.ts';
import { type BoundGroup, hasBindings, serviceAccepted } from '../model/binding.ts';
import type { Service, ServiceName } from '../model/kubernetes.ts';
import { fullName } from '../model/service.ts';
import { refTo, type Step } from '../model/steps.ts';
import { TAG } from '../model/tags.ts';
import { ofKind, type Resource } from '../model/resources.ts';
import { planTargetSync } from '../load-balancer/plan/target-groups.ts';
import { type Bindings, isCalled, resolveBindings } from './resolve.ts';
import { targetsOfBound, withProgress } from '../targets/found-targets.ts';
import type { ParsedService } from '../sources/service/parse.ts';
import { NO_BACKENDS } from '../targets/wanted.ts';
import { withRegistered } from '../targets/read-backends.ts';
import { withTargets } from '../load-balancer/read.ts';
import { strangersAmong } from '../targets/own-targets.ts';
import type { ClusterSnapshot } from '../cluster/snapshot.ts';

/** The target groups that a Service is bound to, from the listings and their tags. */
export async function readBindings(
  { inventory, settings }: ClusterSnapshot,
  service: ParsedService,
): Promise<Bindings> {
  if (!hasBindings(service)) return { groups: [], problems: [], warnings: [] };

  const names = [
    ...(service.entries ?? []).map(({ group }) => group),
    ...(service.bound?.groups ?? []).map(({ arn }) => arn),
  ];
  const [all, loadBalancers] = await Promise.all([inventory.targetGroups(), inventory.loadBalancers()]);
  const found = await inventory.tagged(all.filter((each) => names.some((name) => isCalled(each, name))));
  return resolveBindings(service, found, loadBalancers, settings);
}

/** For a Service that berth no longer serves: what empties its groups, and those that are not done with yet. */
export async function assessLeaving(
  snapshot: ClusterSnapshot,
  service: Service,
): Promise<{ steps: Step[]; left: BoundGroup[] }> {
  const { inventory } = snapshot;
  const { groups } = await readBindings(snapshot, { ...service, errors: [], warnings: [], entries: [] });
  const bound = await withTargets(inventory, groups);
  const backends = await withRegistered(snapshot, service, NO_BACKENDS, bound);
  return {
    steps: planTargetSync(bound, targetsOfBound(bound, service, backends)),
    // What a lagging listing hides of a Service that goes, a sweep finds. For one that stays, nothing would.
    left: service.terminating ? [] : withProgress(bound, service, backends, inventory.aws.clock.now()),
  };
}

export interface Stranded {
  service: string;
  /** Takes this cluster's nodes and pods out of the group. */
  step: Step & { kind: 'deregister' };
}

/**
 * What Services that were deleted by force have left in their owners' groups. With the record gone, only the consent
 * tag tells of a binding, so no target is touched that is not this cluster's.
 */
export async function readStranded(
  snapshot: ClusterSnapshot,
  groups: Tagged<TargetGroup>[],
  isGone: (name: ServiceName) => boolean,
): Promise<Stranded[]> {
  const { inventory, settings } = snapshot;
  const stranded: Stranded[] = [];
  for (const group of groups) {
    const name = serviceAccepted(group.tags, settings.clusterName);
    if (!name || !isGone(name) || TAG.cluster in group.tags) continue;
    const registered = ((await unlessGone(inventory.targets(group.arn))) ?? []).filter(isActive);
    const strangers = await strangersAmong(snapshot, name.namespace, registered);
    const targets = registered
      .filter(({ id }) => !strangers.has(id))
      .map(({ id, port, zone }) => ({ id, port, zone }));
    const step = { kind: 'deregister', on: refTo('target-group', group), targets } as const;
    if (targets.length > 0) stranded.push({ service: fullName(name), step });
  }
  return stranded;
}

/** Of a sweep's reading of the whole VPC. */
export function strandedIn(
  snapshot: ClusterSnapshot,
  resources: Resource[],
  services: Service[],
): Promise<Stranded[]> {
  const present = new Set(services.map(fullName));
  return readStranded(snapshot, ofKind('target-group', resources), (name) => !present.has(fullName(name)));
}
