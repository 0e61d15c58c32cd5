import { MINUTE } from '../clock.ts';
import type { View } from '../inspect/view.ts';
import { hintMessage } from '../messages.ts';
import { METRIC } from '../model/deployment.ts';
import { balancersIn } from '../model/estate.ts';
import { countBalancers, countDoomed, type Finding } from '../model/findings.ts';
import type { Hint } from '../model/hints.ts';
import type { Service } from '../model/objects.ts';
import { fullName, holdsFinalizer, isClaimed, isReady, isWanted } from '../model/service.ts';
import { some } from '../model/steps.ts';
import { paced, type Budget } from '../retry.ts';
import type { Queue, RecordMetric } from '../runtime.ts';
import { findDrift } from './drift.ts';
import { arnInDeletionEvent } from './identity.ts';
import { accessOf, survey, type Survey, type SurveyRuntime } from './survey.ts';
import { sweepForeign } from './sweep-foreign.ts';

export interface SweepRuntime extends SurveyRuntime {
  /** Absent where nothing reconciles. */
  work?: Queue;
  metric: RecordMetric;
}

type Request = Pick<Hint, 'service' | 'scope' | 'swept' | 'clusterUid'>;

/** A pass takes an orphan out of service only if its hint says `swept`. The brake withholds those hints. */
function orphanRequests(findings: Finding[], braked: boolean): Request[] {
  return findings.flatMap(({ maker, service, former, users, fate: { action } }): Request[] => {
    if (maker !== 'berth' || action === 'keep' || action === 'wait') return [];
    if (former) return [{ service, scope: 'full', swept: true, clusterUid: former.uid }];
    if (action === 'mark') return [{ service, scope: 'full' }];
    // The pass that deletes its last user asks for the backend group's.
    return braked || users.length > 0 ? [] : [{ service, scope: 'full', swept: true }];
  });
}

async function driftRequests(
  { log }: SweepRuntime,
  view: View,
  { estate, services }: Survey,
  braked: boolean,
): Promise<Request[]> {
  const bulkCalls = 3 + Math.ceil((estate.balancers.length + estate.targetGroups.length) / 19);
  const unheld = new Set(services.filter((each) => !holdsFinalizer(each)).map(fullName));
  return (await findDrift(view, bulkCalls, log)).map(({ service, scope, why }) => {
    log.debug(`Asking for a pass: ${why}`, { key: service ?? 'cluster' });
    // `swept` also makes a pass look for what a new, invalid Service inherits. No other hint needs it, and
    // it would let the pass delete, uncounted, if the Service went meanwhile.
    return { service, scope, ...(!braked && unheld.has(service ?? '') && { swept: true }) };
  });
}

function countUnready(services: Service[], { settings }: SweepRuntime, now: number): number {
  const since = ({ ready, createdAt }: Service): number =>
    Date.parse(ready?.lastTransitionTime ?? '') || createdAt;
  return services.filter(
    (each) => isWanted(each, settings) && !isReady(each) && now - since(each) >= 10 * MINUTE,
  ).length;
}

/** Records the metrics, says what no sweep is going to remove, and returns whether the brake is on. */
function takeStock(
  { settings, log, metric, work }: SweepRuntime,
  { findings, view, failure }: Survey,
): boolean {
  const doomed = countDoomed(findings.filter(({ maker }) => work || maker !== 'berth'));
  const braked = doomed > settings.maxDeletions;
  if (braked) {
    log.warn(
      `The brake is on: ${doomed} load balancers have no Service, and the limit is ${settings.maxDeletions}, so none is deleted. ` +
        'Check them with "berth sweep". Then restore the Services, run "berth sweep --delete", or raise maxDeletions.',
    );
  }
  if (failure) return braked;

  // With no such cluster in EKS, even a load balancer that berth may not delete is worth an alarm.
  const orphans = findings.filter(
    ({ status, maker }) => status === 'orphaned' || (!view && status === 'unknown' && maker !== 'berth'),
  );
  metric(METRIC.orphans, countBalancers(orphans));
  metric(METRIC.brakeEngaged, Number(braked));
  const reported = orphans
    .filter(({ maker, fate }) => fate.action === 'keep' || (maker === 'berth' && !work))
    .flatMap(({ resources, maker, service, fate }) =>
      balancersIn(resources).map(({ name }) => ({ name, maker, service, evidence: fate.why })),
    );
  if (reported.length > 0) {
    const names = some(reported.map(({ name }) => name));
    log.info(`Orphaned, and only reported: ${names}. "berth sweep" says more.`, { orphans: reported });
  }
  return braked;
}

/**
 * The scheduled sweep: hints every key that is orphaned, unfinished or has drifted, and removes other
 * controllers' orphans if that is switched on. `event` is whatever prompted it.
 */
export async function sweep(
  runtime: SweepRuntime,
  correlationId: string,
  budget: Budget,
  event?: unknown,
): Promise<void> {
  const { settings, work, metric } = runtime;
  const { clock } = budget;
  const send = async (requests: Request[]): Promise<void> =>
    work?.send(
      requests.map((each) =>
        hintMessage({ v: 1, ...each, correlationId }, `sweep ${correlationId}`, clock.now()),
      ),
      budget,
    );

  const witnessed = await arnInDeletionEvent(event, accessOf(runtime, budget), settings.clusterName);
  const gentle = paced(budget);
  const result = await survey(runtime, gentle, witnessed);
  const { view, services, findings, failure } = result;
  const braked = takeStock(runtime, result);
  try {
    await send(orphanRequests(findings, braked));
    if (view && work) {
      const unfinished = services.filter((each) => isClaimed(each) && !isWanted(each, settings));
      await send(unfinished.map((each) => ({ service: fullName(each), scope: 'full' })));
      await send(await driftRequests(runtime, view, result, braked));
      metric(METRIC.unreadyServices, countUnready(services, runtime, clock.now()));
    }
  } finally {
    if (settings.includeForeign) await sweepForeign(runtime, gentle, result, braked);
  }
  if (failure) throw failure;
}
