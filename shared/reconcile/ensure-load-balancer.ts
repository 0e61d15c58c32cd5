import { type Applied, apply } from '../aws/apply.ts';
import { addFinalizer } from '../kube/writes.ts';
import type { LoadBalancer } from '../model/aws.ts';
import { describeStep } from '../model/describe.ts';
import { diagnostic, type Diagnostic } from '../model/diagnostic.ts';
import type { Service } from '../model/kubernetes.ts';
import { findBackendGroup } from '../model/owner-tags.ts';
import { revision } from '../model/service.ts';
import { syncsTargets } from '../model/steps.ts';
import { assess, type Assessment } from '../observe/assess.ts';
import { BACKEND_GROUP_PENDING } from '../plan/plan.ts';
import { ANNOTATIONS } from '../service/annotations.ts';
import type { ParsedService } from '../service/parse.ts';
import { attemptOf, type LiveContext, requestClusterReconcile } from './context.ts';
import { failed, type Outcome } from './outcome.ts';
import { syncReadinessGates } from './readiness-gates.ts';
import { announce, warn } from './report.ts';
import { followUpOnTargets } from './sync-targets.ts';

/** Reconciles to wait, 14 s in all, before believing that an NLB which was there is gone. */
const ATTEMPTS_BEFORE_REBUILD = 3;
const NOT_LISTED: Outcome = {
  kind: 'waiting',
  cause: diagnostic('NotListed', "The Service's NLB is not listed"),
};

/** A cluster's first Services can have nothing until the backend group is there, which one listing tells. */
async function isTooEarly({ snapshot, inventory }: LiveContext, service: ParsedService): Promise<boolean> {
  if (service.ready || !service.config?.usesBackendGroup) return false;
  return !findBackendGroup(await inventory.securityGroups(), snapshot.cluster);
}

/** A listing that lags must not lead to a second NLB. */
function mayBeLagging(context: LiveContext, service: Service, { desired, observed }: Assessment): boolean {
  const hadOne = service.hostname !== undefined || service.ready?.reason === 'Provisioning';
  return hadOne && !!desired && !observed.loadBalancer && attemptOf(context) < ATTEMPTS_BEFORE_REBUILD;
}

async function announceSteps(context: LiveContext, service: ParsedService, applied: Applied): Promise<void> {
  const { done, loadBalancer } = applied;
  const say = (reason: string, message: string, occasion: string): Promise<boolean> =>
    announce(context, service, { type: 'Normal', reason, message, occasion });
  if (!loadBalancer) {
    const changes = done.filter((step) => !syncsTargets(step)).map(describeStep);
    if (changes.length > 0) await say('Updated', `Done: ${changes.join('; ')}.`, service.resourceVersion);
    return;
  }
  const { scheme, name, arn, dnsName } = loadBalancer;
  const byDefault = ` It is internal by default; a public one needs ${ANNOTATIONS.scheme.name}: internet-facing.`;
  await say('Created', `Created the ${scheme} NLB ${name}.${service.config?.scheme ? '' : byDefault}`, arn);
  if (service.hostname && service.hostname !== dnsName) {
    const message = `The NLB at ${service.hostname} was gone. Its successor has a new DNS name: ${dnsName}.`;
    await warn(context, service, 'Rebuilt', message);
  }
}

/** The name is published only once it resolves: resolvers remember that a name did not. */
export function outcomeOfState(loadBalancer: LoadBalancer, warnings: Diagnostic[]): Outcome {
  const { name, state, stateReason = 'it gives no reason' } = loadBalancer;
  if (state === 'provisioning') {
    return { kind: 'waiting', cause: diagnostic('Provisioning', `NLB ${name} is provisioning.`) };
  }
  if (state !== 'failed') return { kind: 'serving', loadBalancer, warnings };
  const message = `AWS could not set up NLB ${name}: ${stateReason}. Delete it, and berth makes another.`;
  return { kind: 'refused', cause: diagnostic('LoadBalancerFailed', message) };
}

function outcomeOf(service: Service, assessment: Assessment, applied: Applied): Outcome {
  const { refusal, plan, observed, warnings } = assessment;
  const { failure, loadBalancer = observed.loadBalancer } = applied;
  if (failure?.kind === 'invalid' && !refusal) {
    // After a rollback, format 1 knows a rejection by this ending.
    const message = `${failure.message} (revision ${revision(service)})`;
    return { kind: 'refused', cause: diagnostic('RejectedByAws', message), failure };
  }
  if (failure) return failed(failure);
  if (refusal) return { kind: 'refused', cause: refusal };
  if (plan.waitingFor) return { kind: 'waiting', cause: plan.waitingFor };
  return loadBalancer ? outcomeOfState(loadBalancer, warnings) : NOT_LISTED;
}

/** Makes AWS match a wanted Service: observe and plan, apply, and say what happened. */
export async function ensureLoadBalancer(context: LiveContext, service: ParsedService): Promise<Outcome> {
  const { snapshot, inventory, log } = context;
  if (await isTooEarly(context, service)) {
    await addFinalizer(snapshot.cluster.kube, service);
    requestClusterReconcile(context);
    return { kind: 'waiting', cause: BACKEND_GROUP_PENDING };
  }

  const assessment = await assess(snapshot, service);
  const { plan, refusal, desired, backends, warnings } = assessment;
  if (mayBeLagging(context, service, assessment)) return NOT_LISTED;
  if (plan.waitingFor) requestClusterReconcile(context);

  if (!refusal || plan.steps.length > 0) await addFinalizer(snapshot.cluster.kube, service);
  const applied = await apply(inventory.aws, plan.steps, log);

  await announceSteps(context, service, applied);
  for (const { message } of warnings) await warn(context, service, 'Advice', message);
  await followUpOnTargets(context, service, applied, desired?.targetGroups.map(({ wanted }) => wanted) ?? []);
  await syncReadinessGates(context, service, backends.pods);
  return outcomeOf(service, assessment, applied);
}
