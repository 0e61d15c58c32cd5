import { ANNOTATIONS } from './annotations.ts';
import { DELETION_PROTECTION } from './attributes.ts';
import { contains } from './cidr.ts';
import type { Observed, Target } from './cloud.ts';
import type { Desired, DesiredListener } from './desired.ts';
import { sameOwner } from './ownership.ts';
import type { Spec } from './spec.ts';
import { describeCheck, some } from './steps.ts';
import { TAG } from './tags.ts';
import { isActive, type Backends } from './targets.ts';

/** Warnings about what berth will build as asked, but is known to fail. */

export function uncheckableUdp(port: number): string {
  return (
    `UDP port ${port} has no usable health check: AWS checks over TCP or HTTP only, and by default on the ` +
    `traffic port. Set ${ANNOTATIONS.healthPort.name} to a TCP port of the same pods.`
  );
}

function zoneOf({ id, zone }: Target, { instances, subnets }: Backends): string | undefined {
  if (zone) return undefined;
  if (id.startsWith('i-')) return instances.get(id)?.zone;
  return subnets.find(({ cidrs }) => cidrs.some((cidr) => contains(cidr, id)))?.zone;
}

function uncoveredZones({ loadBalancer, listeners }: Desired, backends: Backends): string[] {
  const covered = loadBalancer.placements.map(({ zone }) => zone);
  const zones = listeners.flatMap(({ group }) =>
    group.wanted.targets.flatMap((target) => zoneOf(target, backends) ?? []),
  );
  const uncovered = [...new Set(zones)].filter((zone) => !covered.includes(zone)).sort();
  if (uncovered.length === 0) return [];
  return [
    `Targets in ${uncovered.join(', ')} get no traffic, because the NLB is only in ${covered.sort().join(', ')}. ` +
      `List a subnet of every zone in ${ANNOTATIONS.subnets.name}.`,
  ];
}

/** Whether a group has targets, and every one of them has failed its check. */
function allUnhealthy({ targets = [] }: Observed['targetGroups'][number]): boolean {
  const active = targets.filter((target) => isActive(target) && target.state !== 'unused');
  return active.length > 0 && active.every(({ state }) => state.startsWith('unhealthy'));
}

/** For a Service with nothing left to change. Before that, a change may be the very cure. */
export function adviseOnHealth({ listeners }: Desired, observed: Observed, { slices }: Backends): string[] {
  if (!slices.some(({ endpoints }) => endpoints.some(({ ready }) => ready))) return [];
  const failing = observed.targetGroups.filter(allUnhealthy).map(({ name }) => name);
  return listeners
    .filter((listener) => failing.includes(listener.group.name) && !isUncheckable(listener))
    .map(
      ({ port, group }) =>
        `Port ${port} has ready pods but no healthy target. The check is ${describeCheck(group.healthCheck)}: ` +
        'see that something answers there, and that no firewall or network policy drops it.',
    );
}

function isUncheckable({ protocol, group }: DesiredListener): boolean {
  return protocol === 'UDP' && group.healthCheck.port === 'traffic-port';
}

export function advise(spec: Spec, want: Desired, observed: Observed, backends: Backends): string[] {
  const have = observed.loadBalancer;
  const warnings = [
    ...want.listeners.filter(isUncheckable).map(({ port }) => uncheckableUdp(port)),
    ...uncoveredZones(want, backends),
  ];
  const foreign = have?.listeners?.filter(({ tags }) => !sameOwner(tags, have.tags)) ?? [];
  if (foreign.length > 0) {
    warnings.push(
      `The NLB has listeners that berth did not make, and leaves: ${some(foreign.map(({ port }) => String(port)))}.`,
    );
  }
  if (have?.attributes?.[DELETION_PROTECTION] === 'true' && spec.attributes[DELETION_PROTECTION] !== 'true') {
    warnings.push(
      `Deletion protection stays on, because berth never switches it off; the NLB will be tagged ${TAG.retained} ` +
        'when the Service goes. To end that, switch it off in AWS.',
    );
  }
  if (!spec.values.eipAllocations && have?.placements.some(({ allocationId }) => allocationId)) {
    warnings.push(
      `The NLB keeps its Elastic IPs without ${ANNOTATIONS.eipAllocations.name}: AWS cannot take them off.`,
    );
  }
  if (
    spec.targetType === 'ip' &&
    backends.slices.some(({ endpoints }) => endpoints.some(({ pod }) => !pod))
  ) {
    warnings.push(
      'Endpoints that are not pods are not registered as IP targets. Use instance targets for them.',
    );
  }
  return warnings;
}
