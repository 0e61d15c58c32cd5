// ELB creates ten NLBs at once, and then one every five seconds. Once it has throttled one, the Services that need
// an NLB line up by age. Each finds its place from the cluster alone, and makes no AWS call until its turn.

import { once, sortBy } from 'es-toolkit';
import { SECOND } from '../../core/clock.ts';
import { MAX_DELAY_SECONDS } from '../../core/deployment.ts';
import { NLBS_CREATED_PER_SECOND } from '../../core/rate-limits.ts';
import type { Settings } from '../../core/settings.ts';
import { Kube, SERVICES } from '../../kube/api.ts';
import { fullName } from '../../model/kubernetes.ts';
import { isBoundAlone, type Service, wantsLoadBalancer } from '../../model/service.ts';
import type { Work } from '../../model/work.ts';
import { nextMultiple } from '../../queue/backoff.ts';

/** So many go together and share their listings. It is half of ELB's bucket, so a late turn loses nothing. */
const PER_TURN = 5;

/** A turn's requests have passed through the queues by then. */
const TURN_LASTS_MS = 4 * SECOND;

const isThrottled = ({ reported }: Service): boolean => reported?.cause?.code === 'CreationThrottled';

function awaitsCreation(service: Service, settings: Settings): boolean {
  const { reported, hostname, handover } = service;
  const isNew = !reported || isThrottled(service) || reported.cause?.code === 'BackendGroupPending';
  return isNew && !hostname && !handover && wantsLoadBalancer(service, settings) && !isBoundAlone(service);
}

/** Resolves to when a Service is to come back, or to undefined if it may go ahead. */
export type TurnInLine = (service: Service, work: Work) => Promise<number | undefined>;

/** Only a crowded worker looks for a line on behalf of a Service that is not in one yet. */
export function creationLine(kube: Kube, settings: Settings, now: number, isCrowded: boolean): TurnInLine {
  const readLine = once(async () => {
    // If the list fails, the Services go ahead, and ELB's throttling sends them back.
    const services = await kube.list(SERVICES).catch(() => []);
    return sortBy(
      services.filter((each) => awaitsCreation(each, settings)),
      ['createdAt', fullName],
    );
  });
  const rate = NLBS_CREATED_PER_SECOND * Math.max(1, settings.rateLimitPercent / 100);
  const period = Math.round((PER_TURN / rate) * SECOND);

  return async (service, work) => {
    if (!awaitsCreation(service, settings) || !(isCrowded || isThrottled(service))) return undefined;
    const line = await readLine();
    if (line.length <= PER_TURN || !line.some(isThrottled)) return undefined;
    const turnsAhead = Math.floor(line.findIndex(({ uid }) => uid === service.uid) / PER_TURN);
    if (turnsAhead <= 0) return isThrottled(service) && work.retry ? nextMultiple(period, now) : undefined;
    return Math.min(
      nextMultiple(period, now - TURN_LASTS_MS) + turnsAhead * period,
      nextMultiple(MAX_DELAY_SECONDS * SECOND, now),
    );
  };
}
