import { differenceBy } from 'es-toolkit';
import { MINUTE } from '../core/clock.ts';
import { SERVICES, SLICES } from '../kube/api.ts';
import { openGate } from '../kube/writes.ts';
import { isAttached, targetLabel } from '../model/aws.ts';
import { backendOf } from '../model/desired.ts';
import type { EndpointSlice, Pod, Service } from '../model/kubernetes.ts';
import { ownerFor } from '../model/names.ts';
import { isWanted } from '../model/service.ts';
import { isRefusal } from '../model/status.ts';
import type { ClusterSnapshot } from '../observe/snapshot.ts';
import { requestWithin } from '../queue/messages.ts';
import { asksFor, isSynced, wantedTargets } from '../service/targets.ts';
import { type LiveContext, now } from './context.ts';

/**
 * Readiness gates without a webhook. No event tells when a gated pod's containers become ready or its
 * target turns healthy, so a Service with a closed gate is polled.
 */

const POLL_SECONDS = 4;

/** For pods whose containers have not come up in ten minutes, and may never. */
const SLOW_POLL_SECONDS = 30;

export function requestGateCheck(context: LiveContext, seconds = POLL_SECONDS): void {
  const { service, correlationId } = context.request;
  const request = { v: 1, service, scope: 'gates', correlationId } as const;
  context.followUps.push(requestWithin(request, seconds, now(context)));
}

type GateState = 'healthy' | 'not-yet' | 'no-group';

async function gateStateOf(
  snapshot: ClusterSnapshot,
  service: Service,
  pod: Pod,
  allSlices: EndpointSlice[],
): Promise<GateState> {
  const slices = allSlices
    .filter((slice) => slice.service === service.name)
    .map((slice) => ({ ...slice, endpoints: slice.endpoints.filter((each) => each.pod === pod.name) }))
    .filter(({ endpoints }) => endpoints.length > 0);
  const byIp = asksFor(service) === 'ip';
  if (slices.length === 0 || (!byIp && service.ready?.reason !== 'Invalid')) return 'no-group';
  if (!pod.containersReady) return 'not-yet';

  const owned = await snapshot.inventory.ownedTargetGroups(ownerFor(service, snapshot.cluster));
  const synced = owned.filter((each) => isSynced(each, service));
  const targetGroups = synced.filter((each) => each.targetType === 'ip' && isAttached(each));
  // A Service that cannot be served must not hold up the pods' rollout for ever.
  if (targetGroups.length === 0) return isRefusal(service.ready?.reason) ? 'no-group' : 'not-yet';
  for (const targetGroup of targetGroups) {
    const registered = await snapshot.inventory.targets(targetGroup.arn);
    const healthy = registered.filter(({ state }) => state === 'healthy');
    const backends = { slices, pods: [pod], nodes: [], instances: new Map(), subnets: [] };
    const { targets } = wantedTargets(backendOf(targetGroup), service, backends);
    if (differenceBy(targets, healthy, targetLabel).length > 0) return 'not-yet';
  }
  return 'healthy';
}

/** Opens a pod's gate for good once it is healthy in the target groups of every Service that selects it. */
export async function syncReadinessGates(
  context: LiveContext,
  { namespace }: Service,
  pods: Pod[],
): Promise<void> {
  const { snapshot, settings, log } = context;
  const closed = pods.filter(({ gate }) => gate === 'closed');
  if (closed.length === 0) return;
  const { kube } = snapshot.cluster;
  const [all, slices] = await Promise.all([
    kube.list(SERVICES, { namespace }),
    kube.list(SLICES, { namespace }),
  ]);
  const services = all.filter((service) => isWanted(service, settings));

  const waiting: Pod[] = [];
  for (const pod of closed) {
    const states = await Promise.all(services.map((each) => gateStateOf(snapshot, each, pod, slices)));
    if (states.includes('not-yet')) {
      waiting.push(pod);
      continue;
    }
    const [reason, message] = states.includes('healthy')
      ? ['TargetHealthy', 'The pod is healthy in all its target groups.']
      : ['NoTargetGroup', 'The pod is in no target group, so there is nothing to wait for.'];
    await openGate(kube, pod, reason, message);
    log.info(`Readiness gate of pod ${pod.name}: closed → open`, { reason });
  }

  if (waiting.length === 0) return;
  const eager = waiting.some((pod) => pod.containersReady || now(context) - pod.createdAt < 10 * MINUTE);
  requestGateCheck(context, eager ? POLL_SECONDS : SLOW_POLL_SECONDS);
}
