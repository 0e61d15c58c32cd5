import { MINUTE, SECOND } from '../core/clock.ts';
import { countBalancers, countPendingDeletion, type Finding } from '../ownership/findings.ts';
import type { CallContext } from '../core/retry.ts';
import { execute, retaggings } from './execute.ts';
import { Removal, type Blocker } from '../cleanup/removal.ts';
import { accessOf, collect, type Collected, type CollectRuntime } from './collect.ts';

/** How long a sweep that deletes a load balancer waits to delete its security group too. */
const INTERFACES_MS = 5 * MINUTE;

/** Kept free of waiting, for the last round. */
const LAST_ROUND_MS = 30 * SECOND;

function permitted({ findings }: Collected, braked: boolean): Finding[] {
  return findings.filter(
    ({ maker, deletedCluster, decision }) =>
      maker !== 'berth' && !(braked && !deletedCluster && decision.action === 'delete'),
  );
}

/** The scheduled sweep's own writes. It makes no call unless `first` shows something to do. */
export async function sweepForeign(
  runtime: CollectRuntime,
  ctx: CallContext,
  first: Collected,
  braked: boolean,
): Promise<void> {
  const { log, settings } = runtime;
  const { graceSeconds, maxDeletions } = settings;
  const { clock, signal } = ctx;
  const aws = accessOf(runtime, ctx);
  const removal = new Removal(aws, log);
  const end = ctx.deadline - LAST_ROUND_MS;

  const planned = permitted(first, braked);
  const deleted = planned.find(({ deletedCluster }) => deletedCluster)?.deletedCluster?.arn;
  const due = Math.max(
    0,
    ...planned.map(({ deletedCluster, decision }) => (deletedCluster && decision.due) || 0),
  );

  const round = async (): Promise<Blocker[]> => {
    const current = await collect(runtime, ctx, deleted);
    // Orphans that appear during the run count with those that it has deleted.
    const left = current.findings
      .filter(({ maker }) => maker !== 'berth' || settings.mode === 'controller')
      .map((each) => ({ ...each, resources: removal.remaining(each.resources) }));
    const gone = [...removal.removed.values()].filter(({ kind }) => kind === 'load-balancer').length;
    braked ||= countPendingDeletion(left) + gone > maxDeletions;
    return execute({ aws, removal, log, graceSeconds }, current, permitted(current, braked));
  };
  const drain = async (patient: boolean): Promise<void> => {
    const until = Math.min(end, clock.now() + (patient ? INTERFACES_MS : 0));
    for (const { id, what, why, passing } of await removal.drain(until, round)) {
      log[passing ? 'info' : 'warn'](`Left for the next sweep: ${what}: ${why}`, { resource: id });
    }
  };

  const deletions = planned.filter(({ decision }) => decision.action === 'delete');
  if (
    deletions.length > 0 ||
    planned.some((each) => retaggings(each, clock.now(), graceSeconds).length > 0)
  ) {
    await drain(countBalancers(deletions) > 0);
  }

  // The next sweep may be a quarter of an hour away, and a VPC's deletion is waiting.
  if (due > 0 && due < end && !first.snapshot && !first.failure) {
    await clock.sleep(due + SECOND - clock.now(), signal);
    await drain(true);
  }
}
