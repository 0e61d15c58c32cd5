import { keyFor } from '../model/desired.ts';
import { asFailure, Failure, messageOf } from '../model/failure.ts';
import { keyHash, keyHashIn } from '../model/names.ts';
import type { Service, ServiceName } from '../model/objects.ts';
import { holdsFinalizer, isWanted } from '../model/service.ts';
import { readSpec } from '../model/spec.ts';
import { assertActive, converge } from './converge.ts';
import { logFailure, respond } from './failures.ts';
import { follow } from './follow.ts';
import { hintGates } from './gates.ts';
import { requeue, type LivePass } from './pass.ts';
import { report } from './report.ts';
import { retire } from './retire.ts';

/** An NLB takes minutes to become active. Until then one listing tells all there is to know. */
async function assertNotProvisioning(
  { inventory, view, settings }: LivePass,
  service: Service,
): Promise<void> {
  const hash = keyHash(keyFor(service, view.cluster));
  const customName = readSpec(service, settings).spec?.values.name;
  const found = (await inventory.loadBalancers()).find(
    ({ name }) => name === customName || keyHashIn(name) === hash,
  );
  if (found?.state === 'provisioning') assertActive(found);
}

/** A Service that is invalid from the start is turned away before any AWS call. */
function assertValidIfNew(pass: LivePass, service: Service): void {
  if (holdsFinalizer(service) || service.hostname || pass.hint.swept) return;
  const { problems } = readSpec(service, pass.settings);
  if (problems.length > 0) throw new Failure('invalid', problems.join(' '));
}

/** Looks only as far as the hint asks, unless that shows the need for more. */
async function serve(pass: LivePass, service: Service): Promise<void> {
  const { scope } = pass.hint;
  if (scope === 'provisioning') {
    if (service.ready?.reason === 'Provisioning') await assertNotProvisioning(pass, service);
  } else if (scope !== 'full' && (await follow(pass, service))) {
    return;
  }
  pass.hint = { ...pass.hint, scope: 'full' };
  assertValidIfNew(pass, service);
  await converge(pass, service);
}

export async function reconcileService(
  pass: LivePass,
  name: ServiceName,
  service: Service | undefined,
): Promise<void> {
  const wanted = service !== undefined && isWanted(service, pass.settings);
  if (wanted && pass.settings.mode === 'sweeper') return;
  try {
    await (wanted ? serve(pass, service) : retire(pass, name, service));
  } catch (error) {
    const standing = respond(pass, asFailure(error), service);
    const audience = service && (wanted || holdsFinalizer(service)) ? service : undefined;
    if (!audience || !standing || !(error instanceof Failure)) logFailure(pass, error, standing);
    if (!audience || !standing) return;
    // Pods do not wait for a Service that has been turned away, but that is read from its condition.
    if (standing.reason === 'Invalid' && audience.ready?.reason !== 'Invalid') hintGates(pass);
    await report(pass, audience, standing.reason, standing.message).catch((reason: unknown) => {
      pass.log.warn(`Could not report "${standing.message}": ${messageOf(reason)}`);
      // Otherwise the next pass has been asked for already, and will say it.
      if (standing.reason === 'Invalid') requeue(pass, 'full');
    });
  }
}
