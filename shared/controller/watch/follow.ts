import { isDeepStrictEqual } from 'node:util';
import type { Runtime } from '../../cluster/connect.ts';
import { SECOND } from '../../core/clock.ts';
import { asFailure, errorFields, Failure, hasCode } from '../../core/failure.ts';
import type { CallContext } from '../../core/retry.ts';
import { type Kind, Kube } from '../../kube/api.ts';
import { backoffSeconds } from '../../queue/backoff.ts';
import type { BerthEvent } from '../../queue/events.ts';
import type { Tracker } from './changes.ts';

// Lists and watches one kind of object for as long as a run of `watch` lasts.

const PAGE_SIZE = 100;

/** A watch that ends sooner counts as failed, whatever the server said, because each new watch costs a full list. */
const STEADY_SECONDS = 10;

/** How soon berth notices that an optional kind has been installed, or that it has been given the right to read it. */
const LOOK_AGAIN_MS = 30 * SECOND;

/** What all kinds share during one run. */
export interface Run extends Runtime {
  ctx: CallContext & { signal: AbortSignal };
  publish: (events: BerthEvent | BerthEvent[] | undefined) => void;
  clusterIsGone(): void;
  /** The kinds whose list is being read. */
  listing: Set<string>;
}

export interface Subscription<T> {
  kind: Kind<T>;
  /** The first must keep every object that any of them keeps. */
  trackers: [Tracker<T, unknown>, ...Tracker<T, unknown>[]];
  /** Called after each complete list. */
  onListed(): void;
  /** Called if changes may be missed until the next list. */
  onGap?(): void;
  /** Makes the kind optional. Called each time that the cluster lacks it, or that berth may not read it. */
  onMissing?(): void;
}

/** Stores an object's new state in the trackers. With `publish`, a change that matters becomes an event. */
function update<T>(
  run: Run,
  { trackers }: Subscription<T>,
  id: string,
  object: T | undefined,
  publish: boolean,
): void {
  for (const tracker of trackers) {
    const [before, after] = [tracker.known.get(id), object && tracker.keep(object)];
    // A second list repeats nearly every object, and `compare` works out a Gateway's routes each time.
    if (isDeepStrictEqual(before, after)) continue;
    if (after === undefined) tracker.known.delete(id);
    else tracker.known.set(id, after);
    if (publish) run.publish(tracker.compare(before, after));
  }
}

/** Resolves to the list's version. */
async function list<T>(
  run: Run,
  kube: Kube,
  subscription: Subscription<T>,
  publish: boolean,
): Promise<string> {
  const [tracker] = subscription.trackers;
  const unseen = new Set(tracker.known.keys());
  const version = await kube.each(subscription.kind, { pageSize: PAGE_SIZE }, (object) => {
    unseen.delete(tracker.idOf(object));
    update(run, subscription, tracker.idOf(object), object, publish);
  });
  for (const id of unseen) update(run, subscription, id, undefined, publish);
  subscription.onListed();
  return version;
}

/** Lists and watches one kind until the run ends. Resolves to a failure if no watch ever stayed open. */
export async function follow<T>(run: Run, subscription: Subscription<T>): Promise<Failure | undefined> {
  const [{ ctx, log }, { kind, trackers }] = [run, subscription];
  const { clock, signal } = ctx;
  let [relist, held] = [false, false];
  let failure = new Failure('transient', `Kubernetes never answered a watch of ${kind.plural}`);
  for (let failures = 0; !signal.aborted;) {
    let version: string | undefined;
    let accepted: number | undefined;
    let cause: unknown;
    try {
      const connection = await run.connector(ctx);
      if (!connection) {
        run.clusterIsGone();
        break;
      }
      const kube = new Kube(connection.transport, ctx);
      // Always list first. After an etcd restore, a watch from an old version hangs without an error.
      run.listing.add(kind.plural);
      version = await list(run, kube, subscription, relist).finally(() => run.listing.delete(kind.plural));
      relist = true;
      const changes = await kube.watch(kind, version);
      accepted = clock.now();
      for await (const { deleted, object } of changes) {
        update(run, subscription, trackers[0].idOf(object), deleted ? undefined : object, true);
      }
    } catch (error) {
      cause = error;
    }
    const steady =
      accepted !== undefined && (signal.aborted || clock.now() - accepted >= STEADY_SECONDS * SECOND);
    held ||= steady;
    if (signal.aborted) break;
    if (subscription.onMissing && hasCode(cause, '403', '404')) {
      [relist, held] = [true, true];
      subscription.onMissing();
      await clock.sleep(LOOK_AGAIN_MS, signal);
      continue;
    }

    // After a failed watch, the next list publishes what has changed, so no sweep is needed.
    if (steady || !version) subscription.onGap?.();
    if (steady) failures = 0;
    if (cause || !steady) {
      failure = asFailure(cause ?? new Failure('transient', `the watch ended within ${STEADY_SECONDS} s`));
      if (failures++ === 0) log.warn(`Cannot watch ${kind.plural}: ${failure.message}`, errorFields(failure));
    }
    const invited = cause instanceof Failure ? cause.retryAfterMs : undefined;
    await clock.sleep(Math.max(backoffSeconds(failures) * SECOND, invited ?? 0), signal);
  }
  return held ? undefined : failure;
}
