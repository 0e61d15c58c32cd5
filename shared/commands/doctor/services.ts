import { sortBy } from 'es-toolkit';
import type { ClusterSnapshot } from '../../cluster/snapshot.ts';
import { MINUTE } from '../../core/clock.ts';
import { counted } from '../../core/text.ts';
import { fullName } from '../../model/kubernetes.ts';
import { holdsFinalizer, isReady, isWanted, type Service } from '../../model/service.ts';
import { type CheckResult, fail, pass, warning } from '../checks.ts';
import { whyMisplaced } from '../misplaced.ts';

/** What the controller says of each Service. `berth validate` is what checks their paths. */

/** Two runs of `watch`. */
const NOTICED_WITHIN = 10 * MINUTE;

const MOST_LISTED = 10;

function trouble(service: Service, now: number): CheckResult {
  const { reported, createdAt } = service;
  const name = fullName(service);
  if (!reported) {
    return now - createdAt < NOTICED_WITHIN
      ? warning(`berth has yet to report on ${name}.`, 'Wait a few minutes.')
      : fail(`berth has never reported on ${name}.`, 'See that berth runs, and may patch services/status.');
  }
  const message = `${name} is ${reported.state}: ${reported.message}`;
  if (reported.state === 'Blocked') return fail(message, `Mend that, and run "berth retry ${name}".`);
  // What a Service's owner must do is no fault of the installation.
  return warning(
    message,
    reported.state === 'Invalid' ? 'Correct its manifest.' : `See "berth status ${name}".`,
  );
}

export async function checkServices(snapshot: ClusterSnapshot, now: number): Promise<CheckResult[]> {
  const { settings } = snapshot;
  const all = await snapshot.services();
  const isStuck = (each: Service): boolean => holdsFinalizer(each) && each.reported?.state === 'Blocked';
  const services = all.filter((each) => isWanted(each, settings) || isStuck(each));
  if (services.length === 0) return [pass(`No Service has the class ${settings.loadBalancerClass}.`)];
  const misplaced = await whyMisplaced(snapshot, services);
  if (misplaced) return [fail(misplaced)];

  const found = sortBy(
    services.filter((each) => !isReady(each)),
    [fullName],
  ).map((each) => trouble(each, now));
  if (found.length === 0) return [pass(`berth reports ${counted(services.length, 'Service')} as Serving.`)];
  const worstFirst = sortBy(found, [({ verdict }) => Number(verdict !== 'fail')]);
  const rest = worstFirst.length - MOST_LISTED;
  if (rest <= 0) return worstFirst;
  return [
    ...worstFirst.slice(0, MOST_LISTED),
    warning(`And ${rest} more.`, '"berth status" lists them all.'),
  ];
}
