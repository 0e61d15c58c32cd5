import { annotationOf } from '../../annotations/read.ts';
import { DELETION_PROTECTION } from '../../model/aws.ts';
import { PROTECTED_TAG } from '../../model/handover.ts';
import { refTo } from '../../model/steps.ts';
import { planTag, protectionStep } from '../../model/tag-steps.ts';
import { hasProtection } from '../../orphans/read-evidence.ts';
import { annotate, usersAttributes } from './annotations.ts';
import type { LiveHandover } from './handover.ts';
import type { Peer } from './peer.ts';

export async function protect(handover: LiveHandover): Promise<void> {
  if (!handover.record.protects) return;
  const on = refTo('load-balancer', (await handover.nlb()).loadBalancer);
  const marking = planTag(on, {}, { [PROTECTED_TAG]: handover.snapshot.cluster.name });
  await handover.perform([...marking, protectionStep(on, true)]);
}

/** Switches deletion protection off only if the handover switched it on. */
export async function restoreProtection(handover: LiveHandover, peer: Peer): Promise<void> {
  if (!handover.isGone) await annotate(handover, usersAttributes(handover));
  if (!handover.record.protects) return;
  const on = refTo('load-balancer', (await handover.nlb()).loadBalancer);
  const isAsked = annotationOf(handover.service, 'attributes')?.[DELETION_PROTECTION] === 'true';
  // If the command itself switched protection on, do not trust a reading, which may lag.
  if (
    !isAsked &&
    (peer.protectsInAws || (await hasProtection(handover.inventory, handover.record.loadBalancerArn)))
  ) {
    await handover.perform([protectionStep(on, false)]);
  }
  if (peer.protectsInAws) await handover.perform([{ kind: 'untag', on, keys: [PROTECTED_TAG] }]);
}
