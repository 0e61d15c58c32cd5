import { some } from '../model/steps.ts';

/** A Service's path as a tree of hops, and the checks that sum it up. */

/** `unknown` means that berth could not tell, and `skip` that there was nothing to look at. */
export type Verdict = 'pass' | 'warn' | 'fail' | 'unknown' | 'skip';

export interface Judgement {
  verdict: Verdict;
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

export interface Hop extends Judgement {
  check: CheckName;
  name: string;
  next: Hop[];
}

export interface Check extends Judgement {
  name: CheckName;
}

const WORST_FIRST: Verdict[] = ['fail', 'warn', 'unknown', 'pass', 'skip'];

/** The hops without which there is nothing further to look at. */
const LEADING_ON: CheckName[] = ['status', 'load-balancer', 'listeners', 'targets'];

export function judge(verdict: Verdict, message: string): Judgement {
  return { verdict, message };
}

export function hop(check: CheckName, name: string, judgement: Judgement, next: Hop[] = []): Hop {
  return { check, name, ...judgement, next };
}

/** Those that have the worst verdict. */
export function worst<T extends Judgement>(all: T[]): T[] {
  const verdict = WORST_FIRST.find((each) => all.some((one) => one.verdict === each));
  return all.filter((each) => each.verdict === verdict);
}

/** In the order in which a packet meets them. */
export function allHops(root: Hop): Hop[] {
  return [root, ...root.next.flatMap(allHops)];
}

/** Each check takes the verdict of its worst hops. One that has none lies behind a broken hop. */
export function checksOf(root: Hop): Check[] {
  const hops = allHops(root);
  const deadEnd = hops.findLast(({ verdict, check }) => verdict === 'fail' && LEADING_ON.includes(check));
  return CHECKS.map((name) => {
    const own = worst(hops.filter(({ check }) => check === name));
    if (!own[0]) {
      const why = deadEnd ? `Not checked, because the ${deadEnd.check} check failed.` : 'Nothing to check.';
      return { name, ...judge('skip', why) };
    }
    const namesBy = new Map<string, Set<string>>();
    for (const each of own) {
      namesBy.set(each.message, (namesBy.get(each.message) ?? new Set<string>()).add(each.name));
    }
    const parts = [...namesBy].map(([message, names]) =>
      name === 'status' || name === 'drift' || name === 'endpoints'
        ? message
        : `${some([...names])}: ${message}`,
    );
    return { name, ...judge(own[0].verdict, parts.join('; ')) };
  });
}
