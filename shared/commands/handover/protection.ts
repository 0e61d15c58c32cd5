import { DELETION_PROTECTION } from '../../model/aws.ts';
import { refTo } from '../../model/steps.ts';
import { annotationOf } from '../../annotations/read.ts';
import { annotate, usersAttributes } from './annotations.ts';
import type { LiveHandover } from './handover.ts';
import { readProtection } from './nlb.ts';

export async function setProtection(handover: LiveHandover, on: boolean): Promise<void> {
  const { loadBalancer } = await handover.nlb();
  const change = { from: { [DELETION_PROTECTION]: String(!on) }, to: { [DELETION_PROTECTION]: String(on) } };
  await handover.perform([{ kind: 'set-attributes', on: refTo('load-balancer', loadBalancer), ...change }]);
}

export function isProtected({ inventory, record }: LiveHandover): Promise<boolean> {
  return readProtection(inventory, record.loadBalancerArn);
}

/** Ends the protection that the handover switched on, and no other. */
export async function restoreProtection(handover: LiveHandover): Promise<void> {
  await annotate(handover, usersAttributes(handover));
  const isAsked = annotationOf(handover.service, 'attributes')?.[DELETION_PROTECTION] === 'true';
  if (isAsked || !handover.record.protects) return;
  // For the cloud provider it was switched on for certain, whatever a reading that lags may say.
  if (handover.fromProvider || (await isProtected(handover))) await setProtection(handover, false);
}
