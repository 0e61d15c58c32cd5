import { Failure } from '../core/failure.ts';
import { SERVICES } from '../kube/api.ts';
import { releaseService } from '../kube/writes.ts';
import type { Service, ServiceName } from '../model/kubernetes.ts';
import { tagsOf } from '../model/owner-tags.ts';
import { fullName, isClaimed, revision } from '../model/service.ts';
import { assessUnclaimed } from '../observe/unclaimed.ts';
import { type Decision, evidenceFrom } from '../ownership/decide.ts';
import { type LiveContext, requestClusterReconcile } from './context.ts';
import { deleteResources } from './delete-resources.ts';
import { DONE, type Outcome } from './outcome.ts';
import { syncReadinessGates } from './readiness-gates.ts';
import { announce, warn } from './report.ts';

/** Asks again just before the deed, and makes sure that it is still the same cluster that answers. */
async function recheck(
  { snapshot: { cluster } }: LiveContext,
  name: ServiceName,
  seen: Service | undefined,
): Promise<void> {
  const current = await cluster.kube.get(SERVICES, name);
  const same =
    (current && revision(current)) === (seen && revision(seen)) &&
    (await cluster.kube.clusterUid()) === cluster.uid;
  if (!same) throw new Failure('transient', 'The Service changed while its resources were being read');
}

async function removeFinalizer(
  context: LiveContext,
  service: Service,
  decision: Decision | undefined,
): Promise<void> {
  const { snapshot } = context;
  await syncReadinessGates(context, service, await snapshot.unreadyPods(await snapshot.slices(service)));
  const [reason, message] =
    decision?.action === 'retain' || decision?.action === 'keep'
      ? ['Retained', `The NLB is retained: ${decision.why}. A new Service of this name takes it over.`]
      : ['Removed', 'Everything that berth made for this Service is removed.'];
  await announce(context, service, { type: 'Normal', reason, message, occasion: service.resourceVersion });
  await releaseService(snapshot.cluster.kube, service);
  context.log.info('Released the Service');
}

/** For a key whose Service is absent or not wanted: removes or retains its resources, then the finalizer. */
export async function finalize(
  context: LiveContext,
  name: ServiceName,
  service: Service | undefined,
): Promise<Outcome> {
  const { snapshot, inventory, settings, request } = context;
  const owned = await inventory.owned({ clusterUid: snapshot.cluster.uid, ...name });
  let decision: Decision | undefined;
  if (tagsOf(owned).length > 0) {
    const evidence = evidenceFrom(owned, fullName(name), service);
    if (evidence.weight === 'none') {
      if (service) {
        await warn(context, service, 'Unrecognised', `berth leaves the NLB as it is: ${evidence.text}.`);
      }
      return DONE;
    }
    const assessed = await assessUnclaimed(inventory, owned, evidence, {
      service,
      graceSeconds: settings.graceSeconds,
    });
    decision = assessed.decision;
    const final = decision.action === 'delete' || decision.action === 'retain';
    // The second sighting is a sweep's to make, so that its brake counts every orphan.
    if (!final || evidence.weight === 'certain' || request.swept) {
      if (final) await recheck(context, name, service);
      const outcome = await deleteResources(context, decision, assessed.steps);
      if (outcome.kind !== 'done') return outcome;
    }
  }
  const releasing = service && isClaimed(service) ? service : undefined;
  if (releasing) await removeFinalizer(context, releasing, decision);
  if (releasing || decision?.action === 'delete' || !decision) requestClusterReconcile(context);
  return DONE;
}
