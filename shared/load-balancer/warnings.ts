// Warnings about what berth will build as asked, but is known to fail.
import { compact, difference, uniq } from 'es-toolkit';
import { listSome } from '../core/text.ts';
import { DELETION_PROTECTION, hasNoGroups, type ObservedState } from '../model/aws.ts';
import { EVERYONE } from '../model/cidr.ts';
import type { DesiredState, DesiredTargetGroup } from '../model/desired.ts';
import { type Diagnostic, diagnostic } from '../model/diagnostic.ts';
import { sameOwner } from '../model/owner-tags.ts';
import { TAG } from '../model/tags.ts';
import { ANNOTATIONS, AWS_PREFIX } from '../annotations/annotations.ts';
import { PRESERVE_CLIENT_IP, preservesClientIp, SECONDARY_IPS } from '../annotations/attributes.ts';
import type { ServiceConfig } from '../sources/service/config.ts';
import { poolOf } from '../targets/node-pool.ts';
import type { BackendState } from '../targets/wanted.ts';

export function uncheckableUdp(port: number): Diagnostic {
  const message =
    `UDP port ${port} has no usable health check: AWS checks over TCP or HTTP only, and by default on the ` +
    `traffic port. Set ${ANNOTATIONS.healthPort.name} to a TCP port of the same pods.`;
  return diagnostic('HealthCheck', message);
}

export function isUncheckable({
  backend,
  healthCheck,
}: Pick<DesiredTargetGroup, 'backend' | 'healthCheck'>): boolean {
  return backend.protocol === 'UDP' && healthCheck.port === 'traffic-port';
}

function uncoveredZones(want: DesiredState, backends: BackendState): Diagnostic[] {
  const covered = want.loadBalancer.subnetMappings.map(({ zone }) => zone).sort();
  const zones = want.targetGroups.flatMap(({ backend, wanted }) =>
    backend.targetType === 'ip'
      ? wanted.targets.flatMap(({ id, zone }) => (!zone && wanted.answering.get(id)) || [])
      : poolOf(backends, backend.nodeLabels).runningZones,
  );
  const uncovered = difference(uniq(zones), covered).sort();
  const { name } = ANNOTATIONS.subnets;
  const message =
    `Targets in ${uncovered.join(', ')} get no traffic, because the NLB is only in ${covered.join(', ')}. ` +
    `List a subnet of every zone in ${name}.`;
  return uncovered.length > 0 ? [diagnostic('UncoveredZones', message, name)] : [];
}

export function noNodeSecurityGroup(targets: string[], clusterName: string): Diagnostic[] {
  const message =
    `berth cannot tell which security group should admit the NLB to ${listSome(targets.toSorted())}. ` +
    `Tag one of their groups kubernetes.io/cluster/${clusterName}, or set nodeSecurityGroupId.`;
  return targets.length > 0 ? [diagnostic('NoNodeSecurityGroup', message)] : [];
}

/** Whether a warning about the annotations is true of this NLB. Two of them take it to have security groups. */
export function holdsFor({ field }: Diagnostic, { loadBalancer }: ObservedState): boolean {
  const aboutGroups = [ANNOTATIONS.manageNodeRules.name, `${AWS_PREFIX}disable-nlb-sg`];
  return !hasNoGroups(loadBalancer) || !aboutGroups.includes(field ?? '');
}

/** Without security groups only the targets can filter, and only if they see the clients' addresses. */
function unfiltered({ sources, values }: ServiceConfig, want: DesiredState): Diagnostic[] {
  if (sources.length === 0 || sources.some((each) => EVERYONE.includes(each))) return [];
  const blind = want.targetGroups.filter(
    ({ backend, attributes }) => !preservesClientIp(backend, attributes),
  );
  const why =
    values.manageNodeRules === false
      ? `${ANNOTATIONS.manageNodeRules.name} is false. Put them in the targets' security groups yourself`
      : blind.length > 0
        ? `the targets of port ${listSome(blind.map(({ role }) => role))} do not see the clients' addresses. Set ${PRESERVE_CLIENT_IP}=true in ${ANNOTATIONS.targetGroupAttributes.name}`
        : values.ipAddressType === 'dualstack' &&
          "clients of the other address family reach the targets from the NLB's own address";
  const message = `The source ranges do not keep everybody else out: the NLB has no security group, and ${why}.`;
  return why ? [diagnostic('NoEffect', message, 'spec.loadBalancerSourceRanges')] : [];
}

/** `changingHands` is for a handover, which has protection and listeners of its own. */
export function stateWarnings(
  config: ServiceConfig,
  want: DesiredState,
  { loadBalancer: have }: ObservedState,
  backends: BackendState,
  changingHands = false,
): Diagnostic[] {
  const foreign = have?.listeners?.filter(({ tags }) => !changingHands && !sameOwner(tags, have.tags)) ?? [];
  const keepsProtection =
    !changingHands &&
    have?.attributes?.[DELETION_PROTECTION] === 'true' &&
    config.attributes[DELETION_PROTECTION] !== 'true';
  const keepsElasticIps =
    !config.values.eipAllocations && want.loadBalancer.subnetMappings.some((each) => each.allocationId);
  const endpoints = backends.slices.flatMap((slice) => slice.endpoints);
  const skipsEndpoints = config.targetType === 'ip' && endpoints.some(({ pod }) => !pod);
  const leftAsItIs = compact([
    foreign.length > 0 &&
      `The NLB has listeners that berth did not make, and leaves: ${listSome(foreign.map(({ port }) => String(port)))}.`,
    keepsProtection &&
      `Deletion protection stays on, because berth never switches it off; the NLB will be tagged ${TAG.retained} ` +
        'when the Service goes. To end that, switch it off in AWS.',
    SECONDARY_IPS in config.attributes &&
      !(SECONDARY_IPS in want.loadBalancer.attributes) &&
      `The NLB keeps ${SECONDARY_IPS}=${have?.attributes?.[SECONDARY_IPS]}: AWS cannot lower it.`,
    keepsElasticIps &&
      `The NLB keeps its Elastic IPs without ${ANNOTATIONS.eipAllocations.name}: AWS cannot take them off.`,
    skipsEndpoints &&
      'Endpoints that are not pods are not registered as IP targets. Use instance targets for them.',
  ]);
  return [
    ...want.targetGroups.filter(isUncheckable).map(({ backend }) => uncheckableUdp(backend.servicePort)),
    ...uncoveredZones(want, backends),
    ...(hasNoGroups(have) ? unfiltered(config, want) : []),
    ...leftAsItIs.map((message) => diagnostic('LeftAsItIs', message)),
  ];
}
