import { errorFields, messageOf } from '../../core/failure.ts';
import type { Service, ServiceName } from '../../model/kubernetes.ts';
import { ownerFor, ownerHash, ownerHashIn } from '../../model/names.ts';
import { holdsFinalizer, isWanted, wantsLoadBalancer } from '../../model/service.ts';
import { isRefusal } from '../../model/status.ts';
import { combinedError, type ParsedService, parseService } from '../../sources/service/parse.ts';
import { awaitHealth, pollHealth } from '../../engine/await-health.ts';
import { type LiveContext, now, requeue } from '../../engine/context.ts';
import { ensureLoadBalancer } from '../../engine/ensure.ts';
import { finalize, giveUpResources } from './finalize.ts';
import { attendHandover } from '../../sources/service/handover.ts';
import { attempt, DONE, failed, logOutcome, type Outcome, respond } from '../../engine/outcome.ts';
import { requestGateCheck } from '../../engine/readiness-gates.ts';
import { report } from '../../sources/service/report.ts';
import { forRetry } from '../../sources/service/retry.ts';
import { syncTargets } from '../../engine/sync-targets.ts';
import { provisioning } from '../../engine/verdict.ts';

/** An NLB takes minutes to become active. Until then one listing tells all there is to know. */
async function stillProvisioning(context: LiveContext, service: ParsedService): Promise<Outcome | undefined> {
  const { inventory, snapshot } = context;
  if (service.ready?.reason !== 'Provisioning') return undefined;
  const hash = ownerHash(ownerFor(service, snapshot.cluster));
  const found = (await inventory.loadBalancers()).find(
    ({ name }) => name === service.config?.values.name || ownerHashIn(name) === hash,
  );
  return found?.state === 'provisioning' ? provisioning(found) : undefined;
}

/** Looks only as far as the request asks, unless that shows the need for more. */
async function serve(context: LiveContext, listed: Service): Promise<Outcome> {
  const service = parseService(listed, context.settings);
  const { scope, swept } = context.request;
  if (scope === 'health' && (await pollHealth(context, service.ready?.reason === 'Blocked'))) return DONE;
  if (scope !== 'full') {
    const outcome = await (scope === 'provisioning' ? stillProvisioning : syncTargets)(context, service);
    if (outcome) return outcome;
    context.request = { ...context.request, scope: 'full' };
  }
  // A Service that is invalid from the start is turned away before any AWS call.
  const isNew = !holdsFinalizer(service) && !service.hostname && !swept;
  if (isNew && !service.entries) return { kind: 'refused', cause: combinedError(service) };
  const isBuilt = scope === 'health' && service.diagnosed?.code === 'TargetsPending';
  const outcome = await ensureLoadBalancer(context, service, isBuilt);
  if (wantsLoadBalancer(service, context.settings)) return outcome;

  // A Service that has changed its type goes on in its bound groups, while the NLB that it had goes.
  const [leaving] = await giveUpResources(context, service, service);
  if (leaving.kind !== 'done') logOutcome(context, leaving, respond(context, leaving));
  return outcome;
}

export async function reconcileService(
  context: LiveContext,
  name: ServiceName,
  read?: Service,
): Promise<void> {
  const service = read && forRetry(read, now(context));
  if (service && (await attendHandover(context, service))) return;
  const wanted = service !== undefined && isWanted(service, context.settings);
  if (wanted && context.settings.mode === 'sweeper') return;
  const isRoutine = context.request.scope === 'full' && !context.request.retry;
  const outcome = await attempt(context, wanted ? serve(context, service) : finalize(context, name, service));
  const status = respond(context, outcome, service);
  if (outcome.awaited) {
    awaitHealth(context, outcome.awaited, (status ?? service?.ready)?.reason === 'Blocked', isRoutine);
  }
  const reportable = service && (wanted || holdsFinalizer(service));
  if (!status || !reportable) return logOutcome(context, outcome, status);

  // Pods do not wait for a Service that has been turned away, but that is read from its condition.
  if (isRefusal(status.reason) && service.ready?.reason !== status.reason) requestGateCheck(context);
  try {
    await report(context, service, status, outcome);
  } catch (error) {
    context.log.warn(`Could not report "${status.message}": ${messageOf(error)}`, errorFields(error));
    // After any other outcome, the next reconcile has been asked for already, and will say it.
    if (outcome.hostname || outcome.kind === 'serving') respond(context, failed(error), service);
    else if (status.reason === 'Invalid') requeue(context, 'full');
  }
}
