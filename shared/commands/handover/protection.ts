import { DELETION_PROTECTION } from '../../model/aws.ts';
import { refTo } from '../../model/steps.ts';
import { annotationOf } from '../../annotations/read.ts';
import { annotate, usersAttributes } from './annotations.ts';
import type { LiveHandover } from './handover.ts';
import { readProtection } from './nlb.ts';
import type { Peer } from './peer.ts';

export async function setProtection(handover: LiveHandover, on: boolean): Promise<void> {
  const { loadBalancer } = await handover.nlb();
  const change = { from: { [DELETION_PROTECTION]: String(!on) }, to: { [DELETION_PROTECTION]: String(on) } };
  await handover.perform([{ kind: 'set-attributes', on: refTo('load-balancer', loadBalancer), ...change }]);
}

export function isProtected({ inventory, record }: LiveHandover): Promise<boolean> {
  return readProtection(inventory, record.loadBalancerArn);
}

/** Switches deletion protection off only if the handover switched it on. */
export async function restoreProtection(handover: LiveHandover, peer: Peer): Promise<void> {
  await annotate(handover, usersAttributes(handover));
  const isAsked = annotationOf(handover.service, 'attributes')?.[DELETION_PROTECTION] === 'true';
  if (isAsked || !handover.record.protects) return;
  // If the command itself switched protection on, do not trust a reading, which may lag.
  if (peer.protectsInAws || (await isProtected(handover))) await setProtection(handover, false);
}
