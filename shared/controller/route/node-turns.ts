import { sortBy, sumBy } from 'es-toolkit';
import { SECOND } from '../../core/clock.ts';
import { GROUPS_PER_TURN } from '../../core/deployment.ts';
import { ELB_LIMITS } from '../../core/rate-limits.ts';
import { fullName } from '../../model/kubernetes.ts';
import type { Service } from '../../model/service.ts';
import { nextMultiple } from '../../queue/backoff.ts';
import { groupsOnNodes } from '../../sources/service/interests.ts';

/**
 * A change of nodes touches every target group on them, and ELB takes only four such calls a second. So
 * the Services take turns in a cycle. A turn's time follows from the clock alone: all the node events
 * before it merge into one reconcile, and no worker waits, so an edit never queues behind them.
 */

export interface Turn {
  services: string[];
  due: number;
}

/** Empty if ELB's bucket has room for them all at once. */
export function nodeTurns(services: Service[], perSecond: number, now: number): Turn[] {
  const total = sumBy(services, groupsOnNodes);
  if (total <= ELB_LIMITS.targets.burst) return [];
  const msFor = (ports: number): number => Math.round((ports / perSecond) * SECOND);
  const period = msFor(total);
  const turns: Turn[] = [];
  let [before, room] = [0, 0];
  for (const service of sortBy(services, [fullName])) {
    if (groupsOnNodes(service) > room) {
      const offset = msFor(before);
      turns.push({ services: [], due: nextMultiple(period, now - offset) + offset });
      room = GROUPS_PER_TURN;
    }
    turns.at(-1)?.services.push(fullName(service));
    room -= groupsOnNodes(service);
    before += groupsOnNodes(service);
  }
  return turns;
}
