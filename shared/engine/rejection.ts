import { MINUTE } from '../core/clock.ts';
import type { Settings } from '../core/settings.ts';
import { digest } from '../core/text.ts';
import { version } from '../core/version.ts';
import { type Diagnostic, type RejectionCode, REJECTIONS } from '../model/diagnostic.ts';
import type { Intent } from '../model/intent.ts';
import { isReported } from '../model/status.ts';

/** The owner's conditions remember what AWS has rejected, so that berth does not send it again at every sweep. */

const RETRY_AFTER_MS = 60 * MINUTE;

/** The id changes with anything that may mend the request. Trying a subnet again cuts a zone, so only an edit counts. */
export function rejection(
  code: RejectionCode,
  message: string,
  { facts }: Intent,
  settings: Settings,
): Diagnostic {
  const { defaultTags, nodeHealthCheck, nodePortRange, nodeSecurityGroupId } = settings;
  const circumstances = [version(), defaultTags, nodeHealthCheck, nodePortRange, nodeSecurityGroupId];
  return { code, message, id: digest([facts.revision, code !== 'SubnetRejected' && circumstances], 10) };
}

export function standingRejection(intent: Intent, settings: Settings, now: number): Diagnostic | undefined {
  const { reported } = intent.facts;
  const code = REJECTIONS.find((each) => each === reported?.cause?.code);
  if (!code || !reported?.cause || reported.state !== 'Invalid') return undefined;
  const standing = rejection(code, reported.message, intent, settings);
  const isDue = code !== 'SubnetRejected' && now - reported.cause.at >= RETRY_AFTER_MS;
  return isReported(reported, standing) && !isDue ? standing : undefined;
}
