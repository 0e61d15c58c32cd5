import { type Applied, apply } from '../aws/apply.ts';
import { addFinalizer } from '../kube/writes.ts';
import { describeStep } from '../model/describe.ts';
import type { Service } from '../model/kubernetes.ts';
import { clusterWaitOf, type Plan } from '../model/plan.ts';
import { isOwnRecord, syncsTargets } from '../model/steps.ts';
import { TAG } from '../model/tags.ts';
import { assess, type Assessment, frontOf, reachOf } from './assess.ts';
import { BACKEND_GROUP_PENDING } from '../load-balancer/plan/plan.ts';
import { requestAt } from '../queue/messages.ts';
import { ANNOTATIONS } from '../annotations/annotations.ts';
import type { ParsedService } from '../sources/service/parse.ts';
import type { Reach } from '../targets/reach.ts';
import { isLocal } from '../targets/wanted.ts';
import { recheckRecord, recordBindings } from '../sources/service/bindings.ts';
import { type LiveContext, mayStillLag, now, requestClusterReconcile } from './context.ts';
import { awaitedAfter, recheckTargets, warnOfTargets } from './follow-up.ts';
import { isPartlySeen } from '../sources/service/handover.ts';
import type { Outcome } from './outcome.ts';
import { syncReadinessGates } from './readiness-gates.ts';
import { announce, warn } from '../sources/service/report.ts';
import { NOT_LISTED, outcomeOf, waitForCluster } from './verdict.ts';

/** A cluster's first Services can have nothing until the backend group is there, which one listing tells. */
async function isTooEarly({ snapshot, inventory }: LiveContext, service: ParsedService): Promise<boolean> {
  if (service.ready || !service.config?.usesBackendGroup) return false;
  return inventory.lacksBackendGroup(snapshot.cluster);
}

/** A Service that had only bound target groups has published their load balancer's name. */
const ownHostname = ({ bound, hostname }: Service): string | undefined =>
  bound?.alone ? undefined : hostname;

/** A listing that lags must not lead to a second NLB. */
function mayBeLagging(context: LiveContext, service: Service, { desired, observed }: Assessment): boolean {
  const hadOne = ownHostname(service) !== undefined || service.ready?.reason === 'Provisioning';
  return hadOne && !!desired && !observed.loadBalancer && mayStillLag(context);
}

async function announceSteps(context: LiveContext, service: ParsedService, applied: Applied): Promise<void> {
  const { done, loadBalancer } = applied;
  const say = (reason: string, message: string, occasion: string): Promise<boolean> =>
    announce(context, service, { type: 'Normal', reason, message, occasion });
  if (!loadBalancer) {
    const changes = done.filter((step) => !syncsTargets(step) && !isOwnRecord(step)).map(describeStep);
    if (changes.length > 0) await say('Updated', `Done: ${changes.join('; ')}.`, service.resourceVersion);
    return;
  }
  const { scheme, name, arn, dnsName } = loadBalancer;
  const byDefault = ` It is internal by default; a public one needs ${ANNOTATIONS.scheme.name}: internet-facing.`;
  await say('Created', `Created the ${scheme} NLB ${name}.${service.config?.scheme ? '' : byDefault}`, arn);
  if (ownHostname(service) && service.hostname !== dnsName) {
    const message = `The NLB at ${service.hostname} was gone. Its successor has a new DNS name: ${dnsName}.`;
    await warn(context, service, 'Rebuilt', message);
  }
}

async function warnOfReach(
  context: LiveContext,
  service: Service,
  { faults, warnings }: Reach,
): Promise<void> {
  await warnOfTargets(context, service, warnings);
  // With the Local policy, a node fails its check until a little after its first pod is ready.
  if (isLocal(service) && service.diagnosed?.code !== 'NoHealthyTarget') return;
  for (const { code, message } of faults) {
    if (code === 'NoHealthyTarget') await warn(context, service, 'Advice', message);
  }
}

/** Comes back when a replaced target group has drained. */
function returnWhenDrained(context: LiveContext, { waitingFor }: Plan): void {
  const { service, correlationId } = context.request;
  const due = Math.min(...waitingFor.flatMap(({ until }) => until ?? []));
  if (due < Infinity) {
    context.followUps.push(requestAt({ v: 1, service, scope: 'full', correlationId }, due, now(context)));
  }
}

/** A Service that was built, and only awaited its first health checks, needs no second reading of its listeners. */
async function assessAgain(
  { snapshot }: LiveContext,
  service: ParsedService,
  isBuilt: boolean,
): Promise<Assessment> {
  const quick = isBuilt && (await assess(snapshot, service, 'targets'));
  if (!quick || quick.refusal) return assess(snapshot, service);
  const { plan, observed } = quick;
  // Some warnings depend on the NLB's attributes.
  const hasAttributes = observed.loadBalancer?.tags[TAG.attributes] !== undefined;
  return plan.steps.length + plan.waitingFor.length === 0 && !hasAttributes
    ? quick
    : assess(snapshot, service);
}

/** Makes AWS match a wanted Service: observe and plan, apply, and say what happened. */
export async function ensureLoadBalancer(
  context: LiveContext,
  service: ParsedService,
  isBuilt: boolean,
): Promise<Outcome> {
  const { snapshot, inventory, log } = context;
  if (await isTooEarly(context, service)) {
    await addFinalizer(snapshot.cluster.kube, service);
    return waitForCluster(context, service, BACKEND_GROUP_PENDING);
  }

  const assessment = await assessAgain(context, service, isBuilt);
  const { plan, refusal, desired, backends, warnings } = assessment;
  if (mayBeLagging(context, service, assessment) || isPartlySeen(service, assessment)) return NOT_LISTED;
  const clusterWait = clusterWaitOf(plan);
  const waiting = clusterWait && waitForCluster(context, service, clusterWait);

  await recordBindings(context, service, assessment.record);
  if (desired || plan.steps.length > 0 || assessment.record) {
    await addFinalizer(snapshot.cluster.kube, service);
  }
  const applied = await apply(inventory.aws, plan.steps, log);

  // A plan that takes several invocations is not in trouble, so its retries start afresh.
  if (applied.done.length > 0 && now(context) >= inventory.aws.deadline) {
    context.request = { ...context.request, retry: undefined };
  }

  if (assessment.mayHaveSpareRules && !context.request.obstacle) requestClusterReconcile(context);
  await announceSteps(context, service, applied);
  for (const { message } of warnings) await warn(context, service, 'Advice', message);
  const reach = reachOf(service, assessment, applied);
  // Until the NLB is active and the nodes admit it, the targets' health says nothing.
  const isChecked =
    (!waiting || refusal) && (applied.loadBalancer ?? frontOf(assessment))?.state.startsWith('active');
  if (isChecked) await warnOfReach(context, service, reach);
  recheckTargets(context, service, applied, reach.states);
  recheckRecord(context, assessment, applied);
  // Until the listener has left it, the time is not fixed.
  if (!applied.failure && !waiting) returnWhenDrained(context, plan);
  const forGates = await syncReadinessGates(context, service, backends.pods, reach.states);
  const awaited = isChecked ? awaitedAfter(applied, reach.awaited, forGates) : undefined;
  return { ...outcomeOf(context, service, { assessment, applied, reach, waiting }), awaited };
}
