// The Kubernetes Events that a reconcile records.
import { ANNOTATIONS } from '../annotations/annotations.ts';
import type { Applied } from '../aws/apply.ts';
import { messageOf } from '../core/failure.ts';
import { createEvent, type OwnerEvent } from '../kube/events.ts';
import { describeStep } from '../model/describe.ts';
import type { Diagnostic } from '../model/diagnostic.ts';
import { isReported, shortened } from '../model/status.ts';
import { isOwnRecord, syncsTargets } from '../model/steps.ts';
import type { Reach } from '../targets/reach.ts';
import type { OwnerContext } from './context.ts';

/** Best effort, because a namespace that is being deleted takes no Events. Resolves to whether the Event is new. */
export async function announce({ snapshot, intent, log }: OwnerContext, event: OwnerEvent): Promise<boolean> {
  const message = shortened(event.message);
  try {
    return await createEvent(snapshot.cluster.kube, intent.owner, { ...event, message });
  } catch (error) {
    log.debug('Could not record an Event', { error: messageOf(error) });
    return false;
  }
}

export async function warn(context: OwnerContext, reason: string, message: string): Promise<void> {
  if (await announce(context, { type: 'Warning', reason, message })) context.log.warn(message);
}

export async function announceSteps(context: OwnerContext, { done, loadBalancer }: Applied): Promise<void> {
  const { facts, loadBalancer: spec } = context.intent;
  const say = (reason: string, message: string, occasion: string): Promise<boolean> =>
    announce(context, { type: 'Normal', reason, message, occasion });
  if (!loadBalancer) {
    const changes = done.filter((step) => !syncsTargets(step) && !isOwnRecord(step)).map(describeStep);
    if (changes.length > 0) await say('Updated', `Done: ${changes.join('; ')}.`, facts.resourceVersion);
    return;
  }
  const { scheme, name, arn, dnsName } = loadBalancer;
  const byDefault = ` It is internal by default; a public one needs ${ANNOTATIONS.scheme.name}: internet-facing.`;
  await say('Created', `Created the ${scheme} NLB ${name}.${spec?.scheme ? '' : byDefault}`, arn);
  if (facts.ownHostname && facts.ownHostname !== dnsName) {
    await warn(
      context,
      'Rebuilt',
      `The NLB at ${facts.ownHostname} was gone. Its successor has a new DNS name: ${dnsName}.`,
    );
  }
}

/** Each Event's reason is the diagnostic's code. A move that is going well is routine, and so is a target that fails. */
export async function warnOfTargets(context: OwnerContext, warnings: Diagnostic[]): Promise<void> {
  for (const { code, message } of warnings) {
    if (code !== 'Moving' && code !== 'SomeUnhealthy') await warn(context, code, message);
  }
}

export async function warnOfReach(context: OwnerContext, { faults, warnings }: Reach): Promise<void> {
  const { intent } = context;
  await warnOfTargets(context, warnings);
  const unready = faults.find(({ code }) => code === 'NoReadyPod');
  if (unready && !isReported(intent.facts.reported, unready)) {
    await announce(context, {
      type: 'Warning',
      reason: unready.code,
      message: unready.message,
      occasion: intent.facts.resourceVersion,
    });
  }
  // With the Local policy, a node fails its health check until shortly after its first pod is ready.
  if (intent.workload.isLocal && intent.facts.reported?.cause?.code !== 'NoHealthyTarget') return;
  for (const { code, message } of faults) {
    if (code === 'NoHealthyTarget') await warn(context, 'Advice', message);
  }
}
