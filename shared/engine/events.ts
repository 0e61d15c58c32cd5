// The Kubernetes Events that a reconcile records.
import { ANNOTATIONS } from '../annotations/annotations.ts';
import type { Applied } from '../aws/apply.ts';
import { messageOf } from '../core/failure.ts';
import { createEvent, type OwnerEvent } from '../kube/events.ts';
import { describeStep } from '../model/describe.ts';
import type { Diagnostic } from '../model/diagnostic.ts';
import type { Intent } from '../model/intent.ts';
import { shortened } from '../model/status.ts';
import { isOwnRecord, syncsTargets } from '../model/steps.ts';
import type { Reach } from '../targets/reach.ts';
import type { LiveContext } from './context.ts';

type Announcing = Pick<LiveContext, 'snapshot' | 'log'>;

/** Best effort, because a namespace that is being deleted takes no Events. Resolves to whether the Event is new. */
export async function announce(
  { snapshot, log }: Announcing,
  owner: Intent['owner'],
  event: OwnerEvent,
): Promise<boolean> {
  try {
    return await createEvent(snapshot.cluster.kube, owner, { ...event, message: shortened(event.message) });
  } catch (error) {
    log.debug('Could not record an Event', { error: messageOf(error) });
    return false;
  }
}

export async function warn(
  context: Announcing,
  owner: Intent['owner'],
  reason: string,
  message: string,
): Promise<void> {
  if (await announce(context, owner, { type: 'Warning', reason, message })) context.log.warn(message);
}

export async function announceSteps(
  context: Announcing,
  { owner, facts, loadBalancer: spec }: Intent,
  { done, loadBalancer }: Applied,
): Promise<void> {
  const say = (reason: string, message: string, occasion: string): Promise<boolean> =>
    announce(context, owner, { type: 'Normal', reason, message, occasion });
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
      owner,
      'Rebuilt',
      `The NLB at ${facts.ownHostname} was gone. Its successor has a new DNS name: ${dnsName}.`,
    );
  }
}

/** Each Event's reason is the diagnostic's code. A move that is going well is no cause for a Warning. */
export async function warnOfTargets(
  context: Announcing,
  { owner }: Intent,
  warnings: Diagnostic[],
): Promise<void> {
  for (const { code, message } of warnings) {
    if (code !== 'Moving') await warn(context, owner, code, message);
  }
}

export async function warnOfReach(
  context: Announcing,
  intent: Intent,
  { faults, warnings }: Reach,
): Promise<void> {
  await warnOfTargets(context, intent, warnings);
  // With the Local policy, a node fails its check until a little after its first pod is ready.
  if (intent.workload.isLocal && intent.facts.reported?.cause?.code !== 'NoHealthyTarget') return;
  for (const { code, message } of faults) {
    if (code === 'NoHealthyTarget') await warn(context, intent.owner, 'Advice', message);
  }
}
