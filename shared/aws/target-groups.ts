import * as elb from '@aws-sdk/client-elastic-load-balancing-v2';
import { chunk, partition } from 'es-toolkit';
import { asFailure, Failure, hasCode, messageOf } from '../core/failure.ts';
import { withFullStop } from '../core/text.ts';
import type { CallContext } from '../core/retry.ts';
import type { HealthCheck, RegisteredTarget, Target, TargetGroup } from '../model/aws.ts';
import type { DesiredTargetGroup } from '../model/desired.ts';
import { allPages, type Aws, call, unlessGone, writeElb } from './call.ts';
import { toPairs } from './pairs.ts';

const BATCH_SIZE = 200;
/** Enough to find two bad targets in a batch by halving it. */
const MAX_REFUSED_CALLS = 16;

const RAISE_QUOTA =
  'See "Targets per Availability Zone per Network Load Balancer" and its like in Service Quotas.';

function toTargetGroup(found: elb.TargetGroup): TargetGroup {
  const protocol = found.HealthCheckProtocol ?? 'TCP';
  return {
    arn: found.TargetGroupArn ?? '',
    name: found.TargetGroupName ?? '',
    vpcId: found.VpcId ?? '',
    protocol: found.Protocol ?? '',
    port: found.Port ?? 0,
    targetType: found.TargetType ?? 'instance',
    ipAddressType: found.IpAddressType ?? 'ipv4',
    healthCheck: {
      protocol,
      port: found.HealthCheckPort ?? 'traffic-port',
      ...(protocol !== 'TCP' && { path: found.HealthCheckPath, successCodes: found.Matcher?.HttpCode }),
      interval: found.HealthCheckIntervalSeconds ?? 0,
      timeout: found.HealthCheckTimeoutSeconds ?? 0,
      healthyThreshold: found.HealthyThresholdCount ?? 0,
      unhealthyThreshold: found.UnhealthyThresholdCount ?? 0,
    },
    loadBalancerArns: found.LoadBalancerArns ?? [],
  };
}

function healthInput(check: HealthCheck): Omit<elb.ModifyTargetGroupInput, 'TargetGroupArn'> {
  return {
    HealthCheckProtocol: check.protocol as elb.ProtocolEnum,
    HealthCheckPort: check.port,
    HealthCheckPath: check.path,
    Matcher: check.successCodes ? { HttpCode: check.successCodes } : undefined,
    HealthCheckIntervalSeconds: check.interval,
    HealthCheckTimeoutSeconds: check.timeout,
    HealthyThresholdCount: check.healthyThreshold,
    UnhealthyThresholdCount: check.unhealthyThreshold,
  };
}

export async function listTargetGroups(aws: Aws): Promise<TargetGroup[]> {
  const pages = await allPages(aws, aws.elb, elb.DescribeTargetGroupsCommand, { PageSize: 400 });
  return pages.flatMap((page) => page.TargetGroups ?? []).map(toTargetGroup);
}

/** Success may return a target group that was already there. The caller must check its tags. */
export async function createTargetGroup(aws: Aws, spec: DesiredTargetGroup): Promise<TargetGroup> {
  const command = new elb.CreateTargetGroupCommand({
    Name: spec.name,
    VpcId: aws.vpcId,
    Protocol: spec.backend.protocol as elb.ProtocolEnum,
    Port: spec.backend.port,
    TargetType: spec.backend.targetType as elb.TargetTypeEnum,
    IpAddressType: spec.backend.ipAddressType as elb.TargetGroupIpAddressTypeEnum,
    ...healthInput(spec.healthCheck),
    Tags: toPairs(spec.tags),
  });
  const [created] = (await call(aws, aws.elb, command)).TargetGroups ?? [];
  if (!created) throw new Failure('transient', 'CreateTargetGroup returned nothing');
  return toTargetGroup(created);
}

export async function setHealthCheck(aws: Aws, arn: string, check: HealthCheck): Promise<void> {
  await writeElb(aws, new elb.ModifyTargetGroupCommand({ TargetGroupArn: arn, ...healthInput(check) }));
}

export async function listTargets(
  aws: CallContext & Pick<Aws, 'elb'>,
  arn: string,
): Promise<RegisteredTarget[]> {
  const command = new elb.DescribeTargetHealthCommand({ TargetGroupArn: arn });
  const { TargetHealthDescriptions = [] } = await call(aws, aws.elb, command);
  return TargetHealthDescriptions.map(({ Target, TargetHealth, AdministrativeOverride }) => ({
    id: Target?.Id ?? '',
    port: Target?.Port ?? 0,
    zone: Target?.AvailabilityZone === 'all' ? 'all' : undefined,
    state: TargetHealth?.State ?? 'unavailable',
    reason: TargetHealth?.Reason,
    ...(AdministrativeOverride?.State?.startsWith('zonal_shift') && { isShifted: true as const }),
  }));
}

export interface Refused {
  targets: Target[];
  reason: string;
}

/**
 * AWS refuses a whole batch for one bad target, which must not keep the others out (safety rule 5). Its
 * message usually names the bad ones. If it does not, the batch is halved, up to a limit of calls.
 */
async function sendTargets(
  aws: Aws,
  targets: Target[],
  send: (Targets: elb.TargetDescription[]) => Promise<unknown>,
): Promise<Refused> {
  const refused: Refused = { targets: [], reason: '' };
  const batches = chunk(targets, BATCH_SIZE);
  let callsLeft = MAX_REFUSED_CALLS;
  for (let batch; callsLeft > 0 && (batch = batches.shift());) {
    try {
      await send(batch.map(({ id, port, zone }) => ({ Id: id, Port: port, AvailabilityZone: zone })));
    } catch (error) {
      if (hasCode(error, 'TooManyTargets')) {
        // Halving finds how many fit. Once a single target is too many, so are the rest.
        refused.reason = `${withFullStop(messageOf(error))} ${RAISE_QUOTA}`;
        if (batch.length === 1) callsLeft = 0;
        batches.unshift(...chunk(batch, Math.ceil(batch.length / 2)));
        continue;
      }
      if (!hasCode(error, 'InvalidTarget', 'ValidationError')) throw error;
      callsLeft--;
      refused.reason ||= messageOf(error);
      const words = new Set(messageOf(asFailure(error).cause ?? error).match(/[\w:]+(?:[.-]\w+)*/g));
      const [bad, rest] = partition(batch, ({ id }) => batch?.length === 1 || words.has(id));
      refused.targets.push(...bad);
      const parts = chunk(rest, bad.length > 0 ? BATCH_SIZE : Math.ceil(rest.length / 2));
      // The order is random, so that a later reconcile reaches the targets for which no calls are left now.
      batches.unshift(...(aws.random() < 0.5 ? parts : parts.toReversed()));
    }
  }
  return { ...refused, targets: [...refused.targets, ...batches.flat()] };
}

export function register(aws: Aws, TargetGroupArn: string, targets: Target[]): Promise<Refused> {
  return sendTargets(aws, targets, (Targets) =>
    writeElb(aws, new elb.RegisterTargetsCommand({ TargetGroupArn, Targets })),
  );
}

export function deregister(aws: Aws, TargetGroupArn: string, targets: Target[]): Promise<Refused> {
  return sendTargets(aws, targets, (Targets) =>
    unlessGone(call(aws, aws.elb, new elb.DeregisterTargetsCommand({ TargetGroupArn, Targets }))),
  );
}

export async function deleteTargetGroup(aws: Aws, arn: string): Promise<void> {
  await unlessGone(call(aws, aws.elb, new elb.DeleteTargetGroupCommand({ TargetGroupArn: arn })));
}
