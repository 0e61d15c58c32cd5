import { MINUTE } from '../core/clock.ts';
import { METRIC, type RecordMetric } from '../core/deployment.ts';
import { type CallContext, paced } from '../core/retry.ts';
import { listSome } from '../core/text.ts';
import type { Service } from '../model/kubernetes.ts';
import { fullName, holdsFinalizer, isClaimed, isReady, isWanted } from '../model/service.ts';
import type { ClusterSnapshot } from '../observe/snapshot.ts';
import { countBalancers, countPendingDeletion, type Finding } from '../ownership/findings.ts';
import { balancersIn } from '../ownership/resources.ts';
import { requestMessage } from '../queue/messages.ts';
import type { Queue } from '../queue/ports.ts';
import type { ReconcileRequest } from '../queue/requests.ts';
import { accessOf, collect, type Collected, type CollectRuntime } from './collect.ts';
import { findDrift } from './drift.ts';
import { arnInDeletionEvent } from './identity.ts';
import { sweepForeign } from './sweep-foreign.ts';

export interface SweepRuntime extends CollectRuntime {
  /** Absent where nothing reconciles. */
  work?: Queue;
  metric: RecordMetric;
}

type Request = Pick<ReconcileRequest, 'service' | 'scope' | 'swept' | 'clusterUid'>;

/** A pass takes an orphan out of service only if its hint says `swept`. The brake withholds those hints. */
function orphanRequests(findings: Finding[], braked: boolean): Request[] {
  return findings.flatMap(({ maker, service, deletedCluster, users, decision: { action } }): Request[] => {
    if (maker !== 'berth' || action === 'keep' || action === 'wait') return [];
    if (deletedCluster) return [{ service, scope: 'full', swept: true, clusterUid: deletedCluster.uid }];
    if (action === 'mark') return [{ service, scope: 'full' }];
    // The pass that deletes its last user asks for the backend group's.
    return braked || users.length > 0 ? [] : [{ service, scope: 'full', swept: true }];
  });
}

async function driftRequests(
  { log }: SweepRuntime,
  snapshot: ClusterSnapshot,
  { vpcInventory, services }: Collected,
  braked: boolean,
): Promise<Request[]> {
  const bulkCalls = 3 + Math.ceil((vpcInventory.balancers.length + vpcInventory.targetGroups.length) / 19);
  const unheld = new Set(services.filter((each) => !holdsFinalizer(each)).map(fullName));
  return (await findDrift(snapshot, bulkCalls, log)).map(({ service, scope, why }) => {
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
function recordFindings(
  { settings, log, metric, work }: SweepRuntime,
  { findings, snapshot, failure }: Collected,
): boolean {
  const pendingDeletion = countPendingDeletion(findings.filter(({ maker }) => work || maker !== 'berth'));
  const braked = pendingDeletion > settings.maxDeletions;
  if (braked) {
    log.warn(
      `The brake is on: ${pendingDeletion} load balancers have no Service, and the limit is ${settings.maxDeletions}, so none is deleted. ` +
        'Check them with "berth sweep". Then restore the Services, run "berth sweep --delete", or raise maxDeletions.',
    );
  }
  if (failure) return braked;

  // With no such cluster in EKS, even a load balancer that berth may not delete is worth an alarm.
  const orphans = findings.filter(
    ({ status, maker }) => status === 'orphaned' || (!snapshot && status === 'unknown' && maker !== 'berth'),
  );
  metric(METRIC.orphans, countBalancers(orphans));
  metric(METRIC.brakeEngaged, Number(braked));
  const reported = orphans
    .filter(({ maker, decision }) => decision.action === 'keep' || (maker === 'berth' && !work))
    .flatMap(({ resources, maker, service, decision }) =>
      balancersIn(resources).map(({ name }) => ({ name, maker, service, evidence: decision.why })),
    );
  if (reported.length > 0) {
    const names = listSome(reported.map(({ name }) => name));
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
  ctx: CallContext,
  event?: unknown,
): Promise<void> {
  const { settings, work, metric } = runtime;
  const { clock } = ctx;
  const send = async (requests: Request[]): Promise<void> =>
    work?.send(
      requests.map((each) =>
        requestMessage({ v: 1, ...each, correlationId }, `sweep ${correlationId}`, clock.now()),
      ),
      ctx,
    );

  const witnessed = await arnInDeletionEvent(event, accessOf(runtime, ctx), settings.clusterName);
  const gentle = paced(ctx);
  const result = await collect(runtime, gentle, witnessed);
  const { snapshot, services, findings, failure } = result;
  const braked = recordFindings(runtime, result);
  try {
    await send(orphanRequests(findings, braked));
    if (snapshot && work) {
      const unfinished = services.filter((each) => isClaimed(each) && !isWanted(each, settings));
      await send(unfinished.map((each) => ({ service: fullName(each), scope: 'full' })));
      await send(await driftRequests(runtime, snapshot, result, braked));
      metric(METRIC.unreadyServices, countUnready(services, runtime, clock.now()));
    }
  } finally {
    if (settings.includeForeign) await sweepForeign(runtime, gentle, result, braked);
  }
  if (failure) throw failure;
}
