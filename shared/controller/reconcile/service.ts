// One reconcile of one Service: translate it, hand the intent to the engine, and report the result.
import type { LiveContext, SourceContext } from '../../engine/context.ts';
import { reconcileOwner } from '../../engine/ensure.ts';
import { logged, resultOf, thrown } from '../../engine/outcome.ts';
import { isFrozen } from '../../model/intent.ts';
import { holdsFinalizer, type Service, wantsLoadBalancer } from '../../model/service.ts';
import type { FollowUp, Result } from '../../model/work.ts';
import { attendMove } from '../../sources/move.ts';
import { attendHandover } from '../../sources/service/handover.ts';
import { report } from '../../sources/service/report.ts';
import { serviceContext } from '../../sources/service/source.ts';
import type { ServiceContext } from '../../sources/service/translate.ts';
import { waitInLine } from './creation-line.ts';
import { finalize, giveUpResources } from './finalize.ts';

/** Reports, and then takes a move to its next stage. */
async function conclude(context: ServiceContext, result: Result): Promise<FollowUp[]> {
  return [...(await report(context, result)), ...(await attendMove(context, context.service, result))];
}

async function serve(context: ServiceContext & SourceContext): Promise<FollowUp[]> {
  const { service, settings, work } = context;
  const next = await conclude(context, await reconcileOwner(context));
  if (wantsLoadBalancer(service, settings) || work.kind !== 'full') return next;
  // A Service of another type is served in others' target groups, and loses any NLB that it had.
  const outcome = await giveUpResources(context, service).catch((error: unknown) => thrown(context, error));
  return [...next, ...logged(context, outcome)];
}

async function remove(context: ServiceContext): Promise<FollowUp[]> {
  const outcome = await finalize(context).catch((error: unknown) => thrown(context, error));
  return holdsFinalizer(context.service)
    ? report(context, resultOf(context, outcome))
    : logged(context, outcome);
}

export async function reconcileService(
  live: LiveContext,
  service: Service,
  waitsInLine?: number,
): Promise<FollowUp[]> {
  const context = serviceContext(live, service);
  switch (context.intent.mode) {
    case 'serve':
      if (live.settings.mode === 'sweeper') return [];
      return waitsInLine && !isFrozen(context.intent)
        ? conclude(context, waitInLine(context, waitsInLine))
        : serve(context);
    case 'hold':
      return attendHandover(context);
    case 'remove':
      return [...(await attendHandover(context)), ...(await remove(context))];
  }
}
