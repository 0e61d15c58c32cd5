import { digest } from '../core/text.ts';
import type { LoadBalancer } from './aws.ts';
import { type Diagnostic, isBlocking } from './diagnostic.ts';
import type { Condition, Service } from './kubernetes.ts';
import { isReady, revision } from './service.ts';

/** Only `Serving` makes `berth/Ready` True. */
type StatusReason = 'Serving' | 'Provisioning' | 'Waiting' | 'Blocked' | 'Invalid';

/** What berth's two conditions say: `berth/Ready` tells people, and `berth/Diagnostics` lists ids for code. */
export interface ServiceStatus {
  reason: StatusReason;
  message: string;
  diagnostics: Diagnostic[];
}

const MAX_MESSAGE_LENGTH = 4000;
const MAX_IDS = 100;

/** A message as a condition or an Event holds it. */
export function shortened(message: string): string {
  return message.length > MAX_MESSAGE_LENGTH ? `${message.slice(0, MAX_MESSAGE_LENGTH)}…` : message;
}

export function statusOf(reason: StatusReason, cause: Diagnostic, message = cause.message): ServiceStatus {
  return { reason, message: shortened(message), diagnostics: [cause] };
}

/** Whether a reason says that berth has given up until somebody acts. */
export function isRefusal(reason: string | undefined): boolean {
  return reason === 'Blocked' || reason === 'Invalid';
}

export function refusedStatus(error: Diagnostic): ServiceStatus {
  return statusOf(isBlocking(error) ? 'Blocked' : 'Invalid', error);
}

/** Events expire, so the condition carries the warnings too. */
export function servingStatus({ scheme, name }: LoadBalancer, warnings: Diagnostic[]): ServiceStatus {
  const parts = [`The ${scheme} NLB ${name} serves this Service.`, ...warnings.map(({ message }) => message)];
  return { reason: 'Serving', message: shortened(parts.join(' Warning: ')), diagnostics: warnings };
}

const idOfText = (message: string): string => digest([shortened(message)], 8);

/** AWS's rejection stands for as long as the Service stays the same, so its id is the Service's revision. */
export function idsOf(service: Service, diagnostics: Diagnostic[]): string[] {
  return diagnostics
    .slice(0, MAX_IDS)
    .map(({ code, message }) => (code === 'RejectedByAws' ? revision(service) : idOfText(message)));
}

export function isReported(service: Service, ...diagnostics: Diagnostic[]): boolean {
  const { diagnosticIds: ids } = service;
  return ids.length === MAX_IDS || idsOf(service, diagnostics).every((id) => ids.includes(id));
}

export function hasStatus(service: Service, { reason, message, diagnostics }: ServiceStatus): boolean {
  const sameWords = service.ready?.reason === reason && service.ready.message === message;
  return sameWords && isReady(service) === (reason === 'Serving') && isReported(service, ...diagnostics);
}

/** Format 1 had no `berth/Diagnostics`. This recovers its ids from the words that it wrote in `berth/Ready`. */
export function idsInFormat1({ reason, message = '' }: Condition): string[] {
  if (reason === 'Serving') return message.split(' Warning: ').slice(1).map(idOfText);
  const rejectedRevision = /\(revision (\w+)\)$/.exec(message)?.[1];
  return [rejectedRevision ?? idOfText(message.replace(/^For over ten minutes: /, ''))];
}
