import { clamp, compact, difference, noop, sortBy } from 'es-toolkit';
import pMap from 'p-map';
import { GROUPS_PER_TURN, SWEEP_EVERY_SECONDS, WATCH_EVERY_SECONDS } from '../../core/deployment.ts';
import { messageOf } from '../../core/failure.ts';
import type { Log } from '../../core/log.ts';
import { isSameRecord } from '../../model/binding.ts';
import { describeStep } from '../../model/describe.ts';
import { isBlocking } from '../../model/diagnostic.ts';
import type { Service } from '../../model/kubernetes.ts';
import { allSteps, clusterWaitOf, driftOf } from '../../model/plan.ts';
import { awaitsRetry, fullName, holdsFinalizer, isReady, isWanted } from '../../model/service.ts';
import { hasStatus, isReported, refusedStatus, servingStatus } from '../../model/status.ts';
import type { Step } from '../../model/steps.ts';
import { assessCluster, planBackendGroup } from '../../engine/assess-cluster.ts';
import { assess, type Assessment, type Depth, frontOf, reachOf } from '../../engine/assess.ts';
import type { ClusterSnapshot } from '../../cluster/snapshot.ts';
import type { ReconcileRequest } from '../../queue/requests.ts';
import { type ParsedService, parseService } from '../../sources/service/parse.ts';
import { followsNodes } from '../../targets/wanted.ts';

/** A Service, or the live cluster itself, that needs a reconcile, and why. */
export type Drift = Pick<ReconcileRequest, 'service' | 'scope' | 'nodes'> & { why: string };

/** Four sweeps in 15 minutes at this many calls are a tenth of ELB's 10 calls a second, with room to spare. */
const ELB_CALLS_PER_SWEEP = 200;
/** What is left of them after the listings goes on reading Services in full. A sweep's time is billed. */
const SHARE_CALLS = { least: 20, most: 100 };

/** An upper estimate: listeners and their attributes, and each target group's targets and attributes. */
function callsFor({ spec, annotations, bound }: Service): number {
  if (bound?.alone) return bound.groups.length;
  return Object.keys(annotations).some((name) => /attributes|ssl-cert|proxy|cross-zone|access-log/.test(name))
    ? 2 + 4 * spec.ports.length
    : 1 + spec.ports.length;
}

/** Splits the Services into shares that fit the allowance, and picks one by the clock, which needs no memory. */
function shareOf(services: ParsedService[], allowance: number, now: number): ParsedService[] {
  const shares: ParsedService[][] = [];
  let left = 0;
  for (const service of sortBy(services, [fullName])) {
    if (callsFor(service) > left) {
      shares.push([]);
      left = allowance;
    }
    shares.at(-1)?.push(service);
    left -= callsFor(service);
  }
  // While `watch` is down, only every third sweep runs. A cycle whose length is a multiple of three would skip shares.
  const length = shares.length + Number(shares.length % (SWEEP_EVERY_SECONDS / WATCH_EVERY_SECONDS) === 0);
  return shares[(Math.floor(now / (WATCH_EVERY_SECONDS * 1000)) % length) % shares.length] ?? [];
}

function reasonToReconcile(service: Service, assessment: Assessment, depth: Depth): string | undefined {
  const { plan, observed, backends, warnings } = assessment;
  const refusal = assessment.refusal ?? assessment.rejectedSetting ?? assessment.bindingProblem;
  if (awaitsRetry(service)) return 'it is to be tried again';
  if (!isSameRecord(assessment.record, service.bound)) return 'its target groups have changed';
  const [step] = driftOf(plan);
  if (step) return `it needs to ${describeStep(step)}`;
  if (backends.pods.some(({ gate }) => gate === 'closed')) return 'pods wait at the readiness gate';
  if (refusal && !isBlocking(refusal)) {
    return hasStatus(service, refusedStatus(refusal)) ? undefined : 'it is invalid';
  }
  const front = frontOf(assessment);
  if (refusal || !isReady(service) || !front) return 'it is not ready';
  if (clusterWaitOf(plan)) return 'node rules are missing';
  const reach = depth === 'full' ? reachOf(service, assessment) : undefined;
  if (reach?.faults.length) return 'a port has no usable target';
  // The listings show only some of the warnings, so they can tell of a new one but not of one that has ended.
  const upToDate = reach
    ? hasStatus(
        service,
        servingStatus(observed.loadBalancer, [...reach.warnings, ...warnings], assessment.bound),
      )
    : isReported(service, ...warnings);
  const published =
    holdsFinalizer(service) && (service.hostname === front.dnsName || service.spec.type !== 'LoadBalancer');
  return upToDate && published ? undefined : 'its status is out of date';
}

function changesInstances(step: Step): boolean {
  return 'targets' in step && !!step.on.id && !!step.targets[0]?.id.startsWith('i-');
}

async function clusterDrift(snapshot: ClusterSnapshot): Promise<Drift[]> {
  const needs = await assessCluster(snapshot);
  const { backendGroup: group } = needs;
  if (needs.wanted.length === 0) return [];
  const steps = group && (await planBackendGroup(snapshot, needs, group));
  const drifted = steps ? steps.length > 0 : needs.needsBackendGroup;
  return drifted ? [{ scope: 'full', why: 'the backend group or its rules are out of date' }] : [];
}

/** One call reads the tags of 20 listeners. A failure is left for each Service's own check to meet. */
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
  const wanted = (await snapshot.services())
    .filter((each) => isWanted(each, settings))
    .map((each) => parseService(each, settings));
  const drift = new Map<Service, Drift>();
  const loadBalancerArns = new Map<Service, string | undefined>();
  /** Those that lack a node or keep an old one, each with whether that is all. */
  const missedNodes = new Map<Service, boolean>();

  const check = async (service: ParsedService, depth: Depth): Promise<void> => {
    try {
      const assessment = await assess(snapshot, service, depth);
      loadBalancerArns.set(service, assessment.observed.loadBalancer?.arn);
      const why = reasonToReconcile(service, assessment, depth);
      if (why) drift.set(service, { service: fullName(service), scope: 'full', why });
      const steps = allSteps(assessment.plan);
      if (isReady(service) && steps.some(changesInstances)) {
        missedNodes.set(service, steps.every(changesInstances));
      }
    } catch (error) {
      log.debug(`Could not check ${fullName(service)}: ${messageOf(error)}`);
      drift.set(service, { service: fullName(service), scope: 'full', why: 'it could not be checked' });
    }
  };
  await pMap(wanted, (service) => check(service, 'bulk'), { concurrency: 100 });

  const allowance = clamp(ELB_CALLS_PER_SWEEP - bulkCalls, SHARE_CALLS.least, SHARE_CALLS.most);
  const share = shareOf(wanted, allowance, clock.now());
  const unsuspected = share.filter((each) => !drift.has(each));
  await readListenersAhead(snapshot, compact(unsuspected.map((each) => loadBalancerArns.get(each))));
  for (const service of unsuspected) await check(service, 'full');

  // A node event that one Service missed, they all missed. Many get it as they would have, at the pace of `route`.
  const mayBeMany = missedNodes.size > GROUPS_PER_TURN || difference(wanted, share).some(followsNodes);
  const nodes: Drift[] =
    missedNodes.size > 0 && mayBeMany
      ? [{ scope: 'full', nodes: true, why: 'a change of nodes was missed' }]
      : [];
  for (const [service, isAll] of missedNodes) if (isAll && mayBeMany) drift.delete(service);
  return [...(await clusterDrift(snapshot)), ...nodes, ...drift.values()];
}
