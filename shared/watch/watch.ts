import { SECOND } from '../core/clock.ts';
import { EVENT, METRIC, type RecordMetric, WATCH_FOR_SECONDS } from '../core/deployment.ts';
import { asFailure, type Failure } from '../core/failure.ts';
import type { CallContext } from '../core/retry.ts';
import { type Kind, Kube, NODES, SERVICES, SLICES } from '../kube/api.ts';
import type { Runtime } from '../observe/cluster.ts';
import { backoffSeconds } from '../queue/backoff.ts';
import type { Bus } from '../queue/ports.ts';
import { Changes, type Tracker } from './changes.ts';
import { Publisher } from './publisher.ts';

export interface WatchRuntime extends Runtime {
  bus: Bus;
  metric: RecordMetric;
}

const PAGE_SIZE = 100;

/** Lists one kind and then watches it, publishing how it differs from what the tracker knew. */
async function mirror<T, Kept>(
  kube: Kube,
  kind: Kind<T>,
  tracker: Tracker<T, Kept>,
  publisher: Publisher,
  relist: boolean,
  listed: () => void,
): Promise<void> {
  const { known } = tracker;
  const update = (id: string, after: Kept | undefined, publish: boolean): void => {
    const before = known.get(id);
    if (after === undefined) known.delete(id);
    else known.set(id, after);
    const event = publish ? tracker.compare(before, after) : undefined;
    if (event) publisher.add(event);
  };

  const unseen = new Set(known.keys());
  const version = await kube.each(kind, { pageSize: PAGE_SIZE }, (object) => {
    unseen.delete(tracker.idOf(object));
    update(tracker.idOf(object), tracker.keep(object), relist);
  });
  for (const id of unseen) update(id, undefined, relist);
  listed();

  for await (const { deleted, object } of kube.watch(kind, version)) {
    update(tracker.idOf(object), deleted ? undefined : tracker.keep(object), true);
  }
}

/** One run: publishes the cluster's changes for five and a half minutes. */
export async function watch(runtime: WatchRuntime, outer: CallContext): Promise<void> {
  const { settings, connector, log, bus, metric } = runtime;
  const { clock } = outer;
  const stop = new AbortController();
  const signal = outer.signal ? AbortSignal.any([outer.signal, stop.signal]) : stop.signal;
  const ctx = { ...outer, signal };
  const changes = new Changes(settings);
  const publisher = new Publisher(bus, log, () => changes.portsOnNodes());
  const current = new Set<string>();
  let alive = false;
  let lastFailure: Failure | undefined;

  const keepUp = async <T, Kept>(kind: Kind<T>, tracker: Tracker<T, Kept>): Promise<void> => {
    let relist = false;
    for (let failures = 0; !signal.aborted;) {
      try {
        const connection = await connector(ctx);
        if (!connection) {
          log.debug('EKS does not know the cluster, so there is nothing to watch');
          alive = true;
          return stop.abort();
        }
        // It never resumes from an old version: after an etcd restore such a watch hangs in silence.
        await mirror(new Kube(connection.transport, ctx), kind, tracker, publisher, relist, () => {
          [relist, failures] = [true, 0];
          if (current.add(kind.plural).size < 3) return;
          alive = true;
          publisher.add({ 'detail-type': EVENT.sweep, detail: { cluster: settings.clusterName } });
        });
      } catch (error) {
        if (signal.aborted) return;
        lastFailure = asFailure(error);
        if (failures++ === 0) log.warn(`Cannot watch ${kind.plural}: ${lastFailure.message}`);
      }
      current.delete(kind.plural);
      await clock.sleep(backoffSeconds(failures) * SECOND, signal);
    }
  };

  const duration = Math.min(WATCH_FOR_SECONDS * SECOND, outer.deadline - clock.now());
  await Promise.all([
    clock.sleep(duration, signal).then(() => stop.abort()),
    keepUp(SERVICES, changes.services),
    keepUp(NODES, changes.nodes),
    keepUp(SLICES, changes.slices),
    publisher.run(ctx),
  ]);
  if (alive) metric(METRIC.watchAlive, 1);
  else if (lastFailure && !outer.signal?.aborted) throw lastFailure;
}
