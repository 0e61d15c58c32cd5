// ELB creates ten NLBs at once, and then one every five seconds. Once it has throttled one, the Services and Gateways
// that need an NLB line up by age. Each finds its place from the cluster alone, and makes no AWS call until its turn.

import { once, sortBy } from 'es-toolkit';
import { SECOND } from '../../core/clock.ts';
import { MAX_DELAY_SECONDS } from '../../core/deployment.ts';
import { NLBS_CREATED_PER_SECOND } from '../../core/rate-limits.ts';
import type { Settings } from '../../core/settings.ts';
import type { ReconcileContext } from '../../engine/context.ts';
import { CREATION_THROTTLED } from '../../engine/verdict.ts';
import { Kube, SERVICES } from '../../kube/api.ts';
import { GATEWAYS } from '../../kube/gateway-kinds.ts';
import { ownerKey } from '../../model/owner-key.ts';
import type { OwnerObject } from '../../model/owner-object.ts';
import { isBoundAlone, wantsLoadBalancer } from '../../model/service.ts';
import { statusOf } from '../../model/status.ts';
import type { Result } from '../../model/work.ts';
import { nextMultiple } from '../../queue/backoff.ts';

/** So many go together and share their listings. It is half of ELB's bucket, so a late turn loses nothing. */
const PER_TURN = 5;

/** While the last in line has over ten minutes to wait, more go together. Ten would leave no room in any of ELB's buckets. */
const LONG_LINE = { length: 120, perTurn: 8 };

/** A turn's requests have passed through the queues by then. */
const TURN_LASTS_MS = 4 * SECOND;

/** A wait that is too long for the queue ends this long before a turn, when the last turn's owners have left the line. */
const BEFORE_TURN_MS = 5 * SECOND;

const isThrottled = ({ reported }: OwnerObject): boolean => reported?.cause?.code === 'CreationThrottled';

function awaitsCreation(owner: OwnerObject, settings: Settings): boolean {
  if (owner.hostname) return false;
  // Only its class tells whose a new Gateway is. So a Gateway tries once, and joins the line if ELB throttles it.
  if (owner.kind === 'Gateway') {
    return (
      isThrottled(owner) && !owner.terminating && owner.record?.controller === settings.loadBalancerClass
    );
  }
  const { reported, handover } = owner;
  const isNew = !reported || isThrottled(owner) || reported.cause?.code === 'BackendGroupPending';
  return isNew && !handover && wantsLoadBalancer(owner, settings) && !isBoundAlone(owner);
}

/** Stands for the reconcile of an owner whose turn is at a later time. */
export function waitInLine({ owner }: ReconcileContext, at: number): Result {
  return { status: statusOf('Waiting', CREATION_THROTTLED), next: [{ owner, work: { kind: 'full' }, at }] };
}

export interface CreationLine {
  /** Resolves to when an owner is to come back, or to undefined if it may go ahead. `isCalled`: the line has sent it. */
  turnOf(owner: OwnerObject, isCalled: boolean): Promise<number | undefined>;
  /** An owner may be called more than once, and so after it has had its turn. */
  hasLeft(owner: OwnerObject): boolean;
}

/** Only a crowded worker looks for a line on behalf of an owner that is not in one yet. */
export function creationLine(kube: Kube, settings: Settings, now: number, isCrowded: boolean): CreationLine {
  const readLine = once(async () => {
    // If a list fails, its owners go ahead, and ELB's throttling sends them back.
    const lists = await Promise.all([
      kube.list(SERVICES).catch(() => []),
      kube.list(GATEWAYS).catch(() => []),
    ]);
    return sortBy(
      lists.flat().filter((each) => awaitsCreation(each, settings)),
      ['createdAt', ownerKey],
    );
  });
  const rate = NLBS_CREATED_PER_SECOND * Math.max(1, settings.rateLimitPercent / 100);

  const turnOf: CreationLine['turnOf'] = async (owner, isCalled) => {
    if (!awaitsCreation(owner, settings) || !(isCrowded || isThrottled(owner))) return undefined;
    const line = await readLine();
    if (line.length <= PER_TURN || !line.some(isThrottled)) return undefined;
    const perTurn = line.length > LONG_LINE.length ? LONG_LINE.perTurn : PER_TURN;
    const period = Math.round((perTurn / rate) * SECOND);
    const turnsAhead = Math.floor(line.findIndex(({ uid }) => uid === owner.uid) / perTurn);
    const [turn, next] = [nextMultiple(period, now - TURN_LASTS_MS), nextMultiple(period, now)];
    if (turnsAhead > 0) {
      const latest = nextMultiple(MAX_DELAY_SECONDS * SECOND, now + BEFORE_TURN_MS) - BEFORE_TURN_MS;
      return Math.min(turn + turnsAhead * period, latest);
    }
    // Between two turns ELB has no room, so a sweep or a retry does not let the first in line go early. A call in the
    // last second counts as on time, because clocks differ and SQS would drop a second call for the same turn.
    const isEarly = next - now > SECOND && next - now <= Math.min(BEFORE_TURN_MS, period / 2);
    return isThrottled(owner) && (!isCalled || isEarly) ? next : undefined;
  };
  return { turnOf, hasLeft: (owner) => !awaitsCreation(owner, settings) };
}
