import { compact, uniq } from 'es-toolkit';
import { ANNOTATIONS } from '../annotations/annotations.ts';
import { listSome, withFullStop } from '../core/text.ts';
import { type RegisteredTarget, targetLabel } from '../model/aws.ts';
import { frontPortOf, isUncheckable, NODE_HEALTH_PORT } from '../model/backend.ts';

import { describePort } from '../model/describe.ts';
import { concerning, type Diagnostic } from '../model/diagnostic.ts';
import { heldTargets, isHealthy, isInitial, liveTargets } from '../model/health.ts';
import { endpointsOf } from '../model/kubernetes.ts';
import type { Wait } from '../model/plan.ts';
import type { TargetRefusal } from '../model/steps.ts';
import { type Backends, type BackendState, stateOf } from './backends.ts';
import { failedChecks } from './failed-checks.ts';
import { quotaWarnings } from './quota.ts';
import {
  blocked,
  type Trouble,
  USE_IP_TARGETS,
  whyNoneReady,
  whyNoNode,
  whyNoPod,
  whyNoPort,
} from './no-targets.ts';
import type { TargetState } from './states.ts';

/** Whether a connection could reach each port, and if not, why. */
export interface Reach {
  /** Each of these makes `berth/Ready` false. */
  faults: Diagnostic[];
  warnings: Diagnostic[];
  /** The target groups in which a change of health would change what berth does or says. */
  awaited: TargetState[];
}

interface Port extends TargetState {
  backends: BackendState;
}

/** How the load balancer in front of a target group can gain a zone. */
export function addTheZone({ source }: Pick<TargetState, 'source'>): string {
  return source === 'bound'
    ? "have the load balancer's owner give it a subnet there"
    : `list a subnet of every zone in ${ANNOTATIONS.subnets.name}`;
}

const hasReadyEndpoint = ({ backends }: Port): boolean =>
  endpointsOf(backends.slices).some(({ ready }) => ready);

function whyEmpty(port: Port): Trouble | undefined {
  const { backend, backends, wanted, registered } = port;
  if (backend.targetType === 'ip') {
    return whyNoPod(backend, backends, heldTargets(registered, wanted).length > 0);
  }
  if (wanted.undecided.length > 0) {
    const reason = `EC2 does not list ${listSome(wanted.undecided.toSorted())} as running in this VPC.`;
    return { code: 'TargetsPending', reason };
  }
  const isIdle = backends.nodes.length === 0 && !hasReadyEndpoint(port);
  return { code: isIdle ? 'NoNodes' : 'NoUsableTarget', reason: whyNoNode(backend, backends) };
}

function wantedAmong({ registered, wanted }: TargetState): RegisteredTarget[] {
  const labels = new Set(wanted.targets.map(targetLabel));
  return registered.filter((each) => labels.has(targetLabel(each)));
}

/** Why none of the wanted targets takes traffic. Undefined if some target does, or if there is no pod to reach. */
function troubleOfTargets(port: Port): Trouble | undefined {
  const { backend, wanted, refusal } = port;
  if (wanted.targets.length === 0) return whyEmpty(port);
  const targets = wantedAmong(port);
  const live = liveTargets(targets, wanted);
  const onNodes = backend.targetType === 'instance';
  // kube-proxy passes its health check, and then rejects the connections to a port that no pod has.
  const lacksPort = onNodes ? whyNoPort(backend, port.backends) : undefined;
  if (lacksPort ?? live.some(isHealthy)) return lacksPort;
  if (targets.length > 0 && targets.every(({ reason }) => reason === 'Target.InvalidState')) {
    return {
      code: 'NoHealthyTarget',
      reason: 'AWS says that the instances are not running: start them, or add a node.',
    };
  }
  if (targets.length === 0 && refusal) {
    const hint =
      onNodes && backend.ipAddressType === 'ipv6'
        ? ` IPv6 instance targets need a primary IPv6 address: ${USE_IP_TARGETS}.`
        : '';
    return blocked(`AWS refuses its targets. ${withFullStop(refusal)}${hint}`);
  }
  if (onNodes && backend.service.isLocal && !wanted.targets.some(({ id }) => wanted.answering.has(id))) {
    const reason =
      'The traffic policy is Local, and no ready pod runs on a node that is a target: move a pod there, or use Cluster.';
    return hasReadyEndpoint(port) ? blocked(reason) : undefined;
  }
  // AWS may call a target unused for a moment after a listener has named its group.
  const isEnabled = ({ id }: RegisteredTarget): boolean =>
    ['all', ...(port.zones ?? [])].includes(wanted.answering.get(id) ?? '');
  if (targets.length === 0 || live.some(isInitial) || (live.length === 0 && targets.some(isEnabled))) {
    return { code: 'TargetsPending', reason: 'Its targets have yet to pass their first health checks.' };
  }
  if (live.length === 0) {
    return blocked(
      `AWS uses none of its targets. If they are in zones that the NLB lacks, ${addTheZone(port)}.`,
    );
  }
  // If all targets fail their check, the NLB sends to all of them. A UDP port may get no better.
  const needsPod = onNodes && port.healthCheck.port !== String(NODE_HEALTH_PORT);
  if (isUncheckable(port) || (needsPod && !hasReadyEndpoint(port))) return undefined;
  return { code: 'NoHealthyTarget', reason: failedChecks(port, live) };
}

/** kube-proxy passes its health check with no pod behind it, so healthy targets do not prove that a pod is ready. */
function troubleOf(port: Port): Trouble | undefined {
  const [ofTargets, ofPods] = [troubleOfTargets(port), whyNoneReady(port.backend, port.backends)];
  const hasFurtherCause = ofTargets?.code === 'NoUsableTarget' || ofTargets?.code === 'NoNodes';
  return ofPods && hasFurtherCause
    ? { ...ofPods, reason: `${ofPods.reason} ${ofTargets.reason}` }
    : (ofPods ?? ofTargets);
}

