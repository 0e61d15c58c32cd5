import { compact, isEqual, isUndefined, omitBy } from 'es-toolkit';
import { hasNoGroups, type HealthCheck, type TargetGroup } from '../../model/aws.ts';
import { isIpv6, parseCidr } from '../../model/cidr.ts';
import { rulesFrom } from '../../model/rules.ts';
import type { Service } from '../../model/service.ts';
import { refTo, type Step } from '../../model/steps.ts';
import { readSubnetRanges } from '../../node-rules/read-senders.ts';
import { checkRanges, receiverOf } from '../../node-rules/rules.ts';
import type { LiveHandover } from './handover.ts';
import { backendBehind, bridgingGroup } from './nlb.ts';
import { grantOnTargets } from './node-rules.ts';
import type { Peer } from './peer.ts';

/** Sets the check whatever AWS lists. A listing may lag, and show the check that is being restored. */
export function setCheck(group: TargetGroup, to: HealthCheck): Step {
  return { kind: 'set-health-check', on: refTo('target-group', group), from: group.healthCheck, to };
}

export function planCheck(targetGroup: TargetGroup, to: HealthCheck): Step[] {
  const same = isEqual(omitBy(targetGroup.healthCheck, isUndefined), omitBy(to, isUndefined));
  return same ? [] : [setCheck(targetGroup, to)];
}

/** Lets these checks, by target group ARN, reach the targets. berth revokes the rule of a check that is not in use. */
async function admitChecks(
  handover: LiveHandover,
  peer: Peer,
  checks: Map<string, HealthCheck>,
): Promise<void> {
  const nlb = await handover.nlb();
  const sources =
    peer.admitsByAddress || hasNoGroups(nlb.loadBalancer)
      ? await readSubnetRanges(handover.snapshot, nlb.loadBalancer)
      : compact([bridgingGroup(nlb, handover.snapshot.cluster)]);
  const admissions = nlb.paths.flatMap((path) => {
    const healthCheck = checks.get(path.targetGroup.arn);
    if (!healthCheck) return [];
    const backend = backendBehind(path, handover.service);
    const inFamily = sources.filter(
      (each) => !parseCidr(each) || isIpv6(each) === (backend.ipAddressType === 'ipv6'),
    );
    return { backend, rules: rulesFrom(inFamily, checkRanges(receiverOf(backend, healthCheck))) };
  });
  await grantOnTargets(handover, admissions);
}

export function checksLocally({ healthCheck, protocol }: TargetGroup, { spec }: Service): boolean {
  return healthCheck.port === String(spec.healthCheckNodePort) && protocol !== 'UDP';
}

/**
 * With the policy Local, nothing answers on the health check port while the type is not LoadBalancer. With every node
 * unhealthy, the NLB would also send to nodes without a pod. So check the TCP node port meanwhile, which stays open.
 */
export async function checkTrafficPorts(handover: LiveHandover, peer: Peer): Promise<void> {
  const affected = (await handover.nlb()).paths
    .map(({ targetGroup }) => targetGroup)
    .filter((each) => checksLocally(each, handover.service));
  if (affected.length === 0) return;
  const saved = Object.fromEntries(affected.map(({ arn, healthCheck }) => [arn, healthCheck]));
  await handover.save({ checks: { ...handover.record.checks, ...saved } });

  const onTrafficPort = { protocol: 'TCP', port: 'traffic-port', path: undefined, successCodes: undefined };
  const plain = ({ healthCheck }: TargetGroup): HealthCheck => ({ ...healthCheck, ...onTrafficPort });
  await admitChecks(handover, peer, new Map(affected.map((each) => [each.arn, plain(each)])));
  // A sync that is still running could replace a target group whose check has changed.
  if (peer.lastSyncMs > 0) await handover.ctx.clock.sleep(peer.lastSyncMs, handover.ctx.signal);
  await handover.perform(affected.flatMap((each) => planCheck(each, plain(each))));
}

/** Puts back the checks that `checkTrafficPorts` replaced, unless the Service has lost that health check port. */
export async function restoreChecks(handover: LiveHandover, peer: Peer): Promise<void> {
  const saved = Object.entries(handover.record.checks);
  if (saved.length === 0) return;
  const ownPort = String(handover.service.spec.healthCheckNodePort);
  const valid = new Map(saved.filter(([, { port }]) => port === ownPort));
  const steps = (await handover.nlb()).targetGroups.flatMap((each): Step[] => {
    const to = valid.get(each.arn);
    return to ? [setCheck(each, to)] : [];
  });
  await admitChecks(handover, peer, valid);
  await handover.perform(steps);
  await handover.save({ checks: {} });
}
