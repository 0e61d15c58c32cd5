import { groupBy } from 'es-toolkit';
import pMap from 'p-map';
import type { OwnerInCluster } from '../cluster/snapshot.ts';
import { MINUTE } from '../core/clock.ts';
import { SLICES } from '../kube/api.ts';
import { setGate } from '../kube/gates.ts';
import { workloadsOf } from '../model/intent.ts';
import type { Pod } from '../model/kubernetes.ts';
import type { FollowUp, Result } from '../model/work.ts';
import { followUpWithin } from '../queue/backoff.ts';
import { type Backends, podsIn } from '../targets/backends.ts';
import { readBackends } from '../targets/read-backends.ts';
import type { TargetState } from '../targets/states.ts';
import { now, type OwnerContext, type ReconcileContext } from './context.ts';
import { warn } from './events.ts';
import { type GateState, gateStateOf, mayTargetPods, opens, REGISTERED, strictest } from './gate-state.ts';
import type { AwaitedGroup } from './health-poll.ts';
import { followedBy, type Outcome, thrown } from './outcome.ts';

/**
 * Readiness gates without a webhook. No event tells when a gated pod's containers become ready, so such
 * a pod is polled in Kubernetes. Once it is registered, its target groups are polled instead.
 */
const POLL_SECONDS = 4;
/** For pods whose containers have not come up in ten minutes, and may never. */
const SLOW_POLL_SECONDS = 30;

/** Whether berth has found the pod in all its target groups. */
function isRegistered({ gateStatus, containersReady }: Pod): boolean {
  return containersReady && REGISTERED.some((reason) => reason === gateStatus?.reason);
}

/** With more closed gates than this, berth does not write to each pod that only awaits its first health checks. */
const MAX_ROUTINE_REPORTS = 10;

async function reportGate(context: OwnerContext, pod: Pod, state: GateState, among: number): Promise<void> {
  const { reason, message } = state;
  // A new pod whose containers are not ready is routine, and Kubernetes already reports it.
  const isRoutine =
    reason === 'ContainersNotReady' || (reason === 'TargetInitial' && among > MAX_ROUTINE_REPORTS);
  const isNews = pod.gateStatus ? pod.gateStatus.message !== message : !isRoutine;
  if (opens(state) || isNews) {
    await setGate(context.snapshot.cluster.kube, pod, { open: opens(state), reason, message });
  }
  if (opens(state)) context.log.info(`Readiness gate of pod ${pod.name}: closed → open`, { reason });
  if (reason === 'ZoneNotEnabled' || reason === 'TargetUnhealthy') {
    await warn(context, 'GateClosed', `The readiness gate of pod ${pod.name} stays closed. ${message}`);
  }
}

export function gateCheck(context: ReconcileContext, seconds = POLL_SECONDS): FollowUp {
  return followUpWithin(context.owner, { kind: 'gates' }, seconds, now(context));
}

/** What the gates that stay closed are waiting for. */
type GatesLeft = { awaited: AwaitedGroup[]; next: FollowUp[] };

/** Opens a pod's gate for good once the pod is healthy in the target groups of every owner that sends traffic to it. */
export async function syncGates(
  context: OwnerContext,
  pods: Pod[],
  known: TargetState[] = [],
): Promise<GatesLeft> {
  const { snapshot } = context;
  const closed = pods.filter(({ gate }) => gate === 'closed');
  const awaited: AwaitedGroup[] = [];
  const polled: Pod[] = [];
  for (const [namespace, some] of Object.entries(groupBy(closed, (pod) => pod.namespace))) {
    const intents = (await context.intentsIn(namespace)).filter(({ mode }) => mode !== 'remove');
    const [first = context.intent.workload, second] = intents.flatMap(workloadsOf);
    const slices = await (second
      ? snapshot.cluster.kube.list(SLICES, { namespace })
      : snapshot.slices(first));
    for (const pod of some) {
      const state = strictest(
        await pMap(intents, (intent) => gateStateOf({ snapshot, intent }, pod, slices, known)),
      );
      await reportGate(context, pod, state, closed.length);
      awaited.push(...state.awaited);
      // An owner without a target group syncs the gates itself when it gets one, or is refused.
      if (state.reason === 'ContainersNotReady') polled.push(pod);
    }
  }
  const isEager = polled.some(({ createdAt }) => now(context) - createdAt < 10 * MINUTE);
  const seconds = isEager ? POLL_SECONDS : SLOW_POLL_SECONDS;
  return { awaited, next: polled.length > 0 ? [gateCheck(context, seconds)] : [] };
}

/** Syncs the gates after a change of targets. If that fails, the outcome is the failure, with its follow-ups kept. */
export async function withGates(
  context: OwnerContext,
  backends: Backends,
  states: TargetState[],
  outcome: Outcome,
): Promise<Outcome> {
  try {
    const { awaited, next } = await syncGates(context, podsIn(backends), states);
    const all = outcome.awaited && { ...outcome.awaited, groups: [...outcome.awaited.groups, ...awaited] };
    return followedBy({ ...outcome, awaited: all }, ...next);
  } catch (error) {
    return { ...thrown(context, error), next: outcome.next };
  }
}

/** The pods of the owner's Services that are not Ready. */
export async function readUnreadyPods({ snapshot, intent }: OwnerInCluster): Promise<Pod[]> {
  return podsIn(await readBackends(snapshot, [], workloadsOf(intent)));
}

/** Syncs the gates without reading AWS. If a pod is ready to be registered, it asks for the reconcile that does so. */
export async function pollGates(context: OwnerContext): Promise<Result> {
  const { owner, intent } = context;
  const pods = (await readUnreadyPods(context)).filter((pod) => !isRegistered(pod));
  const canRegister = pods.some(({ gate, containersReady }) => gate === 'closed' && containersReady);
  if (canRegister && intent.facts.isClaimed && mayTargetPods(intent)) {
    return { next: [{ owner, work: { kind: 'targets' }, at: now(context) }] };
  }
  return { next: (await syncGates(context, pods)).next };
}
