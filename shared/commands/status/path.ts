import { compact } from 'es-toolkit';
import pMap from 'p-map';
import type { ClusterSnapshot } from '../../cluster/snapshot.ts';
import { listSome } from '../../core/text.ts';
import { type Assessment, frontOf } from '../../engine/assess.ts';
import { CONDITION } from '../../kube/conditions.ts';
import type { LoadBalancer } from '../../model/aws.ts';
import { describeStep } from '../../model/describe.ts';
import { isBound } from '../../model/group.ts';
import { type EndpointSlice, endpointsOf, fullName } from '../../model/kubernetes.ts';
import { describeWaits, driftOf } from '../../model/plan.ts';
import type { Service } from '../../model/service.ts';
import { isReported } from '../../model/status.ts';
import { stateOf } from '../../targets/backends.ts';
import { type CheckResult, fail, pass, type PathNode, pathNode, skip, warning } from '../checks.ts';
import { readFlowEnds } from './flow-ends.ts';
import { boundNode, ownNode } from './path-front.ts';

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

/** kube-proxy passes its health check with no pod behind it, so healthy nodes do not prove that a pod is ready. */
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

export async function tracePath(
  snapshot: ClusterSnapshot,
  service: Service,
  assessment: Assessment,
): Promise<PathNode> {
  const { inventory } = snapshot;
  const { intent, observed, backends } = assessment;
  const { slices } = stateOf(backends, service);
  const { loadBalancer } = observed;
  const status = checkStatus(service, frontOf(assessment));
  const path = (...next: PathNode[]): PathNode => pathNode('status', fullName(service), status, next);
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

  const subnets = await inventory.freshSubnets();
  const peers = await readFlowEnds(snapshot, observed.targetGroups, slices, subnets);
  const shared = { ...assessment, service, subnets, peers };
  const own = loadBalancer ? [await ownNode(inventory, { ...shared, loadBalancer })] : [];
  const others = await pMap(
    bound,
    async (group) => {
      const [subnetsThere, groupsThere] = group.backend.link
        ? await Promise.all([inventory.subnetsOf(group.vpcId), inventory.securityGroupsOf(group.vpcId)])
        : [[], []];
      const securityGroups = [...shared.securityGroups, ...groupsThere];
      return boundNode(
        inventory,
        { ...shared, subnets: [...subnets, ...subnetsThere], securityGroups },
        group,
      );
    },
    { concurrency: 4 },
  );
  return path(...own, ...others, endpoints, drift);
}
