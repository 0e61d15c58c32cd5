import { compact, uniq } from 'es-toolkit';
import pMap from 'p-map';
import type { ClusterSnapshot } from '../../cluster/snapshot.ts';
import { listSome } from '../../core/text.ts';
import { assess, type Assessment, frontOf } from '../../engine/assess.ts';
import { CONDITION } from '../../kube/conditions.ts';
import { type Listener, type LoadBalancer, soleGroupOf, transportsOf } from '../../model/aws.ts';
import { describeStep } from '../../model/describe.ts';
import { findGroup, type Group, isBound } from '../../model/group.ts';
import { type EndpointSlice, endpointsOf, fullName } from '../../model/kubernetes.ts';
import { describeWaits, driftOf, type Wait } from '../../model/plan.ts';
import type { Service } from '../../model/service.ts';
import { isReported } from '../../model/status.ts';
import { readIntent } from '../../sources/service/source.ts';
import { stateOf } from '../../targets/backends.ts';
import { type CheckResult, fail, pass, type PathNode, pathNode, skip, warning } from '../checks.ts';
import { readFlowEnds } from './flow-ends.ts';
import { boundNode } from './path-bound.ts';
import { checkLoadBalancer, frontFirewall } from './path-front.ts';
import { type PathInput, targetGroupNode } from './path-targets.ts';

/** Follows a wanted Service from its status to its targets, as AWS has them now. */

const MOST_STEPS_TOLD = 5;

function checkStatus(service: Service, loadBalancer: LoadBalancer | undefined): CheckResult {
  const { reported, hostname } = service;
  if (!reported) {
    return fail(`It has no ${CONDITION.ready} condition yet. If that lasts, run "berth doctor".`);
  }
  if (!reported.isServing) return fail(`${reported.state}: ${reported.message}`);
  if (service.spec.type !== 'LoadBalancer') return pass(reported.message);
  if (!hostname) return fail('Its status has no hostname.');
  return loadBalancer && loadBalancer.dnsName !== hostname
    ? fail(`Its status names ${hostname}, but its NLB is at ${loadBalancer.dnsName}.`)
    : pass(hostname);
}

/** The move away from a listener's target group, if one is under way. */
function moveOf({ plan }: PathInput, listener: Listener): Wait['move'] {
  return plan.waitingFor.find(({ move }) => move?.from.some(({ id }) => id === soleGroupOf(listener)))?.move;
}

function checkListener(input: PathInput, listener: Listener, targetGroup?: Group): CheckResult {
  const { port, protocol } = listener;
  const move = moveOf(input, listener);
  if (move) return warning(`moving to target group ${move.to.name} once that is healthy`);
  const want = input.desired?.listeners.find((each) => each.port === port);
  const unserved = input.service.spec.ports.find(
    (each) => each.port === port && !transportsOf(protocol).includes(each.protocol.toLowerCase()),
  );
  if (unserved || (want && want.protocol !== protocol)) {
    return fail(`the Service asks for ${want?.protocol ?? unserved?.protocol}`);
  }
  if (!targetGroup) {
    return fail(
      `forwards to ${soleGroupOf(listener) ?? 'no single target group'}, not to a group of this Service`,
    );
  }
  const forwards = input.desired?.targetGroups.find(({ role }) => role === want?.forward[0]?.role);
  if (forwards && findGroup(input.observed.targetGroups, forwards) !== targetGroup) {
    return fail(`should forward to ${forwards.name}`);
  }
  return pass(`to ${targetGroup.protocol} on the targets`);
}

function listenerNode(input: PathInput, port: number, listeners: Listener[]): PathNode {
  const listener = listeners.find((each) => each.port === port);
  if (!listener) return pathNode('listeners', `listener ${port}`, fail('there is none'));
  const targetGroup = input.observed.targetGroups.find(
    (each) => each.arn === soleGroupOf(listener) && !isBound(each),
  );
  const [firewall, clients] = frontFirewall(input, listener, targetGroup);

  const successor = input.observed.targetGroups.find(({ arn }) => arn === moveOf(input, listener)?.to.id);
  const next = [
    firewall,
    ...compact([targetGroup, successor]).map((each) => targetGroupNode(input, each, clients)),
  ];
  const result = checkListener(input, listener, targetGroup);
  return pathNode('listeners', `listener ${listener.protocol}:${port}`, result, next);
}

