// Warnings about what berth will build as asked, but is known to fail.
import { difference, uniq } from 'es-toolkit';
import { listSome } from '../core/text.ts';
import {
  DELETION_PROTECTION,
  isActive,
  type ObservedState,
  type ObservedTargetGroup,
  type Target,
} from '../model/aws.ts';
import { contains } from '../model/cidr.ts';
import { describeCheck } from '../model/describe.ts';
import { type DesiredState, type DesiredTargetGroup, findTargetGroup } from '../model/desired.ts';
import { type Diagnostic, diagnostic } from '../model/diagnostic.ts';
import { sameOwner } from '../model/owner-tags.ts';
import { TAG } from '../model/tags.ts';
import { ANNOTATIONS } from './annotations.ts';
import type { ServiceConfig } from './config.ts';
import type { BackendState } from './targets.ts';

export function uncheckableUdp(port: number): Diagnostic {
  return diagnostic(
    'HealthCheck',
    `UDP port ${port} has no usable health check: AWS checks over TCP or HTTP only, and by default on the ` +
      `traffic port. Set ${ANNOTATIONS.healthPort.name} to a TCP port of the same pods.`,
  );
}

function isUncheckable({ backend, healthCheck }: DesiredTargetGroup): boolean {
  return backend.protocol === 'UDP' && healthCheck.port === 'traffic-port';
}

function zoneOf({ id, zone }: Target, { instances, subnets }: BackendState): string | undefined {
  if (zone) return undefined;
  if (id.startsWith('i-')) return instances.get(id)?.zone;
  return subnets.find(({ cidrs }) => cidrs.some((cidr) => contains(cidr, id)))?.zone;
}

function uncoveredZones({ loadBalancer, targetGroups }: DesiredState, backends: BackendState): Diagnostic[] {
  const covered = loadBalancer.subnetMappings.map(({ zone }) => zone).sort();
  const zones = targetGroups.flatMap(({ wanted }) =>
    wanted.targets.flatMap((each) => zoneOf(each, backends) ?? []),
  );
  const uncovered = difference(uniq(zones), covered).sort();
  const { name } = ANNOTATIONS.subnets;
  const message =
    `Targets in ${uncovered.join(', ')} get no traffic, because the NLB is only in ${covered.join(', ')}. ` +
    `List a subnet of every zone in ${name}.`;
  return uncovered.length > 0 ? [diagnostic('UncoveredZones', message, name)] : [];
}

/** Whether a group has targets, and every one of them has failed its check. */
function allUnhealthy(group: ObservedTargetGroup | undefined): boolean {
  const active = (group?.targets ?? []).filter((target) => isActive(target) && target.state !== 'unused');
  return active.length > 0 && active.every(({ state }) => state.startsWith('unhealthy'));
}

/** For a Service with nothing left to change. Before that, a change may be the very cure. */
export function healthWarnings(
  want: DesiredState,
  observed: ObservedState,
  { slices }: BackendState,
): Diagnostic[] {
  if (!slices.some(({ endpoints }) => endpoints.some(({ ready }) => ready))) return [];
  return want.targetGroups
    .filter((group) => allUnhealthy(findTargetGroup(observed.targetGroups, group)) && !isUncheckable(group))
    .map(({ role, healthCheck }) =>
      diagnostic(
        'HealthCheck',
        `Port ${role} has ready pods but no healthy target. The check is ${describeCheck(healthCheck)}: ` +
          'see that something answers there, and that no firewall or network policy drops it.',
      ),
    );
}

export function stateWarnings(
  config: ServiceConfig,
  want: DesiredState,
  { loadBalancer: have }: ObservedState,
  backends: BackendState,
): Diagnostic[] {
  const warnings = [
    ...want.targetGroups.filter(isUncheckable).map(({ backend }) => uncheckableUdp(backend.servicePort)),
    ...uncoveredZones(want, backends),
  ];
  const left = (message: string): number => warnings.push(diagnostic('LeftAsItIs', message));
  const foreign = have?.listeners?.filter(({ tags }) => !sameOwner(tags, have.tags)) ?? [];
  if (foreign.length > 0) {
    left(
      `The NLB has listeners that berth did not make, and leaves: ${listSome(foreign.map(({ port }) => String(port)))}.`,
    );
  }
  if (
    have?.attributes?.[DELETION_PROTECTION] === 'true' &&
    config.attributes[DELETION_PROTECTION] !== 'true'
  ) {
    left(
      `Deletion protection stays on, because berth never switches it off; the NLB will be tagged ${TAG.retained} ` +
        'when the Service goes. To end that, switch it off in AWS.',
    );
  }
  if (!config.values.eipAllocations && have?.subnetMappings.some(({ allocationId }) => allocationId)) {
    left(
      `The NLB keeps its Elastic IPs without ${ANNOTATIONS.eipAllocations.name}: AWS cannot take them off.`,
    );
  }
  if (
    config.targetType === 'ip' &&
    backends.slices.some(({ endpoints }) => endpoints.some(({ pod }) => !pod))
  ) {
    left('Endpoints that are not pods are not registered as IP targets. Use instance targets for them.');
  }
  return warnings;
}
