import { groupBy, uniq } from 'es-toolkit';
import { listSome } from '../core/text.ts';

/** The result of a check, a Service's path as a tree of such results, and the checks that sum it up. */

/** `unknown` means that berth could not tell, and `skip` that there was nothing to look at. */
export type CheckVerdict = 'pass' | 'warn' | 'fail' | 'unknown' | 'skip';

export interface CheckResult {
  verdict: CheckVerdict;
  message: string;
  /** Only `berth doctor` gives a remedy. */
  remedy?: string;
}

function resultWith(verdict: CheckVerdict): (message: string, remedy?: string) => CheckResult {
  return (message, remedy) => ({ verdict, message, ...(remedy && { remedy }) });
}

export const pass = resultWith('pass');
export const warning = resultWith('warn');
export const fail = resultWith('fail');
export const inconclusive = resultWith('unknown');
export const skip = resultWith('skip');

const CHECKS = [
  'status',
  'load-balancer',
  'listeners',
  'load-balancer-firewall',
  'targets',
  'target-firewall',
  'health',
  'endpoints',
  'drift',
] as const;

type CheckName = (typeof CHECKS)[number];

export interface PathNode extends CheckResult {
  check: CheckName;
  name: string;
  next: PathNode[];
}

export interface Check extends CheckResult {
  name: CheckName;
}

const WORST_FIRST: CheckVerdict[] = ['fail', 'warn', 'unknown', 'pass', 'skip'];

/** If one of these checks fails, the path ends there. */
const PREREQUISITES: CheckName[] = ['status', 'load-balancer', 'listeners', 'targets'];

export function pathNode(
  check: CheckName,
  name: string,
  result: CheckResult,
  next: PathNode[] = [],
): PathNode {
  return { check, name, ...result, next };
}

/** The results that have the worst verdict. */
export function worst<T extends CheckResult>(all: T[]): T[] {
  const verdict = WORST_FIRST.find((each) => all.some((one) => one.verdict === each));
  return all.filter((each) => each.verdict === verdict);
}

/** The nodes in the order in which a packet meets them. */
export function flattenPath(root: PathNode): PathNode[] {
  return [root, ...root.next.flatMap(flattenPath)];
}

/** Each check takes the verdict of its worst nodes. A check with no node may lie behind a broken node. */
export function checksOf(root: PathNode): Check[] {
  const nodes = flattenPath(root);
  const deadEnd = nodes.findLast(({ verdict, check }) => verdict === 'fail' && PREREQUISITES.includes(check));
  return CHECKS.map((name) => {
    const own = worst(nodes.filter(({ check }) => check === name));
    if (!own[0]) {
      const why = deadEnd ? `Not checked, because the ${deadEnd.check} check failed.` : 'Nothing to check.';
      return { name, ...skip(why) };
    }
    const aboutService = name === 'status' || name === 'drift' || name === 'endpoints';
    const parts = Object.entries(groupBy(own, ({ message }) => message)).map(([message, alike]) =>
      aboutService ? message : `${listSome(uniq(alike.map((each) => each.name)))}: ${message}`,
    );
    return { name, verdict: own[0].verdict, message: parts.join('; ') };
  });
}
