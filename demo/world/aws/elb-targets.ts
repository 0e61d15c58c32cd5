import type * as ELB from '@aws-sdk/client-elastic-load-balancing-v2';
import ipaddr from 'ipaddr.js';
import type { Account } from './account.ts';
import { contains, isIpv6 } from './addresses.ts';
import { seenTargetGroup, targetGroupOf, userOf } from './elb-lookup.ts';
import { checkRange } from './elb-target-groups.ts';
import { invalid, refuse } from './errors.ts';
import { obstacle } from './firewall.ts';
import type { Listener, LoadBalancer, Share, Target, TargetGroup } from './records.ts';

/** The targets that get new connections: those that are not draining. */
export const registered = (group: TargetGroup) => group.targets.filter(({ goneAt }) => goneAt === undefined);

const listed = (aws: Account, group: TargetGroup) =>
  group.targets.filter(({ goneAt = Infinity }) => aws.clock.now() < goneAt);

const keyOf = ({ id, port }: Pick<Target, 'id' | 'port'>) => `${id} ${port}`;
const keyIn = (group: TargetGroup, { Id = '', Port = group.port }: ELB.TargetDescription) =>
  keyOf({ id: Id, port: Port });

export const checkPort = ({ healthCheck }: TargetGroup, target: Target) =>
  healthCheck.port === 'traffic-port' ? target.port : Number(healthCheck.port);

/** A target is healthy when its check gets through both firewalls and is answered. */
export function healthOf(
  aws: Account,
  group: TargetGroup,
  target: Target,
  balancer: LoadBalancer | undefined,
) {
  const is = (State: string, Reason?: string, Description?: string) => ({ State, Reason, Description });
  if (target.goneAt !== undefined) {
    return is('draining', 'Target.DeregistrationInProgress', 'Target deregistration is in progress');
  }
  if (!balancer) {
    return is(
      'unused',
      'Target.NotInUse',
      'Target group is not configured to receive traffic from the load balancer',
    );
  }
  if (target.zone !== 'all' && !balancer.mappings.some(({ zone }) => zone === target.zone)) {
    return is(
      'unused',
      'Target.NotInUse',
      'Target is in an Availability Zone that is not enabled for the load balancer',
    );
  }
  if (group.targetType === 'instance' && aws.instances.get(target.id)?.state !== 'running') {
    return is('unused', 'Target.InvalidState', 'Target is in the stopped state');
  }
  const forced = aws.health.get(target.id);
  const starts = [
    target.registeredAt,
    balancer.activeAt,
    group.attachedAt,
    balancer.enabledAt?.[target.zone],
  ];
  const checkedAt = Math.max(...starts.map((time) => time ?? 0)) + aws.timing.targetInitialMs;
  if (forced ? forced === 'initial' : aws.clock.now() < checkedAt) {
    return is('initial', 'Elb.InitialHealthChecking', 'Initial health checks in progress');
  }
  const port = checkPort(group, target);
  const passes = forced
    ? forced === 'healthy'
    : !obstacle(aws, balancer, target, 'tcp', port) && aws.answers(target.id, port, group.healthCheck);
  return passes ? is('healthy') : is('unhealthy', 'Target.FailedHealthChecks', 'Health checks failed');
}

/** Undefined for what cannot be a target of this group. */
function zoneOf(aws: Account, group: TargetGroup, { Id = '', AvailabilityZone }: ELB.TargetDescription) {
  if (group.targetType === 'instance') {
    const instance = aws.unsupportedInstances.has(Id) ? undefined : aws.instances.usable(Id);
    if (instance?.lacksIpv6 && group.ipAddressType === 'ipv6') return undefined;
    return instance?.state === 'running' && instance.vpcId === group.vpcId ? instance.zone : undefined;
  }
  if (!ipaddr.isValid(Id) || isIpv6(Id) !== (group.ipAddressType === 'ipv6')) {
    invalid(`The IP address '${Id}' is not a valid ${group.ipAddressType} address`);
  }
  const subnet = aws.subnets.find(
    ({ vpcId, cidr, ipv6Cidr }) =>
      vpcId === group.vpcId && (contains(cidr, Id) || (ipv6Cidr && contains(ipv6Cidr, Id))),
  );
  if (!subnet && !AvailabilityZone) {
    invalid(`The Availability Zone is required for '${Id}', which is outside the VPC`);
  }
  return subnet?.zone ?? AvailabilityZone;
}

const full = () => refuse('TooManyTargetsException', 'The quota for the number of targets has been reached');

