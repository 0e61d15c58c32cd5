// The `reconcile` function: one reconcile for each owner that a batch names.
import type { CallContext } from '../../core/retry.ts';
import { logged } from '../../engine/outcome.ts';
import type { BatchResult } from '../../queue/ports.ts';
import { emptyStrandedGroups } from '../../sources/service/bindings.ts';
import { liveContext } from '../../sources/service/source.ts';
import { type ReconcileOne, type ReconcileRuntime, runBatch } from './batch.ts';
import { reconcileCluster } from './cluster.ts';
import { finalizeAbsent, finalizeDeletedCluster } from './finalize.ts';
import { reconcileService } from './service.ts';

const reconcileOne: ReconcileOne = async (
  context,
  { owner, service, waitsInLine },
  { snapshot, failure },
) => {
  if (owner.clusterUid) {
    return logged(context, await finalizeDeletedCluster(context, owner.clusterUid, snapshot));
  }
  if (failure) throw failure;
  if (!snapshot) return [];
  const live = liveContext(context, snapshot);
  if (owner.kind === 'Cluster') return logged(live, await reconcileCluster(live));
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
