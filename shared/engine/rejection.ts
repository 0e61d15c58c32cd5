import { MINUTE } from '../core/clock.ts';
import type { Settings } from '../core/settings.ts';
import { digest } from '../core/text.ts';
import { version } from '../core/version.ts';
import { type Diagnostic, type RejectionCode, REJECTIONS } from '../model/diagnostic.ts';
import type { Service } from '../model/kubernetes.ts';
import { revision } from '../model/service.ts';
import { isReported } from '../model/status.ts';

/** What AWS has rejected is not sent again at every sweep. The condition remembers it. */

const RETRY_AFTER_MS = 60 * MINUTE;

/** Its id changes with whatever may have mended it. Trying a subnet again cuts a zone, so that takes an edit. */
export function rejection(
  code: RejectionCode,
  message: string,
  service: Service,
  settings: Settings,
): Diagnostic {
  const { defaultTags, nodeHealthCheck, nodePortRange, nodeSecurityGroupId } = settings;
  const circumstances = [version(), defaultTags, nodeHealthCheck, nodePortRange, nodeSecurityGroupId];
  return { code, message, id: digest([revision(service), code !== 'SubnetRejected' && circumstances], 10) };
}

export function standingRejection(service: Service, settings: Settings, now: number): Diagnostic | undefined {
  const { ready, diagnosed } = service;
  const code = REJECTIONS.find((each) => each === diagnosed?.code);
  if (!code || !diagnosed || ready?.reason !== 'Invalid') return undefined;
  const standing = rejection(code, ready.message ?? '', service, settings);
  const isDue = code !== 'SubnetRejected' && now - diagnosed.at >= RETRY_AFTER_MS;
  return isReported(service, standing) && !isDue ? standing : undefined;
}
