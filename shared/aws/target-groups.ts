import {
  CreateTargetGroupCommand,
  DeleteTargetGroupCommand,
  DeregisterTargetsCommand,
  DescribeTargetGroupsCommand,
  DescribeTargetHealthCommand,
  ModifyTargetGroupCommand,
  type ModifyTargetGroupInput,
  type ProtocolEnum,
  RegisterTargetsCommand,
  type TargetGroup as SdkTargetGroup,
  type TargetDescription,
  type TargetGroupIpAddressTypeEnum,
  type TargetTypeEnum,
} from '@aws-sdk/client-elastic-load-balancing-v2';
import { chunk } from 'es-toolkit';
import { Failure } from '../core/failure.ts';
import { UNTIL_VISIBLE } from '../core/retry.ts';
import type { HealthCheck, RegisteredTarget, Target, TargetGroup } from '../model/aws.ts';
import type { DesiredTargetGroup } from '../model/desired.ts';
import { allPages, type Aws, bisectOnError, call, unlessGone } from './call.ts';
import { toPairs } from './pairs.ts';

const TARGETS_PER_CALL = 200;

function toTargetGroup(found: SdkTargetGroup): TargetGroup {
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

function healthInput(check: HealthCheck): Omit<ModifyTargetGroupInput, 'TargetGroupArn'> {
  return {
    HealthCheckProtocol: check.protocol as ProtocolEnum,
    HealthCheckPort: check.port,
    HealthCheckPath: check.path,
    Matcher: check.successCodes ? { HttpCode: check.successCodes } : undefined,
    HealthCheckIntervalSeconds: check.interval,
    HealthCheckTimeoutSeconds: check.timeout,
    HealthyThresholdCount: check.healthyThreshold,
    UnhealthyThresholdCount: check.unhealthyThreshold,
  };
}

const toDescription = ({ id, port, zone }: Target): TargetDescription => ({
  Id: id,
  Port: port,
  AvailabilityZone: zone,
});

export async function listTargetGroups(aws: Aws): Promise<TargetGroup[]> {
  const pages = await allPages(
    aws,
    aws.elb,
    (Marker) => new DescribeTargetGroupsCommand({ PageSize: 400, Marker }),
  );
  return pages.flatMap((page) => page.TargetGroups ?? []).map(toTargetGroup);
}

/** Success may return a group that was already there. The caller must check its tags. */
export async function createTargetGroup(aws: Aws, spec: DesiredTargetGroup): Promise<TargetGroup> {
  const command = new CreateTargetGroupCommand({
    Name: spec.name,
    VpcId: aws.vpcId,
    Protocol: spec.backend.protocol as ProtocolEnum,
    Port: spec.backend.port,
    TargetType: spec.backend.targetType as TargetTypeEnum,
    IpAddressType: spec.backend.ipAddressType as TargetGroupIpAddressTypeEnum,
    ...healthInput(spec.healthCheck),
    Tags: toPairs(spec.tags),
  });
  const [created] = (await call(aws, aws.elb, command)).TargetGroups ?? [];
  if (!created) throw new Failure('transient', 'CreateTargetGroup returned nothing');
  return toTargetGroup(created);
}

export async function setHealthCheck(aws: Aws, arn: string, check: HealthCheck): Promise<void> {
  await call(
    aws,
    aws.elb,
    new ModifyTargetGroupCommand({ TargetGroupArn: arn, ...healthInput(check) }),
    UNTIL_VISIBLE,
  );
}

export async function listTargets(aws: Aws, arn: string): Promise<RegisteredTarget[]> {
  const { TargetHealthDescriptions = [] } = await call(
    aws,
    aws.elb,
    new DescribeTargetHealthCommand({ TargetGroupArn: arn }),
  );
  return TargetHealthDescriptions.map(({ Target, TargetHealth }) => ({
    id: Target?.Id ?? '',
    port: Target?.Port ?? 0,
    zone: Target?.AvailabilityZone === 'all' ? 'all' : undefined,
    state: TargetHealth?.State ?? 'unavailable',
    reason: TargetHealth?.Reason,
  }));
}

/** One bad target does not fail the others (safety rule 5). Returns those that AWS refused. */
async function inBatches(
  targets: Target[],
  send: (batch: TargetDescription[]) => Promise<unknown>,
): Promise<Target[]> {
  const refused: Target[] = [];
  for (const batch of chunk(targets, TARGETS_PER_CALL)) {
    refused.push(
      ...(await bisectOnError(batch, ['InvalidTarget', 'ValidationError'], (some) =>
        send(some.map(toDescription)),
      )),
    );
  }
  return refused;
}

export function register(aws: Aws, TargetGroupArn: string, targets: Target[]): Promise<Target[]> {
  return inBatches(targets, (Targets) =>
    call(aws, aws.elb, new RegisterTargetsCommand({ TargetGroupArn, Targets }), UNTIL_VISIBLE),
  );
}

export async function deregister(aws: Aws, TargetGroupArn: string, targets: Target[]): Promise<void> {
  await unlessGone(
    inBatches(targets, (Targets) =>
      call(aws, aws.elb, new DeregisterTargetsCommand({ TargetGroupArn, Targets })),
    ),
  );
}

export async function deleteTargetGroup(aws: Aws, arn: string): Promise<void> {
  await unlessGone(call(aws, aws.elb, new DeleteTargetGroupCommand({ TargetGroupArn: arn })));
}
