// One reconcile of one Service: translate it, hand the intent to the engine, and report the result.
import type { LiveContext, Source } from '../../engine/context.ts';
import { reconcileOwner } from '../../engine/ensure.ts';
import { logged, resultOf, thrown } from '../../engine/outcome.ts';
import type { ServiceName } from '../../model/kubernetes.ts';
import { holdsFinalizer, type Service, wantsLoadBalancer } from '../../model/service.ts';
import type { FollowUp } from '../../model/work.ts';
import { attendHandover } from '../../sources/service/handover.ts';
import { report } from '../../sources/service/report.ts';
import { sourceOf } from '../../sources/service/source.ts';
import { reportedOf } from '../../sources/service/translate.ts';
import { finalize, giveUpResources } from './finalize.ts';

async function serve(context: LiveContext, service: Service, source: Source): Promise<FollowUp[]> {
  const next = await report(context, service, await reconcileOwner(context, source));
  if (wantsLoadBalancer(service, context.settings) || context.work.kind !== 'full') return next;
  // A Service of another type is served in others' target groups, and loses any NLB that it had.
  const outcome = await giveUpResources(context, service, service).then(
    ([given]) => given,
    (error: unknown) => thrown(context, error),
  );
  return [...next, ...logged(context, outcome)];
}

async function remove(context: LiveContext, name: ServiceName, service?: Service): Promise<FollowUp[]> {
  const outcome = await finalize(context, name, service).catch((error: unknown) => thrown(context, error));
  if (!service || !holdsFinalizer(service)) return logged(context, outcome);
  return report(context, service, resultOf(context, outcome, reportedOf(service)));
}

/** `service` is absent if the cluster answers that there is no Service of this name. */
export async function reconcileService(
  context: LiveContext,
  name: ServiceName,
  service?: Service,
): Promise<FollowUp[]> {
  if (!service) return remove(context, name);
  const source = sourceOf(context, service);
  switch (source.intent.mode) {
    case 'serve':
      return context.settings.mode === 'sweeper' ? [] : serve(context, service, source);
    case 'hold':
      return attendHandover(context, service);
    case 'remove':
      return [...(await attendHandover(context, service)), ...(await remove(context, name, service))];
  }
}
