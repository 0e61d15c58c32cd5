import { uniq } from 'es-toolkit';
import ipaddr from 'ipaddr.js';
import { listSome } from '../../core/text.ts';
import { covers, type Rule } from '../../model/aws.ts';
import { isIpv6, isWithin, parseCidr } from '../../model/cidr.ts';
import { type CheckResult, fail, inconclusive, warning } from '../checks.ts';

/** Checks security groups by the rules that they hold, whoever wrote them. */

export interface Flow {
  /** `tcp` or `udp`. */
  protocol: string;
  port: number;
  isHealthCheck?: boolean;
}

/** One end of a flow: its security groups, and the ranges in which its addresses lie. */
export interface FlowEnd {
  groups: string[];
  cidrs: string[];
}

export function describeFlow({ protocol, port, isHealthCheck }: Flow): string {
  return `${isHealthCheck ? 'the health check on ' : ''}${protocol} ${port}`;
}

/** Whom the rules let through on a flow's port. */
export function peersOf(rules: Rule[], { protocol, port }: Flow): string[] {
  const covering = rules.filter((rule) => covers(rule, { protocol, from: port, to: port }));
  return uniq(covering.map(({ source }) => source));
}

export function isCidr(peer: string): boolean {
  return parseCidr(peer) !== undefined;
}

/** `maybe` if the answer depends on a prefix list's entries, or on the exact address within a range. */
function matches(allowed: string[], { groups, cidrs }: FlowEnd): 'yes' | 'maybe' | 'no' {
  const ranges = allowed.filter(isCidr);
  if (allowed.some((each) => groups.includes(each))) return 'yes';
  if (cidrs.length > 0 && cidrs.every((cidr) => ranges.some((range) => isWithin(cidr, range)))) return 'yes';
  const partly = cidrs.some((cidr) => ranges.some((range) => isWithin(cidr, range) || isWithin(range, cidr)));
  return partly || allowed.some((each) => each.startsWith('pl-')) ? 'maybe' : 'no';
}

/** Whether the NLB's security groups let a flow out to a target. Undefined if they do. */
export function checkEgress(rules: Rule[], flow: Flow, target: FlowEnd): CheckResult | undefined {
  const [allowed, what] = [peersOf(rules, flow), describeFlow(flow)];
  const match = matches(allowed, target);
  if (match === 'yes') return undefined;
  if (match === 'no') return fail(`no outbound rule lets ${what} reach the targets`);
  const limit = `${what} may go out only to ${listSome(allowed)}`;
  return inconclusive(`${limit}, which berth cannot match with the targets`);
}

/** Whether a target's security groups admit a flow from the NLB's own addresses. Undefined if they do. */
export function checkIngress(rules: Rule[], flow: Flow, loadBalancer: FlowEnd): CheckResult | undefined {
  const [allowed, what] = [peersOf(rules, flow), describeFlow(flow)];
  const match = matches(allowed, loadBalancer);
  if (match === 'yes') return undefined;
  if (match === 'no') return fail(`no rule admits ${what} from the NLB (${listSome(loadBalancer.groups)})`);
  return inconclusive(`admits ${what} from ${listSome(allowed)}, which berth cannot match with the NLB`);
}

function isPrivate(cidr: string): boolean {
  return ['private', 'carrierGradeNat', 'uniqueLocal'].includes(ipaddr.parseCIDR(cidr)[0].range());
}

/**
 * As `checkIngress`, for a flow that keeps its client's address. A rule that cites the NLB's group still matches, but a
 * rule for the VPC's range passes the health checks and drops every client from the internet.
 */
export function checkPreserved(
  rules: Rule[],
  flow: Flow,
  clients: FlowEnd,
  { isPublic, ipv6 }: { isPublic: boolean; ipv6: boolean },
): CheckResult | undefined {
  const allowed = peersOf(rules, flow).filter((each) => !isCidr(each) || isIpv6(each) === ipv6);
  const match = allowed.includes(ipv6 ? '::/0' : '0.0.0.0/0') ? 'yes' : matches(allowed, clients);
  if (match !== 'maybe') return match === 'yes' ? undefined : checkIngress([], flow, clients);
  const ranges = allowed.filter((each) => !each.startsWith('sg-'));
  const message =
    `admits ${describeFlow(flow)} only from ${listSome(ranges)}, and clients keep their own addresses. ` +
    `Admit the NLB's group (${listSome(clients.groups)})`;
  if (!ranges.every(isCidr)) return inconclusive(message);
  return isPublic && ranges.every(isPrivate) ? fail(message) : warning(message);
}
