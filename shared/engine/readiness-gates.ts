import { MINUTE } from '../core/clock.ts';
import { SERVICES, SLICES } from '../kube/api.ts';
import { setGate } from '../kube/writes.ts';
import type { Pod, Service } from '../model/kubernetes.ts';
import { isWanted } from '../model/service.ts';
import { requestWithin } from '../queue/messages.ts';
import type { TargetState } from '../targets/states.ts';
import { type LiveContext, now } from './context.ts';
import { combined, type GateState, gateStateOf, opens, REGISTERED } from './gate-state.ts';
import type { AwaitedGroup } from './outcome.ts';
import { warn } from '../sources/service/report.ts';

/**
 * Readiness gates without a webhook. No event tells when a gated pod's containers become ready, so such
 * a pod is polled in Kubernetes. Once it is registered, its target groups are polled instead.
 */
const POLL_SECONDS = 4;
/** For pods whose containers have not come up in ten minutes, and may never. */
const SLOW_POLL_SECONDS = 30;

export function requestGateCheck(context: LiveContext, seconds = POLL_SECONDS): void {
  const { service, correlationId } = context.request;
  const request = { v: 1, service, scope: 'gates', correlationId } as const;
  context.followUps.push(requestWithin(request, seconds, now(context)));
}

/** Whether berth has found the pod in all its target groups. */
export function isRegistered({ gateStatus, containersReady }: Pod): boolean {
  return containersReady && REGISTERED.some((reason) => reason === gateStatus?.reason);
}

/** Among more pods than this, those that only await their first health checks are not told so one by one. */
const MAX_ROUTINE_REPORTS = 10;

async function reportGate(
  context: LiveContext,
  service: Service,
  pod: Pod,
  state: GateState,
  among: number,
): Promise<void> {
  const { reason, message } = state;
  // Kubernetes itself says that a new pod's containers are not ready.
  const isRoutine =
    reason === 'ContainersNotReady' || (reason === 'TargetInitial' && among > MAX_ROUTINE_REPORTS);
  const isNews = pod.gateStatus ? pod.gateStatus.message !== message : !isRoutine;
  if (opens(state) || isNews) {
    await setGate(context.snapshot.cluster.kube, pod, { open: opens(state), reason, message });
  }
  if (opens(state)) context.log.info(`Readiness gate of pod ${pod.name}: closed → open`, { reason });
  if (reason === 'ZoneNotEnabled' || reason === 'TargetUnhealthy') {
    await warn(
      context,
      service,
      'GateClosed',
      `The readiness gate of pod ${pod.name} stays closed. ${message}`,
    );
  }
}

/**
 * Opens a pod's gate for good once it is healthy in the target groups of every Service that selects it.
 * Resolves to the target groups that closed gates wait for.
 */
export async function syncReadinessGates(
  context: LiveContext,
  service: Service,
  pods: Pod[],
  known: TargetState[] = [],
): Promise<AwaitedGroup[]> {
  const { snapshot, settings } = context;
  const closed = pods.filter(({ gate }) => gate === 'closed');
  if (closed.length === 0) return [];
  const [{ kube }, { namespace }] = [snapshot.cluster, service];
  const services = (await kube.list(SERVICES, { namespace })).filter((each) => isWanted(each, settings));
  const isAlone = services.every(({ name }) => name === service.name);
  const slices = await (isAlone ? snapshot.slices(service) : kube.list(SLICES, { namespace }));
  const awaited: AwaitedGroup[] = [];
  const polled: Pod[] = [];
  for (const pod of closed) {
    const state = combined(
      await Promise.all(services.map((each) => gateStateOf(snapshot, each, pod, slices, known))),
    );
    await reportGate(context, service, pod, state, closed.length);
    awaited.push(...state.awaited);
    // A Service without a target group syncs the gates itself when it gets one, or is refused.
    if (state.reason === 'ContainersNotReady') polled.push(pod);
  }
  const eager = polled.some(({ createdAt }) => now(context) - createdAt < 10 * MINUTE);
  if (polled.length > 0) requestGateCheck(context, eager ? POLL_SECONDS : SLOW_POLL_SECONDS);
  return awaited;
}
