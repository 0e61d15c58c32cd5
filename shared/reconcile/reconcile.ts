import type { Clients } from '../aws/clients.ts';
import { Inventory } from '../aws/inventory.ts';
import type { Memory } from '../aws/memory.ts';
import { connect } from '../cluster.ts';
import { View } from '../inspect/view.ts';
import { SERVICES } from '../kube/api.ts';
import { withFields } from '../log.ts';
import { asFailure, messageOf } from '../model/failure.ts';
import { groupOf, merge, parseHint, type Hint } from '../model/hints.ts';
import { parseFullName } from '../model/service.ts';
import { overtime, type Budget } from '../retry.ts';
import type { BatchResult, Queue, Runtime } from '../runtime.ts';
import { reconcileCluster } from './cluster-key.ts';
import { logFailure, respond } from './failures.ts';
import { reconcileFormerCluster } from './former-cluster.ts';
import type { Pass } from './pass.ts';
import type { RecentPasses } from './recent.ts';
import { reconcileService } from './service-key.ts';

export interface ReconcileRuntime extends Runtime {
  clients: Pick<Clients, 'ec2' | 'elb' | 'eks' | 'sts'>;
  delay: Queue;
  memory: Memory;
  recent: RecentPasses;
}

/** The hints of each key in the batch, with their places in it. What cannot be read is dropped. */
function byKey(
  { log }: ReconcileRuntime,
  bodies: string[],
  liveUid: string | undefined,
): Map<string, { hints: Hint[]; places: number[] }> {
  const keys = new Map<string, { hints: Hint[]; places: number[] }>();
  for (const [place, body] of bodies.entries()) {
    try {
      const parsed = parseHint(body);
      const hint = parsed.clusterUid === liveUid ? { ...parsed, clusterUid: undefined } : parsed;
      const key = `${hint.clusterUid ?? ''} ${groupOf(hint)}`;
      const { hints = [], places = [] } = keys.get(key) ?? {};
      keys.set(key, { hints: [...hints, hint], places: [...places, place] });
    } catch (error) {
      log.warn(`Refused a message: ${messageOf(error)}`);
    }
  }
  return keys;
}

/** Makes AWS match each key that the batch names, in one pass for each. */
export async function reconcile(
  runtime: ReconcileRuntime,
  bodies: string[],
  budget: Budget,
): Promise<BatchResult> {
  const { settings, clients, memory, recent, delay } = runtime;
  const began = budget.clock.now();
  const inventory = new Inventory(
    { ...budget, ...clients, vpcId: settings.vpcId },
    settings.clusterName,
    memory,
  );
  const [connection] = await Promise.allSettled([connect(runtime, budget)]);
  const cluster = connection.status === 'fulfilled' ? connection.value : undefined;
  const view = cluster && new View(settings, cluster, inventory);

  const work = [...byKey(runtime, bodies, cluster?.uid)].flatMap(([key, { hints, places }]) => {
    const [first, ...rest] = hints.filter((hint) => !recent.cover(key, hint));
    if (!first) return [];
    const hint = merge([first, ...rest]);
    const name = parseFullName(hint.service ?? '');
    const service = name && view && !hint.clusterUid ? view.cluster.kube.get(SERVICES, name) : undefined;
    return { key, hint, places, name, service };
  });
  // With every Service read first, the passes move in step and their look-ups can share calls.
  await Promise.allSettled(work.flatMap(({ service }) => service ?? []));

  const result: BatchResult = bodies.map(() => undefined);
  const run = async ({ key, hint, places, name, service }: (typeof work)[number]): Promise<void> => {
    const log = withFields(runtime.log, { key: groupOf(hint), correlationId: hint.correlationId });
    const pass: Pass = { hint, settings, inventory, log, followUps: [] };
    try {
      if (hint.clusterUid) {
        await reconcileFormerCluster(pass, hint.clusterUid, cluster, { ...budget, ...clients });
      } else if (connection.status === 'rejected') {
        throw connection.reason;
      } else if (view) {
        await (name
          ? reconcileService({ ...pass, view }, name, await service)
          : reconcileCluster({ ...pass, view }));
      }
    } catch (error) {
      logFailure(pass, error, respond(pass, asFailure(error), undefined));
    }
    try {
      await delay.send(pass.followUps, overtime(budget));
      recent.record(key, hint.scope, began);
    } catch (error) {
      log.error(`Could not requeue: ${messageOf(error)}`);
      for (const place of places) result[place] = asFailure(error);
    }
  };
  await Promise.all(work.map(run));
  return result;
}
