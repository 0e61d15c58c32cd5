import { MINUTE } from '../clock.ts';
import type { View } from '../inspect/view.ts';
import { SERVICES, SLICES } from '../kube/api.ts';
import { openGate } from '../kube/writes.ts';
import { hintWithin } from '../messages.ts';
import { keyFor } from '../model/desired.ts';
import type { EndpointSlice, Pod, Service } from '../model/objects.ts';
import { isFollowed } from '../model/plan-targets.ts';
import { asksFor, isWanted } from '../model/service.ts';
import { selectionOf, targetLabel, wantedTargets } from '../model/targets.ts';
import { now, type LivePass } from './pass.ts';

/**
 * Readiness gates without a webhook. No event tells when a gated pod's containers become ready or its
 * target turns healthy, so a Service with a closed gate is polled.
 */

const POLL_SECONDS = 4;

/** For pods whose containers have not come up in ten minutes, and may never. */
const SLOW_POLL_SECONDS = 30;

export function hintGates(pass: LivePass, seconds = POLL_SECONDS): void {
  const { service, correlationId } = pass.hint;
  pass.followUps.push(hintWithin({ v: 1, service, scope: 'gates', correlationId }, seconds, now(pass)));
}

type Verdict = 'healthy' | 'not-yet' | 'no-group';

async function verdictOf(
  view: View,
  service: Service,
  pod: Pod,
  allSlices: EndpointSlice[],
): Promise<Verdict> {
  const slices = allSlices
    .filter((slice) => slice.service === service.name)
    .map((slice) => ({ ...slice, endpoints: slice.endpoints.filter((each) => each.pod === pod.name) }))
    .filter(({ endpoints }) => endpoints.length > 0);
  const byIp = asksFor(service) === 'ip';
  if (slices.length === 0 || (!byIp && service.ready?.reason !== 'Invalid')) return 'no-group';
  if (!pod.containersReady) return 'not-yet';

  const owned = await view.inventory.ownedTargetGroups(keyFor(service, view.cluster));
  const groups = owned.filter(
    (group) => group.targetType === 'ip' && isFollowed(group, service) && group.loadBalancerArns.length > 0,
  );
  // A Service that cannot be served must not hold up the pods' rollout for ever.
  if (groups.length === 0) {
    return ['Invalid', 'Blocked'].includes(service.ready?.reason ?? '') ? 'no-group' : 'not-yet';
  }
  for (const group of groups) {
    const registered = await view.inventory.targets(group.arn);
    const healthy = new Set(registered.filter(({ state }) => state === 'healthy').map(targetLabel));
    const backends = { slices, pods: [pod], nodes: [], instances: new Map(), subnets: [] };
    if (
      !wantedTargets(selectionOf(group), service, backends).targets.every((target) =>
        healthy.has(targetLabel(target)),
      )
    ) {
      return 'not-yet';
    }
  }
  return 'healthy';
}

/** Opens the gate of each pod that is healthy in the groups of every Service that selects it. It never closes again. */
export async function tendGates(pass: LivePass, { namespace }: Service, pods: Pod[]): Promise<void> {
  const { view, settings, log } = pass;
  const closed = pods.filter(({ gate }) => gate === 'closed');
  if (closed.length === 0) return;
  const { kube } = view.cluster;
  const [all, slices] = await Promise.all([
    kube.list(SERVICES, { namespace }),
    kube.list(SLICES, { namespace }),
  ]);
  const services = all.filter((service) => isWanted(service, settings));

  const waiting: Pod[] = [];
  for (const pod of closed) {
    const verdicts = await Promise.all(services.map((service) => verdictOf(view, service, pod, slices)));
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
    ({ containersReady, createdAt }) => containersReady || now(pass) - createdAt < 10 * MINUTE,
  );
  hintGates(pass, eager ? POLL_SECONDS : SLOW_POLL_SECONDS);
}