function judgeServing(port: Port, reach: Reach): void {
  const { backend, wanted, registered } = port;
  const [trouble, held] = [troubleOf(port), heldTargets(registered, wanted)];
  const say = (code: Diagnostic['code'], rest: string): Diagnostic =>
    concerning(
      code,
      String(frontPortOf(backend)),
      `Port ${describePort(backend)} ${rest} ${trouble?.reason}`,
    );
  const mayHeal = trouble?.code === 'TargetsPending' || trouble?.code === 'NoHealthyTarget';
  // No health check can make an unusable target take over from the held ones.
  if (wanted.targets.length > 0 && (trouble ? mayHeal : held.length > 0)) reach.awaited.push(port);
  if (!trouble) return;
  if (port.isSpare) {
    const warning = say('ZeroWeightDown', 'has weight 0, and could not take any connections.');
    if (trouble.code !== 'TargetsPending') reach.warnings.push({ ...warning, subject: port.on.name });
    return;
  }

  const nodesLeadNowhere = trouble.code === 'NoReadyPod' && backend.targetType === 'instance';
  if (!nodesLeadNowhere && (held.some(isHealthy) || (held.length > 0 && isUncheckable(port)))) {
    const keeps = 'keeps its old targets while they run, because it has no others that work.';
    // Draining nodes are routine, but a Service that selects no pod has probably been edited wrongly.
    if (backend.targetType === 'ip' && wanted.targets.length === 0 && trouble.code === 'NoUsableTarget') {
      reach.faults.push(say('NoUsableTarget', keeps));
    } else if (trouble.code !== 'TargetsPending' && !(backend.service.isLocal && wanted.targets.length > 0)) {
      reach.warnings.push(say('LastTargetsKept', keeps));
    }
    return;
  }
  const lacks = {
    NoNodes: 'has no target.',
    NoReadyPod: 'has no ready pod.',
    NoUsableTarget: 'has no usable target.',
    TargetsPending: 'has no healthy target yet.',
    NoHealthyTarget: `has ready ${backend.targetType === 'ip' || hasReadyEndpoint(port) ? 'pods' : 'nodes'} but no healthy target.`,
  };
  (trouble.code === 'NoNodes' ? reach.warnings : reach.faults).push(say(trouble.code, lacks[trouble.code]));
}

/** Why a move cannot finish as things stand, if it cannot. */
function whyStalled(port: Port): string | undefined {
  const trouble = troubleOf(port);
  if (trouble) return trouble.code === 'TargetsPending' ? undefined : trouble.reason;
  if (port.wanted.answering.size === 0) {
    return 'It has no target that could answer, because the Service has no ready pod.';
  }
  const live = liveTargets(wantedAmong(port), port.wanted);
  const zoneOf = ({ id }: RegisteredTarget): string | undefined => port.wanted.answering.get(id);
  const failing = live.filter((each) =>
    live.every((other) => zoneOf(other) !== zoneOf(each) || other.state === 'unhealthy'),
  );
  if (failing.length === 0) return undefined;
  return `It has no healthy target in ${uniq(compact(failing.map(zoneOf)))
    .sort()
    .join(', ')}. ${failedChecks(port, failing)}`;
}

function refusalWarning({ step, reason }: TargetRefusal): Diagnostic {
  const targets = listSome(step.targets.map(targetLabel).sort());
  const verb = step.kind === 'register' ? 'refused' : 'would not deregister';
  const message = `AWS ${verb} the targets ${targets}. ${reason}`;
  return concerning('TargetsRefused', `${step.kind} ${targets}`, message);
}

export function judgeReach(
  backends: Backends,
  states: TargetState[],
  { waitingFor = [], refused = [] }: { waitingFor?: Wait[]; refused?: TargetRefusal[] },
): Reach {
  const reach: Reach = { faults: [], warnings: [], awaited: [] };
  for (const state of states) {
    const port = { ...state, backends: stateOf(backends, state.backend.service) };
    const { name } = state.on;
    if (waitingFor.some(({ awaited }) => awaited?.some((each) => each.name === name))) {
      reach.awaited.push(state);
    }
    const moving = waitingFor.find(({ move }) => move?.to.name === name);
    // A route's backend that waits for a larger share has connections already.
    const hasShare = !!state.backend.listenerPort && moving?.move?.from.some((each) => each.name === name);
    if (!moving || hasShare) judgeServing(port, reach);
    if (!moving) continue;
    const stalled = whyStalled(port);
    const message = stalled ? `${moving.message} ${stalled}` : moving.message;
    reach.warnings.push(concerning(stalled ? 'MoveStalled' : moving.code, name, message));
  }
  reach.warnings.push(...quotaWarnings(states.map(({ wanted }) => wanted)), ...refused.map(refusalWarning));
  return reach;
}

/** The targets that fail their check, less the nodes that are meant to: under the policy Local, those without a pod. */
export function failingTargets(state: TargetState): RegisteredTarget[] {
  return liveTargets(wantedAmong(state), state.wanted).filter((each) => each.state === 'unhealthy');
}

/** The message names no target, so that it stays the same while they come and go. */
export function partlyFailing(state: TargetState): Diagnostic[] {
  const [failing, port] = [failingTargets(state), String(frontPortOf(state.backend))];
  if (failing.length === 0 || !state.registered.some(isHealthy)) return [];
  const message = `Some targets of port ${describePort(state.backend)} fail their health check, and get no traffic.`;
  return [
    concerning('SomeUnhealthy', port, `${message} ${state.closedCheck ?? '"berth status" names them.'}`),
  ];
}
