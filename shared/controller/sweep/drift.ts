import { clamp, compact, difference, noop, sortBy } from 'es-toolkit';
import pMap from 'p-map';
import type { ClusterSnapshot } from '../../cluster/snapshot.ts';
import { MINUTE, SECOND } from '../../core/clock.ts';
import { GROUPS_PER_TURN, SWEEP_EVERY_SECONDS, WATCH_EVERY_SECONDS } from '../../core/deployment.ts';
import { messageOf } from '../../core/failure.ts';
import type { Log } from '../../core/log.ts';
import { ratesOf } from '../../core/rate-limits.ts';
import { assess, type Assessment, frontOf, reachOf } from '../../engine/assess.ts';
import { assessCluster } from '../../engine/assess-cluster.ts';
import type { Depth } from '../../engine/observe.ts';
import { servingStatus } from '../../engine/verdict.ts';
import { describeStep } from '../../model/describe.ts';
import { isBlocking } from '../../model/diagnostic.ts';
import { fullName } from '../../model/kubernetes.ts';
import { allSteps, clusterWaitOf, driftOf } from '../../model/plan.ts';
import { awaitsRetry, holdsFinalizer, isReady, isWanted, type Service } from '../../model/service.ts';
import { hasStatus, isReported, refusedStatus } from '../../model/status.ts';
import type { Step } from '../../model/steps.ts';
import { hasRecord, recordOf } from '../../sources/service/bindings.ts';
import { followsNodes, followsPods } from '../../sources/service/interests.ts';
import { readIntent, readIntents } from '../../sources/service/source.ts';
import { stateOf } from '../../targets/backends.ts';

/** A Service, or the live cluster itself, that needs a reconcile, and why. */
export interface Drift {
  /** `namespace/name`. Absent for the cluster. */
  service?: string;
  missedNodes?: boolean;
  why: string;
}

/** Four sweeps in 15 minutes at this many calls are a tenth of ELB's 10 calls a second, with room to spare. */
const ELB_CALLS_PER_SWEEP = 200;
/** The calls that the listings leave go on reading Services in full, within these limits. A sweep's time is billed. */
const SHARE_CALLS = { least: 20, most: 100 };

/** An upper estimate: listeners and their attributes, and each target group's targets and attributes. */
function callsFor({ spec, annotations, bound }: Service): number {
  if (bound?.alone) return bound.groups.length;
  return Object.keys(annotations).some((name) => /attributes|ssl-cert|proxy|cross-zone|access-log/.test(name))
    ? 2 + 4 * spec.ports.length
    : 1 + spec.ports.length;
}

/** Splits the Services into shares that fit the allowance, and picks one by the clock, which needs no memory. */
function shareOf(services: Service[], allowance: number, now: number): Service[] {
  const shares: Service[][] = [];
  let left = 0;
  for (const service of sortBy(services, [fullName])) {
    if (callsFor(service) > left) {
      shares.push([]);
      left = allowance;
    }
    shares.at(-1)?.push(service);
    left -= callsFor(service);
  }
  // While `watch` is down, only every third sweep runs. A cycle of 3, 6 or 9 shares would then skip some.
  const length = shares.length + Number(shares.length % (SWEEP_EVERY_SECONDS / WATCH_EVERY_SECONDS) === 0);
  return shares[(Math.floor(now / (WATCH_EVERY_SECONDS * 1000)) % length) % shares.length] ?? [];
}

const STORM_MS = 2 * MINUTE;

/** Whether so many Services' pods have just changed that the reconciles need most of the rate limit. */
async function isStorm(snapshot: ClusterSnapshot, wanted: Service[]): Promise<boolean> {
  const slices = await pMap(wanted.filter(followsPods), (each) => snapshot.slices(each));
  const changed = slices.filter((its) => its.some(({ changedAt }) => snapshot.readAt - changedAt < STORM_MS));
  // Each is registered and then deregistered.
  return 2 * changed.length > (ratesOf(snapshot.settings).targets * STORM_MS) / SECOND / 2;
}

