import { type HealthCheck, hasNoGroups, type Rule, ruleId } from '../../model/aws.ts';
import type { NodeRules } from '../../model/desired.ts';
import type { Service } from '../../model/kubernetes.ts';
import type { Origin } from '../../model/origin.ts';
import { findBackendGroup } from '../../model/owner-tags.ts';
import { refTo, ruleSteps, type Step } from '../../model/steps.ts';
import { readSubnetRanges } from '../../node-rules/read-senders.ts';
import { planNodeRules } from '../../node-rules/plan.ts';
import type { ServiceConfig } from '../../sources/service/config.ts';
import { directRules } from '../../node-rules/rules.ts';
import { clientsOf } from '../../sources/service/source-ranges.ts';
import { isLocal } from '../../targets/wanted.ts';
import type { LiveHandover } from './handover.ts';
import { setCheck } from './health-checks.ts';
import { backendBehind } from './nlb.ts';
import { placeRules, PROVIDER_RULE, readOwnRules, redescribe, selectRules } from './node-rules.ts';

/** Puts an NLB into the state that the cloud provider expects, so that its first sync changes nothing that serves. */

export function checkToRemember({ spec }: Service, { protocol, port, interval }: HealthCheck): string {
  return [spec.externalTrafficPolicy, protocol, port, interval].join(':');
}

/** It replaces a target group at once whose check has another protocol or interval than it wants. */
export function providersCheck(
  service: Service,
  config: ServiceConfig,
  origin: Origin,
  have: HealthCheck,
): HealthCheck {
  const { values } = config;
  const local = isLocal(service);
  const [policy, ...remembered] = origin.check?.split(':') ?? [];
  const defaults = local ? ['HTTP', '', '10'] : ['TCP', 'traffic-port', '30'];
  const [usualProtocol = '', usualPort = '', usualInterval] =
    policy === service.spec.externalTrafficPolicy ? remembered : defaults;
  const protocol = (!local && values.healthProtocol) || usualProtocol;
  const interval = values.healthInterval ?? Number(usualInterval);
  const asked = values.healthPort && config.listeners[0]?.targetGroup.health.check.port;
  const port = asked || (local ? String(service.spec.healthCheckNodePort) : usualPort);
  const path = values.healthPath ?? (port === 'traffic-port' ? '/' : '/healthz');
  return {
    ...have,
    protocol,
    port,
    interval,
    timeout: Math.min(have.timeout, interval),
    path: protocol === 'TCP' ? undefined : path,
    successCodes: protocol === 'TCP' ? undefined : (have.successCodes ?? '200-399'),
  };
}

/** It admits by address, even where the NLB has a security group. */
async function providersRules(handover: LiveHandover, config: ServiceConfig): Promise<NodeRules> {
  const { snapshot, service, record } = handover;
  const { loadBalancer, paths } = await handover.nlb();
  const [clients, subnets] = [
    clientsOf(config, record.origin),
    await readSubnetRanges(snapshot, loadBalancer),
  ];
  const senders = { clients, subnets, preservesClientIp: true, dualStack: false, pathMtuDiscovery: true };
  const admissions = paths.map((path) => {
    const healthCheck = providersCheck(service, config, record.origin, path.targetGroup.healthCheck);
    const backend = { ...backendBehind(path), healthCheck };
    return { ...backend, rules: directRules(backend, [backend.port], senders) };
  });
  const describe = ({ protocol, source, from }: Rule): string => {
    if (protocol.startsWith('icmp')) return PROVIDER_RULE.mtu;
    const isClient = clients.includes(source) && admissions.some(({ port }) => port === from);
    return PROVIDER_RULE[isClient ? 'client' : 'health'](loadBalancer.name);
  };
  const placed = await placeRules(snapshot, service, admissions);
  return new Map(
    [...placed].map(([id, rules]) => [id, rules.map((rule) => ({ ...rule, description: describe(rule) }))]),
  );
}

/** The cloud provider leaves an NLB's security groups as they are, and berth's backend group must be free to go. */
async function planWithoutBackendGroup({ inventory, snapshot, nlb }: LiveHandover): Promise<Step[]> {
  const { loadBalancer, securityGroups } = await nlb();
  const backendGroup = findBackendGroup(await inventory.securityGroups(), snapshot.cluster);
  if (hasNoGroups(loadBalancer) || !loadBalancer.securityGroups.includes(backendGroup?.id ?? '')) return [];
  const from = securityGroups.map((each) => refTo('security-group', each));
  const to = from.filter(({ id }) => id !== backendGroup?.id);
  const { filtersPrivateLink } = loadBalancer;
  return [
    { kind: 'set-security-groups', on: refTo('load-balancer', loadBalancer), from, to, filtersPrivateLink },
  ];
}

export async function prepareForProvider(handover: LiveHandover, config: ServiceConfig): Promise<void> {
  const { service, record, inventory } = handover;
  const [wanted, own] = await Promise.all([providersRules(handover, config), readOwnRules(handover)]);
  const twinOf = (rule: Rule): Rule | undefined =>
    [...wanted.values()].flat().find((each) => ruleId(each) === ruleId(rule));
  await handover.perform(planNodeRules(wanted, await inventory.securityGroups(), ''));
  await handover.perform([
    ...(await handover.nlb()).paths.map(({ targetGroup }) =>
      setCheck(targetGroup, providersCheck(service, config, record.origin, targetGroup.healthCheck)),
    ),
    ...(await planWithoutBackendGroup(handover)),
    ...[...selectRules(own, (rule) => !twinOf(rule))].flatMap(([id, rules]) =>
      ruleSteps('revoke', refTo('security-group', { name: id, id }), rules),
    ),
  ]);
  await redescribe(
    handover,
    selectRules(own, (rule) => !!twinOf(rule)),
    (rule) => twinOf(rule)?.description ?? '',
  );
}
