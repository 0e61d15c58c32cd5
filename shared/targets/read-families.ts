// Chooses the address family of the target groups that could have either.
import { maxBy, sortBy } from 'es-toolkit';
import type { OwnerInCluster } from '../cluster/snapshot.ts';
import type { Backend } from '../model/backend.ts';
import { type Group, isDraining, ownGroup } from '../model/group.ts';
import { type OwnGroupSpec, ownSpecs } from '../model/intent.ts';
import { moveTime } from '../model/moves.ts';
import { ownerFor } from '../model/names.ts';
import { type BackendState, stateOf } from './backends.ts';
import { readBackends } from './read-backends.ts';
import { wantedTargets } from './wanted.ts';

function countTargets(backend: Backend, state: BackendState): number {
  const { targets } = wantedTargets(backend, state);
  if (backend.targetType === 'ip' || backend.ipAddressType === 'ipv4') return targets.length;
  return targets.filter(({ id }) => state.instances.get(id)?.hasPrimaryIpv6).length;
}

/** A group keeps its family while that has targets. Otherwise the family with more targets wins, or else IPv6. */
function familyOf({ role, backend }: OwnGroupSpec, groups: Group[], state: BackendState): string {
  const count = (ipAddressType: string): number => countTargets({ ...backend, ipAddressType }, state);
  const alike = groups.filter((each) => each.targetType === backend.targetType && !isDraining(each));
  // A new port follows the other ports, and a move that has begun is finished.
  const present = sortBy(alike, [
    (each) => Number(each.role !== role),
    ({ tags }) => Number(!moveTime(tags, 'warming-since')),
  ]).map((each) => each.ipAddressType);
  return present.find(count) ?? maxBy([...present, 'ipv6', 'ipv4'], count) ?? backend.ipAddressType;
}

/** The owner, with the family of each of its own target groups settled. */
export async function withFamilies<T extends OwnerInCluster>(subject: T): Promise<T> {
  const { snapshot, intent } = subject;
  const open = ownSpecs(intent).filter(({ mayUseIpv4 }) => mayUseIpv4);
  if (open.length === 0) return subject;
  const [owned, backends] = await Promise.all([
    snapshot.inventory.ownedTargetGroups(ownerFor(intent.owner, snapshot.cluster)),
    readBackends(snapshot, open),
  ]);
  const groups = owned.map((each) => ownGroup(each, intent));
  const targetGroups = intent.targetGroups.map((spec) => {
    if (spec.source !== 'own' || !spec.mayUseIpv4) return spec;
    const ipAddressType = familyOf(spec, groups, stateOf(backends, spec.backend.service));
    return { ...spec, backend: { ...spec.backend, ipAddressType } };
  });
  return { ...subject, intent: { ...intent, targetGroups } };
}
