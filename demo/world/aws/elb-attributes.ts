import { invalid, refuse } from './errors.ts';
import type { LoadBalancer, Tags, TargetGroup } from './records.ts';
import { fromList } from './tags.ts';

type Accepts = (value: string) => boolean;
type Schema = Record<string, [initial: string, accepts: Accepts]>;
type AttributeList = { Key?: string; Value?: string }[] | undefined;

const oneOf =
  (...values: string[]): Accepts =>
  (value) =>
    values.includes(value);
const between =
  (min: number, max: number, ...others: string[]): Accepts =>
  (value) =>
    others.includes(value) || (/^\d+$/.test(value) && Number(value) >= min && Number(value) <= max);
const flag = (initial: boolean): Schema[string] => [String(initial), oneOf('true', 'false')];
const text: Schema[string] = ['', (value) => value.length <= 1024];

const isUdp = (protocol: string) => protocol.endsWith('UDP');

export const loadBalancerSchema = ({ scheme }: Pick<LoadBalancer, 'scheme'>): Schema => ({
  'deletion_protection.enabled': flag(false),
  'load_balancing.cross_zone.enabled': flag(false),
  'access_logs.s3.enabled': flag(false),
  'access_logs.s3.bucket': text,
  'access_logs.s3.prefix': text,
  'ipv6.deny_all_igw_traffic': flag(scheme === 'internal'),
  'zonal_shift.config.enabled': flag(false),
  'dns_record.client_routing_policy': [
    'any_availability_zone',
    oneOf('any_availability_zone', 'availability_zone_affinity', 'partial_availability_zone_affinity'),
  ],
  'secondary_ips.auto_assigned.per_subnet': ['0', between(0, 7)],
});

export const targetGroupSchema = ({
  protocol,
  targetType,
}: Pick<TargetGroup, 'protocol' | 'targetType'>): Schema => ({
  'deregistration_delay.timeout_seconds': ['300', between(0, 3600)],
  'deregistration_delay.connection_termination.enabled': flag(isUdp(protocol)),
  'stickiness.enabled': flag(false),
  'stickiness.type': ['source_ip', oneOf('source_ip')],
  'load_balancing.cross_zone.enabled': [
    'use_load_balancer_configuration',
    oneOf('true', 'false', 'use_load_balancer_configuration'),
  ],
  'target_group_health.dns_failover.minimum_healthy_targets.count': ['1', between(1, 1000, 'off')],
  'target_group_health.dns_failover.minimum_healthy_targets.percentage': ['off', between(1, 100, 'off')],
  'target_group_health.unhealthy_state_routing.minimum_healthy_targets.count': ['1', between(1, 1000)],
  'target_group_health.unhealthy_state_routing.minimum_healthy_targets.percentage': [
    'off',
    between(1, 100, 'off'),
  ],
  'preserve_client_ip.enabled': isUdp(protocol) ? ['true', oneOf('true')] : flag(targetType !== 'ip'),
  'proxy_protocol_v2.enabled': flag(false),
  'target_health_state.unhealthy.connection_termination.enabled': isUdp(protocol)
    ? ['false', oneOf('false')]
    : flag(true),
  'target_health_state.unhealthy.draining_interval_seconds': ['0', between(0, 360_000)],
});

export const listenerSchema = (protocol: string): Schema =>
  protocol === 'TCP' || protocol === 'TCP_UDP'
    ? { 'tcp.idle_timeout.seconds': ['350', between(60, 6000)] }
    : {};

export const defaults = (schema: Schema): Tags =>
  Object.fromEntries(Object.entries(schema).map(([key, [initial]]) => [key, initial]));

/** The attributes after a Modify call. One bad key or value fails them all. */
export function modified(schema: Schema, current: Tags, list: AttributeList): Tags {
  if (!list?.length) invalid('At least one attribute must be specified');
  for (const { Key = '', Value = '' } of list) {
    if (!Object.hasOwn(schema, Key)) invalid(`Attribute key '${Key}' is not recognized`);
    if (Key === 'access_logs.s3.bucket' && !Value) invalid(`The value of '${Key}' cannot be empty`);
    if (!schema[Key]![1](Value)) invalid(`The value '${Value}' is not valid for the attribute '${Key}'`);
  }
  const next = { ...current, ...fromList(list) };
  const conflict = (message: string) => refuse('InvalidConfigurationRequestException', message);
  if (next['access_logs.s3.enabled'] === 'true' && !next['access_logs.s3.bucket']) {
    invalid("The value of 'access_logs.s3.bucket' cannot be empty");
  }
  const secondary = 'secondary_ips.auto_assigned.per_subnet';
  if (Number(next[secondary]) < Number(current[secondary])) conflict(`'${secondary}' cannot be decreased`);
  const unhealthy = 'target_health_state.unhealthy';
  if (
    Number(next[`${unhealthy}.draining_interval_seconds`]) > 0 &&
    next[`${unhealthy}.connection_termination.enabled`] === 'true'
  ) {
    conflict('An unhealthy draining interval needs connection termination to be disabled');
  }
  return next;
}
