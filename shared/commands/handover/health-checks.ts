import { compact, isEqual, isUndefined, omitBy } from 'es-toolkit';
import { SECOND } from '../../core/clock.ts';
import { type HealthCheck, hasNoGroups, type TargetGroup } from '../../model/aws.ts';
import { isIpv6, parseCidr } from '../../model/cidr.ts';
import { refTo, type Step } from '../../model/steps.ts';
import { readSubnetRanges } from '../../node-rules/read-senders.ts';
import { healthCheckRanges } from '../../node-rules/rules.ts';
import type { LiveHandover } from './handover.ts';
import { backendBehind, bridgingGroup } from './nlb.ts';
import { grantOnTargets } from './node-rules.ts';

/** For a sync of the cloud provider's that began just before it was told to stop. */
const SYNC_MS = 5 * SECOND;

/** A listing may still show the check from before it was set aside, so a step that ends that does not go by one. */
export function setCheck(targetGroup: TargetGroup, to: HealthCheck): Step {
  return {
    kind: 'set-health-check',
    on: refTo('target-group', targetGroup),
    from: targetGroup.healthCheck,
    to,
  };
}

export function planCheck(targetGroup: TargetGroup, to: HealthCheck): Step[] {
  const same = isEqual(omitBy(targetGroup.healthCheck, isUndefined), omitBy(to, isUndefined));
  return same ? [] : [setCheck(targetGroup, to)];
}

async function sourcesOfChecks(handover: LiveHandover): Promise<string[]> {
  const { snapshot, fromProvider } = handover;
  const nlb = await handover.nlb();
  if (fromProvider || hasNoGroups(nlb.loadBalancer)) return readSubnetRanges(snapshot, nlb.loadBalancer);
  return compact([bridgingGroup(nlb, snapshot.cluster)]);
}

/** Admits the NLB to these checks. berth takes back a rule for a check that is set aside. */
async function admitCheck(handover: LiveHandover, checks: Map<string, HealthCheck>): Promise<void> {
  const [{ paths }, sources] = await Promise.all([handover.nlb(), sourcesOfChecks(handover)]);
  const admissions = paths.flatMap((path) => {
    const healthCheck = checks.get(path.targetGroup.arn);
    if (!healthCheck) return [];
    const backend = { ...backendBehind(path), healthCheck };
    const ranges = healthCheckRanges(backend, [backend.port]);
    const inFamily = sources.filter(
      (each) => !parseCidr(each) || isIpv6(each) === (backend.ipAddressType === 'ipv6'),
    );
    return { ...backend, rules: ranges.flatMap((range) => inFamily.map((source) => ({ ...range, source }))) };
  });
  await grantOnTargets(handover, admissions);
}

/**
 * With the policy Local, nothing answers on the health check port while the type is not LoadBalancer. If that lasted,
 * the NLB would send to every node, and those without a pod would drop. A TCP node port tells the same, and stays.
 */
export async function checkTrafficPorts(handover: LiveHandover): Promise<void> {
  const { healthCheckNodePort } = handover.service.spec;
  const affected = (await handover.nlb()).paths
    .map(({ targetGroup }) => targetGroup)
    .filter(
      ({ healthCheck, protocol }) => healthCheck.port === String(healthCheckNodePort) && protocol !== 'UDP',
    );
  if (affected.length === 0) return;
  const saved = Object.fromEntries(affected.map(({ arn, healthCheck }) => [arn, healthCheck]));
  await handover.save({ checks: { ...handover.record.checks, ...saved } });

  const plain = ({ healthCheck }: TargetGroup): HealthCheck => ({
    ...healthCheck,
    protocol: 'TCP',
    port: 'traffic-port',
    path: undefined,
    successCodes: undefined,
  });
  await admitCheck(handover, new Map(affected.map((each) => [each.arn, plain(each)])));
  // The cloud provider replaces a target group whose check has another protocol than its own.
  if (handover.fromProvider) await handover.ctx.clock.sleep(SYNC_MS, handover.ctx.signal);
  await handover.perform(affected.flatMap((each) => planCheck(each, plain(each))));
}

/** Puts back the checks that `checkTrafficPorts` set aside, unless their port is another Service's by now. */
export async function restoreChecks(handover: LiveHandover): Promise<void> {
  const saved = Object.entries(handover.record.checks);
  if (saved.length === 0) return;
  const valid = new Map(
    saved.filter(([, { port }]) => port === String(handover.service.spec.healthCheckNodePort)),
  );
  const steps = (await handover.nlb()).targetGroups.flatMap((each): Step[] => {
    const to = valid.get(each.arn);
    return to ? [setCheck(each, to)] : [];
  });
  await admitCheck(handover, valid);
  await handover.perform(steps);
  await handover.save({ checks: {} });
}
