import { listSome } from '../core/text.ts';

/** A Service's path as a tree of hops, and the checks that sum it up. */

/** `unknown` means that berth could not tell, and `skip` that there was nothing to look at. */
export type CheckVerdict = 'pass' | 'warn' | 'fail' | 'unknown' | 'skip';

export interface CheckResult {
  verdict: CheckVerdict;
  message: string;
}

export const CHECKS = [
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

export type CheckName = (typeof CHECKS)[number];

export interface PathNode extends CheckResult {
  check: CheckName;
  name: string;
  next: PathNode[];
}

export interface Check extends CheckResult {
  name: CheckName;
}

const WORST_FIRST: CheckVerdict[] = ['fail', 'warn', 'unknown', 'pass', 'skip'];

/** The hops without which there is nothing further to look at. */
const LEADING_ON: CheckName[] = ['status', 'load-balancer', 'listeners', 'targets'];

export function checkResult(verdict: CheckVerdict, message: string): CheckResult {
  return { verdict, message };
}

export function pathNode(
  check: CheckName,
  name: string,
  result: CheckResult,
  next: PathNode[] = [],
): PathNode {
  return { check, name, ...result, next };
}

/** Those that have the worst verdict. */
export function worst<T extends CheckResult>(all: T[]): T[] {
  const verdict = WORST_FIRST.find((each) => all.some((one) => one.verdict === each));
  return all.filter((each) => each.verdict === verdict);
}

/** In the order in which a packet meets them. */
export function flattenPath(root: PathNode): PathNode[] {
  return [root, ...root.next.flatMap(flattenPath)];
}

/** Each check takes the verdict of its worst hops. One that has none lies behind a broken hop. */
export function checksOf(root: PathNode): Check[] {
  const nodes = flattenPath(root);
  const deadEnd = nodes.findLast(({ verdict, check }) => verdict === 'fail' && LEADING_ON.includes(check));
  return CHECKS.map((name) => {
    const own = worst(nodes.filter(({ check }) => check === name));
    if (!own[0]) {
      const why = deadEnd ? `Not checked, because the ${deadEnd.check} check failed.` : 'Nothing to check.';
      return { name, ...checkResult('skip', why) };
    }
    const namesBy = new Map<string, Set<string>>();
    for (const each of own) {
      namesBy.set(each.message, (namesBy.get(each.message) ?? new Set<string>()).add(each.name));
    }
    const parts = [...namesBy].map(([message, names]) =>
      name === 'status' || name === 'drift' || name === 'endpoints'
        ? message
        : `${listSome([...names])}: ${message}`,
    );
    return { name, ...checkResult(own[0].verdict, parts.join('; ')) };
  });
}
