import pMap from 'p-map';
import { assessCluster, planBackendGroup } from '../inspect/assess-cluster.ts';
import { assess, type Assessment } from '../inspect/assess.ts';
import type { View } from '../inspect/view.ts';
import type { Log } from '../log.ts';
import { WATCH_EVERY_SECONDS } from '../model/deployment.ts';
import { messageOf } from '../model/failure.ts';
import type { Hint } from '../model/hints.ts';
import type { Service } from '../model/objects.ts';
import {
  followsNodes,
  fullName,
  holdsFinalizer,
  isReady,
  isWanted,
  servingMessage,
  shortened,
} from '../model/service.ts';
import { describeStep } from '../model/steps.ts';

/** A key of the live cluster that needs a pass, and why. */
export type Drift = Pick<Hint, 'service' | 'scope'> & { why: string };

/** Four sweeps in 15 minutes at this many calls are a tenth of ELB's 10 calls a second, with room to spare. */
const ELB_CALLS_PER_SWEEP = 200;
const LEAST_SHARE_CALLS = 20;

/** An upper estimate: listeners, their tags and attributes, and each group's targets and attributes. */
function callsFor({ spec, annotations }: Service): number {
  return Object.keys(annotations).some((name) => /attributes|ssl-cert|proxy|cross-zone|access-log/.test(name))
    ? 3 + 4 * spec.ports.length
    : 2 + spec.ports.length;
}

/** Splits the Services into shares that fit the allowance, and picks one by the clock, which needs no memory. */
export function shareOf(services: Service[], allowance: number, now: number): Service[] {
  const shares: Service[][] = [];
  let left = 0;
  for (const service of services.toSorted((a, b) => (fullName(a) < fullName(b) ? -1 : 1))) {
    if (callsFor(service) > left) {
      shares.push([]);
      left = allowance;
    }
    shares.at(-1)?.push(service);
    left -= callsFor(service);
  }
  return shares[Math.floor(now / (WATCH_EVERY_SECONDS * 1000)) % shares.length] ?? [];
}

function reasonForPass(service: Service, assessment: Assessment, depth: 'bulk' | 'full'): string | undefined {
  const { refusal, steps, lacks, observed, backends, warnings } = assessment;
  const said = service.ready?.message ?? '';
  if (steps[0]) return `it needs to ${describeStep(steps[0])}`;
  if (backends.pods.some(({ gate }) => gate === 'closed')) return 'pods wait at the readiness gate';
  if (refusal?.kind === 'invalid') return said === shortened(refusal.message) ? undefined : 'it is invalid';
  if (refusal || !isReady(service) || !observed.loadBalancer) return 'it is not ready';
  if (lacks.rulesIn.length > 0) return 'node rules are missing';
  // The listings show only some of the warnings, so they can tell of a new one but not of one that has ended.
  const upToDate =
    depth === 'full'
      ? said === servingMessage(observed.loadBalancer, warnings)
      : said.endsWith('…') || warnings.every((warning) => said.includes(warning));
  const published = holdsFinalizer(service) && service.hostname === observed.loadBalancer.dnsName;
  return upToDate && published ? undefined : 'its status is out of date';
}

async function clusterDrift(view: View): Promise<Drift[]> {
  const needs = await assessCluster(view);
  const { backendGroup: group } = needs;
  if (needs.wanted.length === 0) return [];
  const steps = group && (await planBackendGroup(view, needs, group));
  return (steps ? steps.length > 0 : needs.needsBackendGroup)
    ? [{ scope: 'full', why: 'the backend group or its rules are out of date' }]
    : [];
}

/** Checks every wanted Service against the bulk listings, and one share of them in full. */
export async function findDrift(view: View, bulkCalls: number, log: Log): Promise<Drift[]> {
  const { clock } = view.inventory.aws;
  const wanted = (await view.services()).filter((service) => isWanted(service, view.settings));
  const drift = new Map<Service, Drift>();
  let nodesMissed = false;

  const check = async (service: Service, depth: 'bulk' | 'full'): Promise<void> => {
    try {
      const assessment = await assess(view, service, depth);
      const why = reasonForPass(service, assessment, depth);
      if (why) drift.set(service, { service: fullName(service), scope: 'full', why });
      nodesMissed ||=
        isReady(service) &&
        assessment.steps.some(
          (step) => step.on.id && 'targets' in step && step.targets[0]?.id.startsWith('i-'),
        );
    } catch (error) {
      log.debug(`Could not check ${fullName(service)}: ${messageOf(error)}`);
      drift.set(service, { service: fullName(service), scope: 'full', why: 'it could not be checked' });
    }
  };
  await pMap(wanted, (service) => check(service, 'bulk'), { concurrency: 100 });

  const share = shareOf(wanted, Math.max(ELB_CALLS_PER_SWEEP - bulkCalls, LEAST_SHARE_CALLS), clock.now());
  for (const service of share.filter((each) => !drift.has(each))) await check(service, 'full');

  // A node event that one Service missed, they all missed.
  const unchecked = nodesMissed
    ? wanted.filter((each) => followsNodes(each) && !drift.has(each) && !share.includes(each))
    : [];
  return [
    ...(await clusterDrift(view)),
    ...drift.values(),
    ...unchecked.map((service): Drift => ({
      service: fullName(service),
      scope: 'targets',
      why: 'a change of nodes was missed',
    })),
  ];
}