function reasonToReconcile(service: Service, assessment: Assessment, depth: Depth): string | undefined {
  const { intent, plan, observed, warnings } = assessment;
  const { reported } = service;
  const refusal = assessment.refusal ?? assessment.rejectedSetting ?? assessment.groupProblem;
  if (intent.mode === 'hold') return 'a handover may be waiting for an answer';
  if (awaitsRetry(service)) return 'it is to be tried again';
  if (!hasRecord(service, recordOf(service, observed.targetGroups, intent.isBoundAlone))) {
    return 'its target groups have changed';
  }
  const [step] = driftOf(plan);
  if (step) return `it needs to ${describeStep(step)}`;

  if (refusal && !isBlocking(refusal)) {
    return hasStatus(reported, refusedStatus(refusal)) ? undefined : 'it is invalid';
  }
  const front = frontOf(assessment);
  if (refusal || !isReady(service) || !front) return 'it is not ready';
  if (clusterWaitOf(plan)) return 'node rules are missing';
  const reach = depth === 'full' ? reachOf(assessment) : undefined;
  if (reach?.faults.length) return 'a port has no usable target';
  // The listings show only some warnings. They can reveal a new warning, but not that one has ended.
  const upToDate = reach
    ? hasStatus(reported, servingStatus(observed, [...reach.warnings, ...warnings]))
    : isReported(reported, ...warnings);
  const published =
    holdsFinalizer(service) && (service.hostname === front.dnsName || service.spec.type !== 'LoadBalancer');
  return upToDate && published ? undefined : 'its status is out of date';
}

function changesInstances(step: Step): boolean {
  return 'targets' in step && !!step.on.id && !!step.targets[0]?.id.startsWith('i-');
}

async function clusterDrift(snapshot: ClusterSnapshot): Promise<Drift[]> {
  const { plan } = await assessCluster(snapshot, await readIntents(snapshot));
  return plan.steps.length > 0 ? [{ why: 'the backend group or its rules are out of date' }] : [];
}

/** Fills the cache: one call reads the tags of 20 listeners. Errors are ignored here, since each Service's check meets them again. */
async function readListenersAhead({ inventory }: ClusterSnapshot, loadBalancerArns: string[]): Promise<void> {
  const listeners = await pMap(loadBalancerArns, (arn) => inventory.listeners(arn).catch(() => []), {
    concurrency: 1,
  });
  await inventory.tagged(listeners.flat()).catch(noop);
}

/** Checks every wanted Service against the bulk listings, and one share of them in full. */
export async function findDrift(snapshot: ClusterSnapshot, bulkCalls: number, log: Log): Promise<Drift[]> {
  const { clock } = snapshot.inventory.aws;
  const { settings } = snapshot;
  const wanted = (await snapshot.services()).filter((each) => isWanted(each, settings));
  const isBusy = await isStorm(snapshot, wanted);
  const drift = new Map<Service, Drift>();
  const loadBalancerArns = new Map<Service, string | undefined>();
  /** The Services that lack a node or keep an old one, each with whether that is its only drift. */
  const missedNodes = new Map<Service, boolean>();

  const check = async (service: Service, depth: Depth): Promise<void> => {
    try {
      const assessment = await assess({ snapshot, intent: await readIntent(snapshot, service) }, { depth });
      loadBalancerArns.set(service, assessment.observed.loadBalancer?.arn);
      const isGated = stateOf(assessment.backends, service).pods.some(({ gate }) => gate === 'closed');
      const why =
        reasonToReconcile(service, assessment, depth) ??
        (isGated && !isBusy && 'pods wait at the readiness gate');
      if (why) drift.set(service, { service: fullName(service), why });
      const steps = allSteps(assessment.plan);
      if (isReady(service) && steps.some(changesInstances)) {
        missedNodes.set(service, steps.every(changesInstances));
      }
    } catch (error) {
      log.debug(`Could not check ${fullName(service)}: ${messageOf(error)}`);
      drift.set(service, { service: fullName(service), why: 'it could not be checked' });
    }
  };
  await pMap(wanted, (service) => check(service, 'listings'), { concurrency: 100 });

  const allowance = clamp(ELB_CALLS_PER_SWEEP - bulkCalls, SHARE_CALLS.least, SHARE_CALLS.most);
  const share = isBusy ? [] : shareOf(wanted, allowance, clock.now());
  const unsuspected = share.filter((each) => !drift.has(each));
  await readListenersAhead(snapshot, compact(unsuspected.map((each) => loadBalancerArns.get(each))));
  for (const service of unsuspected) await check(service, 'full');

  // If one Service missed a node event, all did. If they may be many, `route` sends the event again at its own pace.
  const mayBeMany = missedNodes.size > GROUPS_PER_TURN || difference(wanted, share).some(followsNodes);
  const nodes: Drift[] =
    missedNodes.size > 0 && mayBeMany ? [{ missedNodes: true, why: 'a change of nodes was missed' }] : [];
  for (const [service, isAll] of missedNodes) if (isAll && mayBeMany) drift.delete(service);
  return [...(await clusterDrift(snapshot)), ...nodes, ...drift.values()];
}
