// The deployed sweep deletes other controllers' orphans itself. berth's own go through the reconciler.
import { Deleter } from '../../orphans/delete/deleter.ts';
import { deleteUntilDone } from '../../orphans/delete/loop.ts';
import { stepsOf } from '../../orphans/delete/steps.ts';
import { MINUTE, SECOND } from '../../core/clock.ts';
import { errorFields } from '../../core/failure.ts';
import type { CallContext } from '../../core/retry.ts';
import type { Settings } from '../../core/settings.ts';
import type { AwsRuntime } from '../../cluster/connect.ts';
import { redecide } from '../../orphans/read-vpc.ts';
import { countBalancers, type Finding, isPendingDeletion } from '../../orphans/findings.ts';
import { markable } from '../../orphans/marks.ts';
import { balancersIn, isBerths } from '../../model/resources.ts';
import { collect, type Collected } from '../../orphans/collect.ts';

/** How long a sweep that deletes a load balancer waits to delete its security group too. */
const INTERFACES_MS = 5 * MINUTE;
/** Time that is reserved for the last round of deletions. */
const LAST_ROUND_MS = 30 * SECOND;

/** What the brake counts. In sweeper mode berth's own orphans are never deleted, so they do not count. */
export function countPendingDeletion(findings: Finding[], { mode }: Settings): number {
  return countBalancers(
    findings.filter((each) => isPendingDeletion(each) && (mode === 'controller' || !isBerths(each))),
  );
}

/** Makes no call unless `first` shows something to do. */
export async function sweepForeign(
  runtime: AwsRuntime,
  ctx: CallContext,
  first: Collected,
  engaged: boolean,
): Promise<void> {
  const { log, settings } = runtime;
  const { clock, signal } = ctx;
  const deleter = new Deleter(log);
  const end = ctx.deadline - LAST_ROUND_MS;
  const planned = first.findings.filter((each) => !isBerths(each));
  const ofDeletedCluster = planned.filter(({ evidence }) => evidence.owner.arn);
  // Rules take no tag, so later rounds need the ARN. `tied` spares what a new cluster of the name makes meanwhile.
  const deletedArn = ofDeletedCluster[0]?.evidence.owner.arn;
  const tied = new Set(ofDeletedCluster.flatMap(markable).map(({ id }) => id));
  const mayActOn = (each: Finding): boolean =>
    !isBerths(each) && (!each.evidence.owner.arn || markable(each).every(({ id }) => tied.has(id)));
  let braked = engaged;

  const judge = async (): Promise<Collected> => {
    const current = await collect(runtime, ctx, { brake: 'off', deletedArn });
    // The brake counts the orphans that appear during the run together with those already deleted.
    const left = countPendingDeletion(deleter.remaining(current.findings), settings);
    braked ||= left + balancersIn([...deleter.removed.values()]).length > settings.maxDeletions;
    return braked ? { ...current, findings: redecide(current.findings, { brake: 'on' }) } : current;
  };
  const run = async (patient: boolean): Promise<void> => {
    const until = Math.min(end, clock.now() + (patient ? INTERFACES_MS : 0));
    const result = await deleteUntilDone(ctx, deleter, { until }, { judge, mayActOn });
    if (result.failure) throw result.failure;
    for (const { id, what, why, passing, failure } of result.blockers) {
      const fields = { resource: id, ...errorFields(failure) };
      log[passing ? 'info' : 'warn'](`Left for the next sweep: ${what}: ${why}`, fields);
    }
  };

  if (planned.some((each) => stepsOf(each).length > 0)) {
    await run(countBalancers(planned.filter(({ decision }) => decision.action === 'delete')) > 0);
  }
  // Wait for the grace period to end. The next sweep may be 15 minutes away, and the VPC's deletion is waiting.
  const due = Math.max(0, ...ofDeletedCluster.map(({ decision }) => decision.due ?? 0));
  // Stryker disable next-line EqualityOperator: a millisecond either way makes no difference
  if (due > 0 && due < end && !first.snapshot && !first.failure) {
    await clock.sleep(due + SECOND - clock.now(), signal);
    await run(true);
  }
}
