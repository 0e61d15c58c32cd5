import { apply, followsTargets, type Applied } from '../aws/apply.ts';
import { assess, revisionNote, type Assessment } from '../inspect/assess.ts';
import { addFinalizer } from '../kube/writes.ts';
import { ANNOTATIONS } from '../model/annotations.ts';
import type { LoadBalancer } from '../model/cloud.ts';
import { Failure } from '../model/failure.ts';
import { findBackendGroup } from '../model/node-rules.ts';
import type { Service } from '../model/objects.ts';
import { holdsFinalizer, servingMessage } from '../model/service.ts';
import { readSpec } from '../model/spec.ts';
import { describeStep, some, type Step } from '../model/steps.ts';
import { PROVISIONING } from './failures.ts';
import { followUpOnTargets } from './follow.ts';
import { tendGates } from './gates.ts';
import { attemptOf, hintCluster, type LivePass } from './pass.ts';
import { announce, report, warn } from './report.ts';

/** Passes to wait, 14 s in all, before believing that an NLB which was there is gone. */
const PASSES_BEFORE_REBUILD = 3;

const BACKEND_GROUP = "the cluster's backend security group";
const NOT_LISTED = "The Service's NLB is not listed";

const REPOINTING: Step['kind'][] = ['modify-listener', 'set-health-check', 'set-security-groups', 'delete'];

/** Grant before use: a listener or a check is not pointed at ports that the nodes do not admit yet. */
function withheld({ steps, lacks }: Assessment): { allowed: Step[]; awaited?: Failure } {
  if (!lacks.backendGroup && lacks.rulesIn.length === 0) return { allowed: steps };
  const first = lacks.backendGroup ? 0 : steps.findIndex(({ kind }) => REPOINTING.includes(kind));
  const what = lacks.backendGroup
    ? BACKEND_GROUP
    : `rules that admit the NLB in ${some(lacks.rulesIn.sort())}`;
  return {
    allowed: steps.filter((step, index) => first < 0 || index < first || followsTargets(step)),
    awaited: new Failure('waiting', `Waiting for ${what}.`),
  };
}

/** A cluster's first Services can have nothing until the backend group is there, which one listing tells. */
async function assertCanBegin(pass: LivePass, service: Service): Promise<void> {
  const { view, inventory, settings } = pass;
  if (service.ready || !readSpec(service, settings).spec?.usesBackendGroup) return;
  if (findBackendGroup(await inventory.securityGroups(), view.cluster)) return;
  if (!holdsFinalizer(service)) await addFinalizer(view.cluster.kube, service);
  hintCluster(pass);
  throw new Failure('waiting', `Waiting for ${BACKEND_GROUP}.`);
}

/** A listing that lags must not lead to a second NLB. */
function assertNotLagging(pass: LivePass, service: Service, { steps }: Assessment): void {
  const hadOne = service.hostname !== undefined || service.ready?.reason === 'Provisioning';
  const rebuilds = hadOne && steps.some(({ kind }) => kind === 'create-load-balancer');
  if (rebuilds && attemptOf(pass) < PASSES_BEFORE_REBUILD) throw new Failure('not-visible', NOT_LISTED);
}

async function announceChanges(
  pass: LivePass,
  service: Service,
  { done, loadBalancer }: Applied,
): Promise<void> {
  if (loadBalancer) {
    const said = readSpec(service, pass.settings).spec?.scheme;
    const advice = said
      ? ''
      : ` It is internal by default; a public one needs ${ANNOTATIONS.scheme.name}: internet-facing.`;
    const message = `Created the ${loadBalancer.scheme} NLB ${loadBalancer.name}.${advice}`;
    await announce(pass, service, { type: 'Normal', reason: 'Created', message, occasion: loadBalancer.arn });
    if (service.hostname && service.hostname !== loadBalancer.dnsName) {
      await warn(
        pass,
        service,
        'Rebuilt',
        `The NLB at ${service.hostname} was gone. Its successor has a new DNS name: ${loadBalancer.dnsName}.`,
      );
    }
    return;
  }
  const changes = done.filter((step) => !followsTargets(step)).map(describeStep);
  if (changes.length > 0) {
    await announce(pass, service, {
      type: 'Normal',
      reason: 'Updated',
      message: `Done: ${changes.join('; ')}.`,
      occasion: service.resourceVersion,
    });
  }
}

export function assertActive({ name, state, stateReason }: LoadBalancer): void {
  if (state === 'provisioning') throw new Failure('waiting', `NLB ${name} is provisioning.`, PROVISIONING);
  if (state === 'failed') {
    throw new Failure(
      'blocked',
      `AWS could not set up NLB ${name}: ${stateReason ?? 'it gives no reason'}. Delete it, and berth makes another.`,
    );
  }
}

/** Makes AWS match a wanted Service: observe, plan, apply, report. Throws whatever keeps it from serving. */
export async function converge(pass: LivePass, service: Service): Promise<void> {
  const { view, log } = pass;
  await assertCanBegin(pass, service);
  const assessment = await assess(view, service);
  const { refusal, lacks, observed, backends, desired, warnings } = assessment;
  assertNotLagging(pass, service, assessment);
  if (lacks.backendGroup || lacks.rulesIn.length > 0) hintCluster(pass);

  const { allowed, awaited } = withheld(assessment);
  if (!holdsFinalizer(service) && (!refusal || allowed.length > 0)) {
    await addFinalizer(view.cluster.kube, service);
  }
  const applied = await apply(pass.inventory.aws, allowed, log);

  await announceChanges(pass, service, applied);
  for (const warning of warnings) await warn(pass, service, 'Advice', warning);
  const undecided = desired?.listeners.flatMap(({ group }) => group.wanted.undecided) ?? [];
  await followUpOnTargets(pass, service, applied, undecided);
  await tendGates(pass, service, backends.pods);

  const { failure } = applied;
  if (failure?.kind === 'invalid' && !refusal) {
    throw new Failure('invalid', `${failure.message} ${revisionNote(service)}`);
  }
  const trouble = failure ?? refusal ?? awaited;
  if (trouble) throw trouble;

  const loadBalancer = applied.loadBalancer ?? observed.loadBalancer;
  if (!loadBalancer) throw new Failure('not-visible', NOT_LISTED);
  // The name is published only once it resolves: resolvers remember that a name did not.
  assertActive(loadBalancer);
  await report(pass, service, 'Serving', servingMessage(loadBalancer, warnings), loadBalancer.dnsName);
}
