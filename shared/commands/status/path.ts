import { compact, uniq } from 'es-toolkit';
import pMap from 'p-map';
import { listSome } from '../../core/text.ts';
import { type Listener, type LoadBalancer, type ObservedTargetGroup, transportsOf } from '../../model/aws.ts';
import { isBoundAlone } from '../../model/binding.ts';
import { describeStep } from '../../model/describe.ts';
import { findTargetGroup } from '../../model/desired.ts';
import type { Service } from '../../model/kubernetes.ts';
import { driftOf } from '../../model/plan.ts';
import { fullName, isReady, READY_CONDITION } from '../../model/service.ts';
import { isReported } from '../../model/status.ts';
import { assess, type Assessment, frontOf } from '../../engine/assess.ts';
import type { ClusterSnapshot } from '../../cluster/snapshot.ts';
import { parseService } from '../../sources/service/parse.ts';
import { type CheckResult, fail, pass, type PathNode, pathNode, skip, warning } from '../checks.ts';
import { readFlowEnds } from './flow-ends.ts';
import { boundNode } from './path-bound.ts';
import { checkLoadBalancer, frontFirewall } from './path-front.ts';
import { type PathInput, targetGroupNode } from './path-targets.ts';

/** Follows a wanted Service from its status to its targets, as AWS has them now. */

const MOST_STEPS_TOLD = 5;

function checkStatus(service: Service, loadBalancer: LoadBalancer | undefined): CheckResult {
  const { ready, hostname } = service;
  if (!ready) {
    return fail(`It has no ${READY_CONDITION} condition yet. If that lasts, run "berth doctor".`);
  }
  if (!isReady(service)) return fail(`${ready.reason}: ${ready.message}`);
  if (service.spec.type !== 'LoadBalancer') return pass(ready.message ?? '');
  if (!hostname) return fail('Its status has no hostname.');
  return loadBalancer && loadBalancer.dnsName !== hostname
    ? fail(`Its status names ${hostname}, but its NLB is at ${loadBalancer.dnsName}.`)
    : pass(hostname);
}

function checkListener(input: PathInput, listener: Listener, targetGroup?: ObservedTargetGroup): CheckResult {
  const { port, protocol, targetGroupArn } = listener;
  const moving = input.plan.waitingFor.find(({ move }) => move && move.from.id === targetGroupArn);
  if (moving) return warning(`moving to target group ${moving.move?.to.name} once that is healthy`);
  const want = input.desired?.listeners.find((each) => each.port === port);
  const unserved = input.service.spec.ports.find(
    (each) => each.port === port && !transportsOf(protocol).includes(each.protocol.toLowerCase()),
  );
  if (unserved || (want && want.protocol !== protocol)) {
    return fail(`the Service asks for ${want?.protocol ?? unserved?.protocol}`);
  }
  if (!targetGroup) {
    return fail(`forwards to ${targetGroupArn ?? 'no single target group'}, not to a group of this Service`);
  }
  const forwards = input.desired?.targetGroups.find(({ role }) => role === want?.role);
  if (forwards && findTargetGroup(input.observed.targetGroups, forwards) !== targetGroup) {
    return fail(`should forward to ${forwards.name}`);
  }
  return pass(`to ${targetGroup.protocol} on the targets`);
}

function listenerNode(input: PathInput, port: number, listeners: Listener[]): PathNode {
  const listener = listeners.find((each) => each.port === port);
  if (!listener) return pathNode('listeners', `listener ${port}`, fail('there is none'));
  const targetGroup = input.observed.targetGroups.find(({ arn }) => arn === listener.targetGroupArn);
  const [firewall, clients] = frontFirewall(input, listener, targetGroup);
  const { move } =
    input.plan.waitingFor.find((each) => each.move && each.move.from.id === targetGroup?.arn) ?? {};
  const successor = input.observed.targetGroups.find(({ arn }) => arn === move?.to.id);
  const next = [
    firewall,
    ...compact([targetGroup, successor]).map((each) => targetGroupNode(input, each, clients)),
  ];
  const result = checkListener(input, listener, targetGroup);
  return pathNode('listeners', `listener ${listener.protocol}:${port}`, result, next);
}

/** kube-proxy passes its health check with no pod behind it, so healthy nodes do not show this. */
function checkEndpoints({ backends }: Assessment): CheckResult {
  const ready = backends.slices.flatMap(({ endpoints }) => endpoints.filter((each) => each.ready));
  const count = new Set(ready.map(({ pod, address }) => pod ?? address)).size;
  if (count > 0) return pass(`${count} ready`);
  return warning("No endpoint is ready, so nothing answers. Check the Service's selector and its pods.");
}

function checkDrift(service: Service, assessment: Assessment): CheckResult {
  const { plan, closedGroups, refusal = assessment.bindingProblem } = assessment;
  if (refusal) {
    return isReported(service, refusal)
      ? skip('Not checked while berth refuses the Service.')
      : fail(refusal.message);
  }
  const steps = driftOf(plan);
  const waits = plan.waitingFor
    .filter(({ awaited, until }) => awaited ?? until)
    .map(({ message }) => ` ${message}`)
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
  const assessment = await assess(snapshot, parseService(service, snapshot.settings));
  const { observed, backends } = assessment;
  const { loadBalancer } = observed;
  const path = (...next: PathNode[]): ServicePath => ({
    assessment,
    root: pathNode('status', fullName(service), checkStatus(service, frontOf(assessment)), next),
  });
  const endpoints = pathNode('endpoints', 'endpoints', checkEndpoints(assessment));
  const drift = pathNode('drift', 'drift', checkDrift(service, assessment));
  const bound = assessment.bound.filter(({ binding }) => binding.state !== 'dropped');
  if (!loadBalancer && (bound.length === 0 || assessment.desired)) {
    const none = isBoundAlone(service)
      ? 'no target group is bound'
      : `there is none for this Service in ${inventory.aws.vpcId}`;
    const isRefused = assessment.refusal ?? assessment.bindingProblem;
    return path(pathNode('load-balancer', 'NLB', fail(none)), endpoints, ...(isRefused ? [drift] : []));
  }

  // An invalid Service keeps serving as it was, but `assess` has no use for its listeners.
  const [listeners, securityGroups, subnets] = await Promise.all([
    loadBalancer ? (loadBalancer.listeners ?? inventory.listeners(loadBalancer.arn)) : [],
    inventory.securityGroups(),
    inventory.freshSubnets(),
  ]);
  const peers = await readFlowEnds(snapshot, [...observed.targetGroups, ...bound], backends.slices, subnets);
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