/** kube-proxy passes its health check with no pod behind it, so healthy nodes do not show this. */
function checkEndpoints(slices: EndpointSlice[]): CheckResult {
  const ready = endpointsOf(slices).filter((each) => each.ready);
  const count = new Set(ready.map(({ pod, address }) => pod ?? address)).size;
  if (count > 0) return pass(`${count} ready`);
  return warning("No endpoint is ready, so nothing answers. Check the Service's selector and its pods.");
}

function checkDrift(service: Service, assessment: Assessment): CheckResult {
  const { plan, closedGroups, refusal = assessment.groupProblem } = assessment;
  if (refusal) {
    return isReported(service.reported, refusal)
      ? skip('Not checked while berth refuses the Service.')
      : fail(refusal.message);
  }
  const steps = driftOf(plan);
  const waits = describeWaits(plan)
    .map((message) => ` ${message}`)
    .join('');
  const changes = compact([
    plan.waitingFor.some(({ code }) => code === 'BackendGroupPending') &&
      "create the cluster's backend security group",
    closedGroups.length > 0 && `add its node rules to ${listSome(closedGroups.toSorted())}`,
    ...steps.map(describeStep),
  ]);
  if (changes.length === 0) return pass(`AWS holds what the Service asks for.${waits}`);
  const more = changes.length > MOST_STEPS_TOLD ? `; and ${changes.length - MOST_STEPS_TOLD} more` : '';
  const untagged = steps.flatMap((step) => (step.kind === 'untag' ? step.keys : []));
  const aboutTags = untagged.some((key) => !key.startsWith('berth/'))
    ? ' If the controller has default tags, pass the same with --default-tags.'
    : '';
  return fail(`berth has yet to ${changes.slice(0, MOST_STEPS_TOLD).join('; ')}${more}.${waits}${aboutTags}`);
}

export interface ServicePath {
  root: PathNode;
  assessment: Assessment;
}

export async function tracePath(snapshot: ClusterSnapshot, service: Service): Promise<ServicePath> {
  const { inventory } = snapshot;
  const assessment = await assess(snapshot, await readIntent(snapshot, service));
  const { intent, observed, backends } = assessment;
  const { slices } = stateOf(backends, service);
  const { loadBalancer } = observed;
  const path = (...next: PathNode[]): ServicePath => ({
    assessment,
    root: pathNode('status', fullName(service), checkStatus(service, frontOf(assessment)), next),
  });
  const endpoints = pathNode('endpoints', 'endpoints', checkEndpoints(slices));
  const drift = pathNode('drift', 'drift', checkDrift(service, assessment));
  const bound = observed.targetGroups.filter((each) => isBound(each) && each.care !== 'empty');
  if (!loadBalancer && (bound.length === 0 || assessment.desired)) {
    const none = intent.isBoundAlone
      ? 'no target group is bound'
      : `there is none for this Service in ${inventory.aws.vpcId}`;
    const isRefused = assessment.refusal ?? assessment.groupProblem;
    return path(pathNode('load-balancer', 'NLB', fail(none)), endpoints, ...(isRefused ? [drift] : []));
  }

  // An invalid Service keeps serving as it was, but `assess` has no use for its listeners.
  const [listeners, securityGroups, subnets] = await Promise.all([
    loadBalancer ? (loadBalancer.listeners ?? inventory.listeners(loadBalancer.arn)) : [],
    inventory.securityGroups(),
    inventory.freshSubnets(),
  ]);
  const peers = await readFlowEnds(snapshot, observed.targetGroups, slices, subnets);
  const shared = { ...assessment, service, securityGroups, subnets, peers };
  const fronts = await pMap(bound, (group) => boundNode(snapshot, shared, group), { concurrency: 4 });
  if (loadBalancer) {
    const ports = uniq(service.spec.ports.map(({ port }) => port));
    const next = ports.map((port) => listenerNode({ ...shared, loadBalancer }, port, listeners));
    fronts.unshift(
      pathNode('load-balancer', `NLB ${loadBalancer.name}`, checkLoadBalancer(loadBalancer), next),
    );
  }
  return path(...fronts, endpoints, drift);
}
