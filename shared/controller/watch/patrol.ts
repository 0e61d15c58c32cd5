// No event tells when a target's health changes. So `watch` reads each target group in turn, and publishes an event
// if AWS no longer says what its owner's verdict rested on.

import { clamp, minBy, sortBy } from 'es-toolkit';
import { unlessGone } from '../../aws/call.ts';
import type { Clients } from '../../aws/clients.ts';
import { paced } from '../../aws/limiter.ts';
import { listTargets } from '../../aws/target-groups.ts';
import { SECOND } from '../../core/clock.ts';
import { WATCH_EVERY_SECONDS, WATCH_FOR_SECONDS } from '../../core/deployment.ts';
import { errorFields, messageOf } from '../../core/failure.ts';
import { SETTINGS } from '../../core/settings.ts';
import type { Gateway } from '../../model/gateway.ts';
import { fullName } from '../../model/kubernetes.ts';
import { ownerKey } from '../../model/owner-key.ts';
import type { Service } from '../../model/service.ts';
import { groupStateOf } from '../../model/vitals.ts';
import { nextMultiple } from '../../queue/backoff.ts';
import type { Changes } from './changes.ts';
import type { Run } from './follow.ts';
import { GatewayChanges } from './gateways.ts';

/** Up to 50 groups are all read in 55 s. More take 1.3 s each, which is under 8% of ELB's rate limit. */
export function patrolPeriodMs(groups: number, rateLimitPercent: number): number {
  // Rounding keeps the period, and so each group's time in it, the same while a few groups come and go.
  const seconds = groups <= 50 ? 55 : Math.ceil((1.3 * groups) / 20) * 20;
  return Math.round(seconds * SECOND * Math.max(1, SETTINGS.rateLimitPercent.default / rateLimitPercent));
}

/** The previous run goes on for this long after a run has started. */
const OVERLAP_MS = (WATCH_FOR_SECONDS - WATCH_EVERY_SECONDS) * SECOND;

/** The two runs both patrol for a moment. */
const HANDOVER_MS = OVERLAP_MS - 10 * SECOND;

/** How soon a new target group joins the round. */
const LONGEST_PAUSE_MS = 20 * SECOND;

/** How long lists may hold up the round. */
const LONGEST_YIELD_MS = 30 * SECOND;

/** A reconcile polls for the end of these waits. The patrol would only start a second reconcile beside it. */
function isPolled(owner: Service | Gateway, arn: string): boolean {
  // A Gateway's poll reads only the ports that are waited for, and the others go on serving.
  if ('kind' in owner && owner.vitals?.targetGroups[arn] === 'healthy') return false;
  const { state, cause } = owner.reported ?? {};
  return state === 'Provisioning' || (state === 'Waiting' && cause?.code === 'TargetsPending');
}

/** Runs until the context's signal aborts. */
export async function patrol(
  { settings, log, clients, ctx, publish, listing }: Run & { clients: Pick<Clients, 'elb'> },
  changes: Changes,
  gateways: GatewayChanges,
): Promise<void> {
  const { clock, signal } = ctx;
  const aws = { ...paced(ctx, settings.rateLimitPercent / 4), elb: clients.elb };
  let yieldsUntil = clock.now() + OVERLAP_MS;
  await clock.sleep(HANDOVER_MS, signal);
  let since = clock.now();
  while (!signal.aborted) {
    // A large cluster's lists need all of the function's small share of a core, and changes wait for them.
    if (listing.size > 0 && clock.now() < yieldsUntil) {
      await clock.sleep(SECOND, signal);
      continue;
    }
    const now = clock.now();
    yieldsUntil = now + LONGEST_YIELD_MS;
    const groups = [...changes.served(), ...gateways.served()].flatMap((owner) =>
      Object.keys(owner.vitals?.targetGroups ?? {}).map((arn) => ({ owner, arn })),
    );
    const period = patrolPeriodMs(groups.length, settings.rateLimitPercent);
    // A group's time follows from the clock and the random end of its ARN, so each run goes on where the last stopped.
    const rounds = groups.map((each) => {
      const offset = (Number.parseInt(each.arn.slice(-8), 16) || 0) % period;
      return { ...each, due: nextMultiple(period, since - offset) + offset };
    });
    const due = sortBy(
      rounds.filter((each) => each.due <= now),
      ['due'],
    );
    const inStorm = due.length > 0 ? changes.inStorm(now) : undefined;
    for (const { owner, arn } of due) {
      if (inStorm?.has(ownerKey(owner)) || isPolled(owner, arn)) continue;
      try {
        const targets = await unlessGone(listTargets(aws, arn));
        const { known } = 'kind' in owner ? gateways.gateways : changes.services;
        const recorded = known.get(fullName(owner))?.vitals?.targetGroups[arn];
        if (recorded && recorded !== (targets && groupStateOf(targets))) {
          publish('kind' in owner ? gateways.verdictIsStale(owner, arn) : changes.verdictIsStale(owner));
        }
      } catch (error) {
        if (!signal.aborted) {
          log.warn(`Could not read the health of ${arn}: ${messageOf(error)}`, errorFields(error));
        }
      }
    }
    since = now;
    const next =
      minBy(
        rounds.filter((each) => each.due > now),
        (each) => each.due,
      )?.due ?? Infinity;
    await clock.sleep(clamp(next - clock.now(), SECOND, LONGEST_PAUSE_MS), signal);
  }
}
