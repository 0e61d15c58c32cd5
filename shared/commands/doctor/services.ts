import { compact, sortBy } from 'es-toolkit';
import type { ClusterSnapshot } from '../../cluster/snapshot.ts';
import { MINUTE } from '../../core/clock.ts';
import { counted } from '../../core/text.ts';
import { fullName } from '../../model/kubernetes.ts';
import { holdsFinalizer, isDown, isReady, isWanted, type Service } from '../../model/service.ts';
import { type CheckResult, fail, pass, warning } from '../checks.ts';
import { whyMisplaced } from '../misplaced.ts';

/** What the controller says of each Service. `berth validate` checks the paths. */

/** Two runs of `watch`. */
const NOTICED_WITHIN = 10 * MINUTE;

const MOST_LISTED = 10;

/** Undefined for a Service that is Serving without a warning. */
function trouble(service: Service, now: number): CheckResult | undefined {
  const { reported, createdAt } = service;
  const name = fullName(service);
  if (!reported) {
    return now - createdAt < NOTICED_WITHIN
      ? warning(`berth has yet to report on ${name}.`, 'Wait a few minutes.')
      : fail(`berth has never reported on ${name}.`, 'See that berth runs, and may patch services/status.');
  }
  const message = `${name} is ${reported.state}: ${reported.message}`;
  if (isReady(service)) {
    return reported.cause || service.vitals?.pods === 'none' ? warning(message) : undefined;
  }
  if (reported.state === 'Blocked') return fail(message, `Mend that, and run "berth retry ${name}".`);

  const remedy = reported.state === 'Invalid' ? 'Correct its manifest.' : `See "berth status ${name}".`;
  // As for the alarm services-down, a Service that has yet to serve is no outage.
  return (isDown(service) ? fail : warning)(message, remedy);
}

export async function checkServices(snapshot: ClusterSnapshot): Promise<CheckResult[]> {
  const { settings, inventory } = snapshot;
  const all = await snapshot.services();
  const isStuck = (each: Service): boolean => holdsFinalizer(each) && each.reported?.state === 'Blocked';
  const services = all.filter((each) => isWanted(each, settings) || isStuck(each));
  if (services.length === 0) return [pass(`No Service has the class ${settings.loadBalancerClass}.`)];
  const misplaced = await whyMisplaced(snapshot, services);
  if (misplaced) return [fail(misplaced)];

  const found = compact(sortBy(services, [fullName]).map((each) => trouble(each, inventory.aws.clock.now())));
  if (found.length === 0) return [pass(`berth reports ${counted(services.length, 'Service')} as Serving.`)];

  const listed = sortBy(found, [({ verdict }) => Number(verdict !== 'fail')]).slice(0, MOST_LISTED);
  const rest = found.length - listed.length;
  return rest > 0 ? [...listed, warning(`And ${rest} more.`, '"berth status" lists them all.')] : listed;
}
