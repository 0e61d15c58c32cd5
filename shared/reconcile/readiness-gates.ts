import { MINUTE } from '../core/clock.ts';
import { SERVICES, SLICES } from '../kube/api.ts';
import { openGate } from '../kube/writes.ts';
import { targetLabel } from '../model/aws.ts';
import { backendOf } from '../model/desired.ts';
import type { EndpointSlice, Pod, Service } from '../model/kubernetes.ts';
import { ownerFor } from '../model/names.ts';
import { isWanted } from '../model/service.ts';
import type { ClusterSnapshot } from '../observe/snapshot.ts';
import { requestWithin } from '../queue/messages.ts';
import { asksFor, isFollowed, wantedTargets } from '../service/targets.ts';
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
  context.followUps.push(
    requestWithin({ v: 1, service, scope: 'gates', correlationId }, seconds, now(context)),
  );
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
  const groups = owned.filter(
    (group) => group.targetType === 'ip' && isFollowed(group, service) && group.loadBalancerArns.length > 0,
  );
  // A Service that cannot be served must not hold up the pods' rollout for ever.
  if (groups.length === 0) {
    return ['Invalid', 'Blocked'].includes(service.ready?.reason ?? '') ? 'no-group' : 'not-yet';
  }
  for (const group of groups) {
    const registered = await snapshot.inventory.targets(group.arn);
    const healthy = new Set(registered.filter(({ state }) => state === 'healthy').map(targetLabel));
    const backends = { slices, pods: [pod], nodes: [], instances: new Map(), subnets: [] };
    if (
      !wantedTargets(backendOf(group), service, backends).targets.every((target) =>
        healthy.has(targetLabel(target)),
      )
    ) {
      return 'not-yet';
    }
  }
  return 'healthy';
}

/** Opens the gate of each pod that is healthy in the groups of every Service that selects it. It never closes again. */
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
    const verdicts = await Promise.all(
      services.map((service) => gateStateOf(snapshot, service, pod, slices)),
    );
    if (verdicts.includes('not-yet')) {
      waiting.push(pod);
      continue;
    }
    const [reason, message] = verdicts.includes('healthy')
      ? ['TargetHealthy', 'The pod is healthy in all its target groups.']
      : ['NoTargetGroup', 'The pod is in no target group, so there is nothing to wait for.'];
    await openGate(kube, pod, reason, message);
    log.info(`Readiness gate of pod ${pod.name}: closed → open`, { reason });
  }

  if (waiting.length === 0) return;
  const eager = waiting.some(
    ({ containersReady, createdAt }) => containersReady || now(context) - createdAt < 10 * MINUTE,
  );
  requestGateCheck(context, eager ? POLL_SECONDS : SLOW_POLL_SECONDS);
}
