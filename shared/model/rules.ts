// Inbound rules of security groups: what they admit, and how one replaces another.
import { partition } from 'es-toolkit';
import { covers, type PortRange, type Rule, type SecurityGroup } from './aws.ts';
import { isIpv6, isWithin, overlap, parseCidr } from './cidr.ts';

/** As a rule's source, this stands for the backend group, which may have no id yet. */
export const BACKEND_GROUP = 'backend-group';

/** Some inbound rules of the targets' security groups, by the id of the group. */
export type NodeRules = Map<string, Rule[]>;

export function selectRules(all: NodeRules, chosen: (rule: Rule, groupId: string) => boolean): NodeRules {
  const selected = [...all].map(([id, rules]) => [id, rules.filter((rule) => chosen(rule, id))] as const);
  return new Map(selected.filter(([, rules]) => rules.length > 0));
}

export function rangesOf(protocols: string[], ports: number[]): PortRange[] {
  return protocols.flatMap((protocol) => ports.map((port) => ({ protocol, from: port, to: port })));
}

/** One rule for each range and source. */
export function rulesFrom(sources: string[], ranges: PortRange[]): Rule[] {
  return ranges.flatMap((range) => sources.map((source) => ({ ...range, source })));
}

/** For ICMP, "from" is the type and "to" the code: fragmentation needed, and packet too big. */
export function pathMtuRule(source: string): Rule {
  return isIpv6(source)
    ? { protocol: 'icmpv6', from: 2, to: 0, source }
    : { protocol: 'icmp', from: 3, to: 4, source };
}

/** Whether a rule lets through all that another rule does. */
export function admits(rule: Rule, other: Rule): boolean {
  return covers(rule, other) && (rule.source === other.source || isWithin(other.source, rule.source));
}

/** Whether a rule that is no longer wanted still admits clients who are. A prefix list may hold any address. */
export function admitsWanted(rule: Rule, wanted: Rule[]): boolean {
  const isShared = ({ source }: Rule): boolean =>
    !parseCidr(source) || !parseCidr(rule.source) || overlap(source, rule.source);
  return wanted.some((each) => covers(rule, each) && isShared(each));
}

/** AWS's default quota for each IP family. */
export const RULES_PER_GROUP = 60;

/**
 * The unwanted rules to revoke, batch by batch, if a security group is too full for the missing ones. A rule that
 * still admits wanted clients goes last, and only if the new rules are sure to fit. A prefix list counts as many
 * rules, so it is never sure to fit.
 */
export function roomFor(missing: Rule[], unwanted: Rule[], have: Rule[]): Rule[][] {
  const [needed, spare] = partition(unwanted, (rule) => admitsWanted(rule, missing));
  const fits = [false, true].every((ipv6) => {
    const count = (rules: Rule[]): number => rules.filter(({ source }) => isIpv6(source) === ipv6).length;
    return count(have) + count(missing) - count(unwanted) <= Math.max(count(have), RULES_PER_GROUP);
  });
  const isFull = have.length + missing.length > RULES_PER_GROUP;
  const isSure = isFull && fits && missing.every(({ source }) => parseCidr(source));
  return [spare, isSure ? needed : []].filter((batch) => batch.length > 0);
}

const indexes = new WeakMap<SecurityGroup[], Map<string, SecurityGroup>>();

/** Indexes each listing once, because a large cluster looks up a group for every pod. */
export function groupWithId(groups: SecurityGroup[], id: string): SecurityGroup | undefined {
  const index = indexes.get(groups) ?? new Map(groups.map((group) => [group.id, group]));
  indexes.set(groups, index);
  return index.get(id);
}
