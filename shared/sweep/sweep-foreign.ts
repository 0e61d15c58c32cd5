import { MINUTE, SECOND } from '../clock.ts';
import { countBalancers, countDoomed, type Finding } from '../model/findings.ts';
import type { Budget } from '../retry.ts';
import { act, retaggings } from './act.ts';
import { Removal, type Blocker } from './removal.ts';
import { accessOf, survey, type Survey, type SurveyRuntime } from './survey.ts';

/** How long a sweep that deletes a load balancer waits to delete its security group too. */
const INTERFACES_MS = 5 * MINUTE;

/** Kept free of waiting, for the last round. */
const LAST_ROUND_MS = 30 * SECOND;

function permitted({ findings }: Survey, braked: boolean): Finding[] {
  return findings.filter(
    ({ maker, former, fate }) => maker !== 'berth' && !(braked && !former && fate.action === 'delete'),
  );
}

/** The scheduled sweep's own writes. It makes no call unless `first` shows something to do. */
export async function sweepForeign(
  runtime: SurveyRuntime,
  budget: Budget,
  first: Survey,
  braked: boolean,
): Promise<void> {
  const { log, settings } = runtime;
  const { graceSeconds, maxDeletions } = settings;
  const { clock, signal } = budget;
  const aws = accessOf(runtime, budget);
  const removal = new Removal(aws, log);
  const end = budget.deadline - LAST_ROUND_MS;

  const planned = permitted(first, braked);
  const deleted = planned.find(({ former }) => former)?.former?.arn;
  const due = Math.max(0, ...planned.map(({ former, fate }) => (former && fate.due) || 0));

  const round = async (): Promise<Blocker[]> => {
    const current = await survey(runtime, budget, deleted);
    // Orphans that appear during the run count with those that it has deleted.
    const left = current.findings
      .filter(({ maker }) => maker !== 'berth' || settings.mode === 'controller')
      .map((each) => ({ ...each, resources: removal.remaining(each.resources) }));
    const gone = [...removal.removed.values()].filter(({ kind }) => kind === 'load-balancer').length;
    braked ||= countDoomed(left) + gone > maxDeletions;
    return act({ aws, removal, log, graceSeconds }, current, permitted(current, braked));
  };
  const drain = async (patient: boolean): Promise<void> => {
    const until = Math.min(end, clock.now() + (patient ? INTERFACES_MS : 0));
    for (const { id, what, why, passing } of await removal.drain(until, round)) {
      log[passing ? 'info' : 'warn'](`Left for the next sweep: ${what}: ${why}`, { resource: id });
    }
  };

  const deletions = planned.filter(({ fate }) => fate.action === 'delete');
  if (
    deletions.length > 0 ||
    planned.some((each) => retaggings(each, clock.now(), graceSeconds).length > 0)
  ) {
    await drain(countBalancers(deletions) > 0);
  }

  // The next sweep may be a quarter of an hour away, and a VPC's deletion is waiting.
  if (due > 0 && due < end && !first.view && !first.failure) {
    await clock.sleep(due + SECOND - clock.now(), signal);
    await drain(true);
  }
}
