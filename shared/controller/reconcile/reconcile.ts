// The `reconcile` function: one reconcile for each owner that a batch names.
import type { CallContext } from '../../core/retry.ts';
import { logged, thrown } from '../../engine/outcome.ts';
import type { BatchResult } from '../../queue/ports.ts';
import { reportClasses } from '../../sources/gateway/report.ts';
import { emptyStrandedGroups } from '../../sources/service/bindings.ts';
import { liveContext } from '../../sources/intents.ts';
import { type ReconcileOne, type ReconcileRuntime, runBatch } from './batch.ts';
import { reconcileCluster } from './cluster.ts';
import { finalizeAbsent, finalizeDeletedCluster } from './finalize.ts';
import { reconcileGateway } from './gateway.ts';
import { reconcileService } from './service.ts';

const reconcileOne: ReconcileOne = async (context, job, { snapshot, failure }) => {
  const { owner, service, waitsInLine } = job;
  if (owner.clusterUid) {
    return logged(context, await finalizeDeletedCluster(context, owner.clusterUid, snapshot));
  }
  if (failure) throw failure;
  if (!snapshot) return [];
  const live = liveContext(context, snapshot);
  if (owner.kind === 'Cluster') {
    const next = logged(live, await reconcileCluster(live));
    return reportClasses(live).then(
      () => next,
      (error: unknown) => [...next, ...logged(live, thrown(live, error))],
    );
  }
  if (owner.kind === 'Gateway') return reconcileGateway(live, owner, job);
  const found = await service;
  await emptyStrandedGroups(live, owner);
  return found ? reconcileService(live, found, waitsInLine) : logged(live, await finalizeAbsent(live, owner));
};

export function reconcile(
  runtime: ReconcileRuntime,
  bodies: string[],
  ctx: CallContext,
): Promise<BatchResult> {
  return runBatch(runtime, bodies, ctx, reconcileOne);
}
