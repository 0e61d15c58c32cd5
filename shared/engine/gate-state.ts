import { groupBy, minBy } from 'es-toolkit';
import {
  isActive,
  isAttached,
  type ObservedTargetGroup,
  type RegisteredTarget,
  targetLabel,
} from '../model/aws.ts';
import { isFilled } from '../model/binding.ts';
import { backendOf } from '../model/desired.ts';
import { isHealthy, isInitial } from '../model/health.ts';
import type { EndpointSlice, Pod, Service } from '../model/kubernetes.ts';
import { ownerFor } from '../model/names.ts';
import { namesTargetGroups } from '../model/service.ts';
import { isRefusal } from '../model/status.ts';
import { TAG } from '../model/tags.ts';
import { readBindings } from '../bindings/read.ts';
import type { ClusterSnapshot } from '../cluster/snapshot.ts';
import { parseService } from '../sources/service/parse.ts';
import { ADD_THE_ZONE, failedChecks } from '../targets/reach.ts';
import type { TargetState } from '../targets/states.ts';
import { hasTargetsOf, isSynced, NO_BACKENDS, wantedTargets } from '../targets/wanted.ts';
import type { AwaitedGroup } from './outcome.ts';

/** Whether a pod's readiness gate can open, and if not, why. */

/** A registered pod's gate waits for AWS alone. */
export const REGISTERED = ['ZoneNotEnabled', 'TargetUnhealthy', 'TargetInitial'] as const;
/** Of a pod's states in its Services and ports, the first in this list counts. */
const REASONS = [
  'ContainersNotReady',
  'NotRegistered',
  ...REGISTERED,
  'TargetHealthy',
  'NoTargetGroup',
] as const;

export interface GateState {
  reason: (typeof REASONS)[number];
  message: string;
  /** The target groups in which the pod has yet to turn healthy. */
  awaited: AwaitedGroup[];
}

export const opens = ({ reason }: GateState): boolean =>
  reason === 'TargetHealthy' || reason === 'NoTargetGroup';

const state = (reason: GateState['reason'], message: string, ...awaited: AwaitedGroup[]): GateState => ({
  reason,
  message,
  awaited,
});

const NO_GROUP = state('NoTargetGroup', 'The pod is in no target group, so there is nothing to wait for.');

export function combined(states: GateState[]): GateState {
  const first = minBy(states, ({ reason }) => REASONS.indexOf(reason)) ?? NO_GROUP;
  return { ...first, awaited: states.flatMap(({ awaited }) => awaited) };
}

function stateIn(
  targetGroup: ObservedTargetGroup,
  registered: RegisteredTarget[],
  labels: string[],
  where: string,
): GateState {
  const own = registered.filter((each) => isActive(each) && labels.includes(targetLabel(each)));
  const awaited = { arn: targetGroup.arn, registered };
  if (own.length < labels.length) {
    return state(
      'NotRegistered',
      `The pod is not yet a target of ${where}. If that lasts, see the Service's Events.`,
      awaited,
    );
  }
  if (own.every(isHealthy)) return state('TargetHealthy', 'The pod is healthy in all its target groups.');
  if (own.some(isInitial)) {
    return state('TargetInitial', `The pod has yet to pass the first health checks of ${where}.`, awaited);
  }
  return own.some((each) => each.state === 'unused')
    ? state(
        'ZoneNotEnabled',
        `The pod is in a zone that the NLB of ${where} lacks: ${ADD_THE_ZONE}.`,
        awaited,
      )
    : state(
        'TargetUnhealthy',
        `The pod fails the health check of ${where}. ${failedChecks(targetGroup, own)}`,
        awaited,
      );
}

/** In one Service. `known` are target groups that this reconcile has changed since they were read. */
export async function gateStateOf(
  snapshot: ClusterSnapshot,
  service: Service,
  pod: Pod,
  allSlices: EndpointSlice[],
  known: TargetState[],
): Promise<GateState> {
  const { inventory, cluster } = snapshot;
  const slices = allSlices
    .filter((slice) => slice.service === service.name)
    .map((slice) => ({ ...slice, endpoints: slice.endpoints.filter((each) => each.pod === pod.name) }))
    .filter(({ endpoints }) => endpoints.length > 0);
  // The record may be about to gain a group with IP targets.
  const byIp = hasTargetsOf(service, 'ip') || namesTargetGroups(service);
  if (slices.length === 0 || (!byIp && service.ready?.reason !== 'Invalid')) return NO_GROUP;
  if (!pod.containersReady) return state('ContainersNotReady', "The pod's containers are not ready.");

  const owned = await inventory.ownedTargetGroups(ownerFor(service, cluster));
  const { groups } = await readBindings(snapshot, parseService(service, snapshot.settings));
  const attached = [...owned.filter((each) => isSynced(each, service)), ...groups.filter(isFilled)].filter(
    isAttached,
  );
  // A Service that cannot be served must not hold up the pods' rollout for ever.
  if (attached.length === 0 && !isRefusal(service.ready?.reason)) {
    return state('NotRegistered', `The Service ${service.name} has no target group yet.`);
  }
  const backends = { ...NO_BACKENDS, slices, pods: [pod] };
  const inGroup = async (targetGroup: ObservedTargetGroup): Promise<GateState> => {
    if (targetGroup.targetType !== 'ip') return NO_GROUP;
    const [{ arn }, backend] = [targetGroup, backendOf(targetGroup)];
    const registered = known.find(({ on }) => on.id === arn)?.registered ?? (await inventory.targets(arn));
    const labels = wantedTargets(backend, service, backends).targets.map(targetLabel);
    return stateIn(targetGroup, registered, labels, `${service.name}:${backend.servicePort}`);
  };
  // In a move, a port has two target groups. A pod may listen on only the old or the new port, so either will do.
  const inPort = async (targetGroups: ObservedTargetGroup[]): Promise<GateState> => {
    const states = await Promise.all(targetGroups.map(inGroup));
    return states.find(opens) ?? combined(states);
  };
  const ports = Object.values(groupBy(attached, ({ arn, tags }) => tags[TAG.port] ?? arn));
  return combined(await Promise.all(ports.map(inPort)));
}
