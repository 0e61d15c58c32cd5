import { assessRemains } from '../inspect/remains.ts';
import { SERVICES } from '../kube/api.ts';
import { releaseService } from '../kube/writes.ts';
import { Failure } from '../model/failure.ts';
import type { Service, ServiceName } from '../model/objects.ts';
import { tagsOf } from '../model/ownership.ts';
import { evidenceFrom, type Fate } from '../model/retirement.ts';
import { fullName, isClaimed, revision } from '../model/service.ts';
import { tendGates } from './gates.ts';
import { hintCluster, type LivePass } from './pass.ts';
import { carryOut } from './remove.ts';
import { announce, warn } from './report.ts';

/** Asks again just before the deed, and makes sure that it is still the same cluster that answers. */
async function recheck(
  { view: { cluster } }: LivePass,
  name: ServiceName,
  seen: Service | undefined,
): Promise<void> {
  const current = await cluster.kube.get(SERVICES, name);
  const same =
    (current && revision(current)) === (seen && revision(seen)) &&
    (await cluster.kube.clusterUid()) === cluster.uid;
  if (!same) throw new Failure('transient', 'The Service changed while its resources were being read');
}

async function letGo(pass: LivePass, service: Service, fate: Fate | undefined): Promise<void> {
  const { view } = pass;
  await tendGates(pass, service, await view.unreadyPods(await view.slices(service)));
  const [reason, message] =
    fate?.action === 'retain' || fate?.action === 'keep'
      ? ['Retained', `The NLB is retained: ${fate.why}. A new Service of this name takes it over.`]
      : ['Removed', 'Everything that berth made for this Service is removed.'];
  await announce(pass, service, { type: 'Normal', reason, message, occasion: service.resourceVersion });
  await releaseService(view.cluster.kube, service);
  pass.log.info('Released the Service');
}

/** For a key whose Service is absent or not wanted: removes or retains its resources, then the finalizer. */
export async function retire(pass: LivePass, name: ServiceName, service: Service | undefined): Promise<void> {
  const { view, inventory, settings, hint } = pass;
  const owned = await inventory.owned({ clusterUid: view.cluster.uid, ...name });
  let fate: Fate | undefined;
  if (tagsOf(owned).length > 0) {
    const evidence = evidenceFrom(owned, fullName(name), service);
    if (evidence.weight === 'none') {
      if (service) {
        await warn(pass, service, 'Unrecognised', `berth leaves the NLB as it is: ${evidence.text}.`);
      }
      return;
    }
    const assessed = await assessRemains(inventory, owned, evidence, {
      service,
      graceSeconds: settings.graceSeconds,
    });
    fate = assessed.fate;
    const final = fate.action === 'delete' || fate.action === 'retain';
    // The second sighting is a sweep's to make, so that its brake counts every orphan.
    if (!final || evidence.weight === 'certain' || hint.swept) {
      if (final) await recheck(pass, name, service);
      await carryOut(pass, fate, assessed.steps);
    }
  }
  const releasing = service && isClaimed(service) ? service : undefined;
  if (releasing) await letGo(pass, releasing, fate);
  if (releasing || fate?.action === 'delete' || !fate) hintCluster(pass);
}
