import { differenceBy, intersectionBy, partition, uniq } from 'es-toolkit';
import {
  AUTO_ASSIGNED,
  isSwap,
  type ObservedLoadBalancer,
  type RegisteredTarget,
  servingIn,
  type SubnetMapping,
  targetLabel,
} from '../../model/aws.ts';
import type { WantedTargets } from '../../model/backend.ts';
import type { DesiredLoadBalancer, DesiredState } from '../../model/desired.ts';
import { concerning } from '../../model/diagnostic.ts';
import type { Group, ObservedState } from '../../model/group.ts';
import { canTakeOver, heldTargets, liveTargets } from '../../model/health.ts';
import { frozenPorts } from '../../model/intent.ts';
import { leftSubnet, leftSubnetTag } from '../../model/moves.ts';
import type { Plan, Wait } from '../../model/plan.ts';
import { refTo, type Step } from '../../model/steps.ts';
import { planUntag } from '../../model/tag-steps.ts';
import { TAG } from '../../model/tags.ts';
import type { Route } from './routes.ts';

/** Changes an NLB's subnets. Targets in a zone that it has left get no traffic, even with cross-zone balancing. */

const zoneOf = ({ zone }: SubnetMapping): string => zone;

/** Without `wanted`, as for an inherited group that is being replaced, berth does not know the targets' zones. */
function servesWithout(zones: string[], registered: RegisteredTarget[], wanted?: WantedTargets): boolean {
  if (!wanted) return canTakeOver([], liveTargets(registered));
  // A target that this plan deregisters does not count as serving its zone.
  const staying = intersectionBy(
    registered,
    [...wanted.targets, ...heldTargets(registered, wanted)],
    targetLabel,
  );
  const isElsewhere = (id: string): boolean => ![undefined, ...zones].includes(wanted.answering.get(id));
  return canTakeOver(...partition(liveTargets(staying, wanted), ({ id }) => isElsewhere(id)));
}

/** A target group that gets connections, or is about to. */
interface Carrier {
  port: number;
  targetGroup: Group;
  wanted?: WantedTargets;
}

function carriersOn({ listener: { port }, current, shares }: Route): Carrier[] {
  const arriving = shares.flatMap(({ found, isWarming }) => (found && !isWarming ? found : []));
  return uniq([...servingIn(current), ...arriving]).map((targetGroup) => ({
    port,
    targetGroup,
    wanted: shares.find(({ found }) => found === targetGroup)?.desired.wanted ?? targetGroup.wanted,
  }));
}

/** A frozen port has no route, and goes on serving. */
export function carriersOf(want: DesiredState, have: ObservedState, routes: Route[]): Carrier[] {
  const frozen = have.loadBalancer?.listeners?.filter(({ port }) => frozenPorts(want).includes(port)) ?? [];
  const ofFrozen = frozen.flatMap(({ port, forward }) =>
    have.targetGroups
      .filter(({ arn }) => servingIn(forward).includes(arn))
      .map((targetGroup) => ({ port, targetGroup, wanted: targetGroup.wanted })),
  );
  return [...routes.flatMap(carriersOn), ...ofFrozen].filter((each) => each.targetGroup.source !== 'guest');
}

/** The wait for a port that would have no healthy target without these zones, if there is such a port. */
function zonesInUse(zones: string[], carriers: Carrier[]): Omit<Wait, 'deferred'> | undefined {
  const needy = carriers.find(
    ({ targetGroup, wanted }) => !servesWithout(zones, targetGroup.targets ?? [], wanted),
  );
  if (!needy) return undefined;
  const message =
    `The subnet change takes the NLB out of ${zones.join(', ')}, and port ${needy.port} has no healthy ` +
    'target in its other zones. The change goes ahead once there is one.';
  return {
    ...concerning('ZoneInUse', String(needy.port), message),
    awaited: [refTo('target-group', needy.targetGroup)],
  };
}

export const leavesZone = (step: Step): boolean =>
  step.kind === 'set-subnets' && step.to.length < step.from.length;

/** The subnet that an unfinished swap has left, while its zone is still missing. */
function missingSubnet({ tags, subnetMappings }: ObservedLoadBalancer): SubnetMapping[] {
  const left = leftSubnet(tags);
  return differenceBy(left ? [left] : [], subnetMappings, zoneOf);
}

/** Takes the NLB back to the subnet that it has left, if its owner is refused in the middle of a swap. */
export function planReturn(have: ObservedLoadBalancer | undefined): Step[] {
  if (!have) return [];
  const [on, from, missing] = [refTo('load-balancer', have), have.subnetMappings, missingSubnet(have)];
  return missing.length > 0 ? [{ kind: 'set-subnets', on, from, to: [...from, ...missing] }] : [];
}

/** Adds zones, then leaves zones, then swaps one subnet at a time. Switching source NAT off is not part of this. */
export function planSubnets(
  have: ObservedLoadBalancer,
  want: DesiredLoadBalancer,
  carriers: Carrier[],
): Plan {
  const on = refTo('load-balancer', have);
  const steps: Step[] = [];
  let at = have.subnetMappings;
  const go = (
    to: SubnetMapping[],
    more: { ipv6SourceNat?: boolean; restore?: SubnetMapping[] } = {},
  ): void => {
    steps.push({ kind: 'set-subnets', on, from: at, to, ...more });
    at = to;
  };
  let wait: (Omit<Wait, 'deferred'> & { from: number }) | undefined;
  const left: string[] = [];
  const leave = (mappings: SubnetMapping[]): void => {
    left.push(...mappings.map(zoneOf));
    const cause = !wait && mappings.length > 0 && zonesInUse(left, carriers);
    if (cause) wait = { ...cause, from: steps.length };
  };

  const added = differenceBy(want.subnetMappings, at, zoneOf);
  const dropped = differenceBy(at, want.subnetMappings, zoneOf);
  const startsNat = want.ipv6SourceNat && !have.ipv6SourceNat;
  if (added.length > 0 || startsNat) {
    const withNat = (each: SubnetMapping): SubnetMapping =>
      want.subnetMappings.find(({ subnetId }) => subnetId === each.subnetId) ?? {
        ...each,
        sourceNatPrefix: AUTO_ASSIGNED,
      };
    const missing = missingSubnet(have).filter(({ zone }) => added.some((each) => each.zone === zone));
    const restore = missing.length > 0 ? [...at, ...missing] : undefined;
    go([...(startsNat ? at.map(withNat) : at), ...added], { ipv6SourceNat: startsNat || undefined, restore });
  }
  steps.push(...planUntag(on, have.tags, [TAG.leftSubnet]));

  leave(dropped);
  if (dropped.length > 0) go(differenceBy(at, dropped, zoneOf));

  // AWS swaps a subnet in two calls: one leaves its zone and one comes back.
  for (const mapping of want.subnetMappings.filter((each) => isSwap(each, at))) {
    const [restore, old] = [at, at.find(({ zone }) => zone === mapping.zone) ?? mapping];
    leave([old]);
    steps.push({ kind: 'tag', on, from: {}, to: leftSubnetTag(old) });
    go(differenceBy(at, [old], zoneOf));
    go([...at, mapping], { restore });
    steps.push({ kind: 'untag', on, keys: [TAG.leftSubnet] });
  }
  if (!wait) return { steps, waitingFor: [] };
  const { from, ...cause } = wait;
  return { steps: steps.slice(0, from), waitingFor: [{ ...cause, deferred: steps.slice(from) }] };
}
