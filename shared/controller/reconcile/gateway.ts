import { apply } from '../../aws/apply.ts';
import { unlessGone } from '../../aws/call.ts';
import { type LiveContext, mayStillLag } from '../../engine/context.ts';
import { reconcileOwner } from '../../engine/ensure.ts';
import { retryOf } from '../../engine/follow-ups.ts';
import { followedBy, logged, type Outcome, thrown } from '../../engine/outcome.ts';
import { removal } from '../../load-balancer/plan/listener.ts';
import type { Gateway } from '../../model/gateway.ts';
import { isFrozen } from '../../model/intent.ts';
import type { OwnerName } from '../../model/owner-key.ts';
import { sameOwner } from '../../model/owner-tags.ts';
import { balancersIn } from '../../model/resources.ts';
import { detailsOf, type FollowUp } from '../../model/work.ts';
import { isRetained } from '../../orphans/decide.ts';
import { readHeir } from '../../orphans/heir.ts';
import { readOwnSet } from '../../orphans/read-evidence.ts';
import { readGatewayEvidence } from '../../orphans/read-gateways.ts';
import { releaseGateway, reportGateway, withPorts } from '../../sources/gateway/report.ts';
import {
  gatewayContext,
  isServedHere,
  readTranslation,
  withOwnAddress,
} from '../../sources/gateway/source.ts';
import { attendMove } from '../../sources/move.ts';
import { waitInLine } from './creation-line.ts';
import { finalizeAbsent } from './finalize.ts';
import type { Job } from './jobs.ts';

// One reconcile of one Gateway: translate it, hand the intent to the engine, and report the result.

/** A Gateway has no finalizer. Once it is gone its listeners go at once, and the rest is an orphan like any other. */
async function closePorts(context: LiveContext, name: OwnerName, gateway?: Gateway): Promise<void> {
  const { snapshot, inventory, work, log } = context;
  const known = [gateway?.hostname, ...(detailsOf(work).moved ?? [])];
  const set = await readOwnSet(inventory, snapshot.cluster.uid, name, known);
  if (!set || set.owner.exemption || isRetained(set)) return;
  if ((await readGatewayEvidence(snapshot, set, name)).state !== 'absent') return;
  // An NLB that is shared in a move passes to the other side with its listeners.
  const heir = await readHeir(inventory, set);
  for (const nlb of balancersIn(set.resources).filter(({ id }) => id !== heir?.nlb.arn)) {
    const listeners = await inventory.tagged((await unlessGone(inventory.listeners(nlb.id))) ?? []);
    const own = listeners.filter(({ tags }) => sameOwner(tags, nlb.tags));
    const { failure } = await apply(inventory.aws, own.map(removal), log);
    if (failure) throw failure;
  }
}

async function giveUp(context: LiveContext, name: OwnerName, gateway?: Gateway): Promise<Outcome> {
  await closePorts(context, name, gateway);
  const outcome = await finalizeAbsent(context, name);
  await releaseGateway(context, name, gateway);
  // AWS may not list a listener that was made a moment ago.
  const looksAgain = outcome.kind === 'done' && mayStillLag(context) && !detailsOf(context.work).brake;
  return followedBy(outcome, looksAgain && retryOf(context));
}

async function readAndReconcile(
  live: LiveContext,
  name: OwnerName,
  { gateway: read, waitsInLine }: Job,
): Promise<FollowUp[]> {
  const { snapshot, settings } = live;
  if (settings.mode === 'sweeper') return [];
  const gateway = await read;
  if (!gateway || !(await isServedHere(snapshot, gateway))) {
    return logged(live, await giveUp(live, name, gateway));
  }
  const translation = await withOwnAddress(snapshot, await readTranslation(snapshot, gateway));
  const context = gatewayContext(live, translation);
  const result =
    waitsInLine && !isFrozen(context.intent)
      ? waitInLine(context, waitsInLine)
      : await reconcileOwner(context);
  const next = await reportGateway(context, translation, result);
  return [...next, ...(await attendMove(context, gateway, result))];
}

export function reconcileGateway(live: LiveContext, name: OwnerName, job: Job): Promise<FollowUp[]> {
  return readAndReconcile(live, name, job).catch((error: unknown) =>
    withPorts(live.work, logged(live, thrown(live, error))),
  );
}
