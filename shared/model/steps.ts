import type { Attributes, HealthCheck, ListenerSettings, Placement, Rule, Target } from './cloud.ts';
import type { DesiredGroup, DesiredLoadBalancer } from './desired.ts';
import type { Tags } from './tags.ts';
import { targetLabel } from './targets.ts';

export type ResourceKind = 'load-balancer' | 'listener' | 'target-group' | 'security-group';

/** A resource. One that an earlier step of the plan creates has no id yet. */
export interface Ref {
  kind: ResourceKind;
  name: string;
  /** An ARN or a security group id. */
  id?: string;
}

export interface Change<T> {
  from: T;
  to: T;
}

/** One change to AWS, and as a rule one call. */
export type Step = { on: Ref } & (
  | { kind: 'create-security-group'; description: string; tags: Tags }
  | { kind: 'grant'; rules: Rule[] }
  | { kind: 'revoke'; rules: Rule[] }
  | { kind: 'grant-egress' }
  | { kind: 'create-load-balancer'; spec: DesiredLoadBalancer; groups: Ref[] }
  | ({ kind: 'set-security-groups'; filtersPrivateLink: boolean } & Change<Ref[]>)
  | ({ kind: 'set-subnets'; ipv6SourceNat?: boolean } & Change<Placement[]>)
  | ({ kind: 'set-ip-address-type' } & Change<string>)
  | { kind: 'create-target-group'; spec: DesiredGroup }
  | ({ kind: 'set-health-check' } & Change<HealthCheck>)
  | { kind: 'register'; targets: Target[] }
  | { kind: 'deregister'; targets: Target[] }
  | { kind: 'create-listener'; loadBalancer: Ref; group: Ref; settings: ListenerSettings; tags: Tags }
  | ({ kind: 'modify-listener'; group: Ref } & Change<ListenerSettings>)
  | { kind: 'add-certificates'; certificates: string[] }
  | { kind: 'remove-certificates'; certificates: string[] }
  | ({ kind: 'set-attributes' } & Change<Attributes>)
  | ({ kind: 'tag' } & Change<Tags>)
  | { kind: 'untag'; keys: string[] }
  | { kind: 'delete' }
);

export function refTo(kind: ResourceKind, resource: { name: string; arn?: string; id?: string }): Ref {
  return { kind, name: resource.name, id: resource.arn ?? resource.id };
}

export function describeRef({ kind, name }: Ref): string {
  return `${kind.replace('-', ' ')} ${name}`;
}

export function some(items: string[], most = 6): string {
  const more = items.length > most ? ` and ${items.length - most} more` : '';
  return items.slice(0, most).join(', ') + more;
}

export function describePorts({ protocol, from, to }: Omit<Rule, 'source'>): string {
  if (protocol === '-1') return 'all traffic';
  if (protocol.startsWith('icmp')) return `${protocol} type ${from}`;
  return from === to ? `${protocol} ${from}` : `${protocol} ${from}-${to}`;
}

function describeRules(rules: Rule[]): string {
  const sources = [...new Set(rules.map(({ source }) => source))];
  const portsOf = (source: string): string[] =>
    rules.filter((rule) => rule.source === source).map(describePorts);
  return some(sources.map((source) => `${some(portsOf(source))} from ${source}`));
}

export function describeCheck({ protocol, port, path }: HealthCheck): string {
  return `${protocol} on ${port}${path ? ` ${path}` : ''}`;
}

/** The fields that differ, each as `name old → new`. */
function differences({ from, to }: Change<object>): string {
  const show = (value: unknown): string => (value === undefined ? 'unset' : JSON.stringify(value));
  const [before, after] = [new Map(Object.entries(from)), new Map(Object.entries(to))];
  return [...new Set([...after.keys(), ...before.keys()])]
    .filter((key) => show(before.get(key)) !== show(after.get(key)))
    .map((key) => `${key} ${show(before.get(key))} → ${show(after.get(key))}`)
    .join(', ');
}

/** One line, by value, for logs, Events and `berth plan`. */
export function describeStep(step: Step): string {
  const on = describeRef(step.on);
  const subnets = (all: Placement[]): string => all.map(({ subnetId }) => subnetId).join(', ');
  const names = (all: Ref[]): string => all.map(({ name }) => name).join(', ');
  switch (step.kind) {
    case 'create-security-group':
      return `create ${on}`;
    case 'grant':
      return `allow ${describeRules(step.rules)} in ${on}`;
    case 'revoke':
      return `revoke ${describeRules(step.rules)} in ${on}`;
    case 'grant-egress':
      return `allow outbound traffic in ${on}`;
    case 'create-load-balancer':
      return `create ${step.spec.scheme} ${on} in ${step.spec.placements.map(({ zone }) => zone).join(', ')}`;
    case 'set-security-groups':
      return `set the groups of ${on}: ${names(step.from)} → ${names(step.to)}; PrivateLink filter ${step.filtersPrivateLink ? 'on' : 'off'}`;
    case 'set-subnets':
      return `set the subnets of ${on}: ${subnets(step.from)} → ${subnets(step.to)}${step.ipv6SourceNat === undefined ? '' : `; IPv6 source NAT ${step.ipv6SourceNat ? 'on' : 'off'}`}`;
    case 'set-ip-address-type':
      return `set the address type of ${on}: ${step.from} → ${step.to}`;
    case 'create-target-group':
      return `create ${on}: ${step.spec.protocol} to ${step.spec.targetType} port ${step.spec.port}, checked by ${describeCheck(step.spec.healthCheck)}`;
    case 'set-health-check':
      return `change the health check of ${on}: ${differences(step)}`;
    case 'register':
      return `register ${some(step.targets.map(targetLabel))} in ${on}`;
    case 'deregister':
      return `deregister ${some(step.targets.map(targetLabel))} from ${on}`;
    case 'create-listener':
      return `create ${on} to ${step.group.name}`;
    case 'modify-listener':
      return `change ${on}: ${[differences(step), `to ${step.group.name}`].filter(Boolean).join(', ')}`;
    case 'add-certificates':
      return `add ${some(step.certificates)} to ${on}`;
    case 'remove-certificates':
      return `remove ${some(step.certificates)} from ${on}`;
    case 'set-attributes':
      return `set attributes of ${on}: ${differences(step)}`;
    case 'tag':
      return `tag ${on}: ${differences(step)}`;
    case 'untag':
      return `remove the tags ${some(step.keys)} from ${on}`;
    case 'delete':
      return `delete ${on}`;
  }
}