/** Counts the targets behind an NLB as if `forward` took the place of the listener `replaced`, and `changed` were stored. */
export function checkQuotas(
  aws: Account,
  balancer: LoadBalancer,
  forward: Share[],
  replaced?: Listener,
  changed?: TargetGroup,
) {
  const { targetsPerLoadBalancer, targetsPerZone } = aws.quotas;
  const listeners = aws.listeners
    .all()
    .filter(({ id, loadBalancerArn }) => loadBalancerArn === balancer.id && id !== replaced?.id);
  const arns = new Set([...forward, ...listeners.flatMap((each) => each.forward)].map(({ arn }) => arn));
  const targets = [...arns].flatMap((arn) =>
    registered(arn === changed?.id ? changed : aws.targetGroups.get(arn)!),
  );
  const crossZone = balancer.attributes['load_balancing.cross_zone.enabled'] === 'true';
  if (targets.length > targetsPerLoadBalancer || (crossZone && targets.length > targetsPerZone)) full();
  for (const { zone } of balancer.mappings) {
    if (targets.filter((each) => each.zone === zone).length > targetsPerZone) full();
  }
}

export const targetOperations = {
  RegisterTargets(aws: Account, { TargetGroupArn, Targets }: ELB.RegisterTargetsInput) {
    const group = targetGroupOf(aws, TargetGroupArn);
    if (!Targets?.length) invalid('Targets must be specified');
    const bad = Targets.filter((target) => !zoneOf(aws, group, target)).map(({ Id }) => Id);
    if (bad.length > 0) {
      refuse(
        'InvalidTargetException',
        `The following targets are not in a running state and cannot be registered: '${bad.join(', ')}'`,
      );
    }
    const targets = new Map(listed(aws, group).map((target) => [keyOf(target), target]));
    for (const asked of Targets) {
      const before = targets.get(keyIn(group, asked));
      if (before && before.goneAt === undefined) continue;
      const port = checkRange('Port', asked.Port ?? group.port, 1, 65535);
      targets.set(keyIn(group, asked), {
        id: asked.Id!,
        port,
        zone: zoneOf(aws, group, asked)!,
        registeredAt: aws.clock.now(),
      });
    }
    const next = { ...group, targets: [...targets.values()] };
    if (registered(next).length > aws.quotas.targetsPerGroup) full();
    const balancer = userOf(aws, group.id);
    if (balancer) checkQuotas(aws, balancer, [], undefined, next);
    aws.targetGroups.put(next);
    return {};
  },

  DeregisterTargets(aws: Account, { TargetGroupArn, Targets }: ELB.DeregisterTargetsInput) {
    const group = targetGroupOf(aws, TargetGroupArn);
    if (!Targets?.length) invalid('Targets must be specified');
    const stuck = Targets.filter(({ Id = '' }) => aws.unremovableTargets.has(Id)).map(({ Id }) => Id);
    if (stuck.length > 0) {
      refuse('InvalidTargetException', `The following targets are not valid: '${stuck.join(', ')}'`);
    }
    const leaving = new Set(Targets.map((target) => keyIn(group, target)));
    const delay = userOf(aws, group.id)
      ? Number(group.attributes['deregistration_delay.timeout_seconds'])
      : 0;
    const goneAt = aws.clock.now() + delay * 1000;
    const targets = listed(aws, group).map((target) =>
      leaving.has(keyOf(target)) ? { goneAt, ...target } : target,
    );
    aws.targetGroups.update(group.id, { targets });
    return {};
  },

  DescribeTargetHealth(aws: Account, { TargetGroupArn, Targets }: ELB.DescribeTargetHealthInput) {
    // Its listeners are read as they are now, so the time of its attachment must be too.
    const { attachedAt } = aws.targetGroups.get(TargetGroupArn) ?? {};
    const group = { ...seenTargetGroup(aws, TargetGroupArn), attachedAt };
    const balancer = userOf(aws, group.id);
    const targets = listed(aws, group);
    const describe = (target: Target) => ({
      Target: {
        Id: target.id,
        Port: target.port,
        ...(group.targetType === 'ip' && { AvailabilityZone: target.zone }),
      },
      HealthCheckPort: String(checkPort(group, target)),
      TargetHealth: healthOf(aws, group, target, balancer),
      AdministrativeOverride: {
        State: balancer?.shiftedZone === target.zone ? 'zonal_shift_active' : 'no_override',
      },
    });
    const describeAsked = (asked: ELB.TargetDescription) => {
      const target = targets.find((each) => keyOf(each) === keyIn(group, asked));
      if (target) return describe(target);
      const TargetHealth = { State: 'unused', Reason: 'Target.NotRegistered' };
      return { Target: { Id: asked.Id, Port: asked.Port ?? group.port }, TargetHealth };
    };
    return { TargetHealthDescriptions: Targets?.length ? Targets.map(describeAsked) : targets.map(describe) };
  },
};
