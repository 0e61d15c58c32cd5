import { type Blocker, Removal, type WaitOptions } from '../cleanup/removal.ts';
import { asFailure, Failure } from '../core/failure.ts';
import { withFields } from '../core/log.ts';
import type { CallContext } from '../core/retry.ts';
import { fullName, isClaimed, isWanted, parseFullName } from '../model/service.ts';
import type { Finding } from '../ownership/findings.ts';
import type { ReconcileRequest } from '../queue/requests.ts';
import { reconcileDeletedCluster } from '../reconcile/deleted-cluster.ts';
import { finalize } from '../reconcile/finalize.ts';
import { DONE } from '../reconcile/outcome.ts';
import { accessOf, collect, type Collected, type CollectRuntime } from '../sweep/collect.ts';
import { execute } from '../sweep/execute.ts';

export interface DeleteResult {
  /** What this run deleted, with the evidence that it had. */
  removed: Finding[];
  /** What stays, as last seen. */
  findings: Finding[];
  blockers: Blocker[];
  failure?: Failure;
}

type OwnerRef = Pick<ReconcileRequest, 'service' | 'clusterUid'>;

/** berth's keys that need a mark, retaining, or their finalizer taken off once nothing is left to delete. */
function ownersToReconcile({ findings, services }: Collected, removal: Removal): OwnerRef[] {
  const own = findings.filter(({ maker }) => maker === 'berth');
  const pending = own.filter(
    ({ deletedCluster, decision, resources }) =>
      !deletedCluster && decision.action === 'delete' && removal.remaining(resources).length > 0,
  );
  // A Service of another class may be that of a berth with another class setting.
  const unfinished = services
    .filter((each) => isClaimed(each) && (each.terminating || each.spec.type !== 'LoadBalancer'))
    .map(fullName)
    .filter((name) => !pending.some(({ service }) => service === name));
  return [
    ...own
      .filter(({ decision }) => decision.action === 'mark' || decision.action === 'retain')
      .map(({ service, deletedCluster }) => ({ service, clusterUid: deletedCluster?.uid })),
    ...unfinished.map((service) => ({ service })),
  ];
}

/** The half of a reconcile that removes. The half that serves would apply this run's settings, not the stack's. */
async function reconcileOwner(
  runtime: CollectRuntime,
  ctx: CallContext,
  current: Collected,
  key: OwnerRef,
): Promise<void> {
  const { settings } = runtime;
  const { inventory, snapshot, services } = current;
  const request: ReconcileRequest = { v: 1, ...key, scope: 'full', swept: true, correlationId: 'sweep' };
  const log = withFields(runtime.log, { key: key.service ?? 'cluster' });
  const context = { request, settings, inventory, log, followUps: [] };
  const name = parseFullName(key.service ?? '');
  const service = services.find((each) => fullName(each) === key.service);
  let outcome = DONE;
  if (key.clusterUid) {
    outcome = await reconcileDeletedCluster(
      context,
      key.clusterUid,
      snapshot?.cluster,
      accessOf(runtime, ctx),
    );
  } else if (snapshot && name && !(service && isWanted(service, settings))) {
    outcome = await finalize({ ...context, snapshot }, name, service);
  }
  if (outcome.kind === 'failed') throw outcome.failure;
  if (outcome.kind === 'waiting') throw new Failure('conflict', outcome.cause.message);
}

/** What `berth sweep --delete` does, from a first survey on. A person runs it, so it has no brake. */
export async function deleteOrphans(
  runtime: CollectRuntime,
  ctx: CallContext,
  first: Collected,
  { until, onWait }: WaitOptions,
): Promise<DeleteResult> {
  const { log, settings } = runtime;
  const aws = accessOf(runtime, ctx);
  const removal = new Removal(aws, log);
  const planned = new Map<string, Finding>();
  let current = first;
  let rounds = 0;
  let blockers: Blocker[] = [];
  let failure: Failure | undefined;

  const round = async (): Promise<Blocker[]> => {
    if (rounds++ > 0) current = await collect(runtime, ctx);
    for (const finding of current.findings.filter(({ decision }) => decision.action === 'delete')) {
      for (const { id } of finding.resources) if (!planned.has(id)) planned.set(id, finding);
    }

    blockers = await execute(
      { aws, removal, log, graceSeconds: settings.graceSeconds },
      current,
      current.findings,
    );
    for (const key of ownersToReconcile(current, removal)) {
      const what = key.service ? `Service ${key.service}` : 'the backend group';
      const id = [key.service ?? 'cluster', key.clusterUid ?? []].flat().join(' of ');
      blockers.push(...(await removal.once(id, what, () => reconcileOwner(runtime, ctx, current, key))));
    }
    return blockers;
  };
  try {
    await removal.drain(until, round, onWait);
  } catch (error) {
    failure = asFailure(error);
  }

  const removed = [...new Set(planned.values())].map((finding) => ({
    ...finding,
    resources: finding.resources.filter(({ id }) => removal.removed.has(id) && planned.get(id) === finding),
  }));
  const findings = current.findings.map((each) => ({
    ...each,
    resources: removal.remaining(each.resources),
  }));
  const hasAny = ({ resources }: Finding): boolean => resources.length > 0;
  return {
    removed: removed.filter(hasAny),
    findings: findings.filter(hasAny),
    blockers,
    failure: failure ?? current.failure,
  };
}
