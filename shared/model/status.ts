import { digest, listSome } from '../core/text.ts';
import type { LoadBalancer } from './aws.ts';
import { type BoundGroup, isFilled } from './binding.ts';
import { type Diagnostic, isAboutTargets, isBlocking } from './diagnostic.ts';
import type { Condition, Service } from './kubernetes.ts';
import { isReady } from './service.ts';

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

function whoServes(own: LoadBalancer | undefined, bound: BoundGroup[]): string {
  const kindOf = ({ type }: LoadBalancer): string => (type === 'application' ? 'ALB' : 'NLB');
  const groups = bound
    .filter(isFilled)
    .map(({ name, binding: { loadBalancer: front } }) =>
      front ? `${name} (${kindOf(front)} ${front.name})` : name,
    );
  const fills = `It fills the target ${groups.length > 1 ? 'groups' : 'group'} ${listSome(groups)}.`;
  if (!own) return fills;
  return `The ${own.scheme} NLB ${own.name} serves this Service.${groups.length > 0 ? ` ${fills}` : ''}`;
}

/** Events expire, so the condition carries the warnings too. */
export function servingStatus(
  own: LoadBalancer | undefined,
  warnings: Diagnostic[],
  bound: BoundGroup[] = [],
): ServiceStatus {
  const notes = warnings.map(({ code, message }) => (code === 'Moving' ? message : `Warning: ${message}`));
  const message = [whoServes(own, bound), ...notes].join(' ');
  return { reason: 'Serving', message: shortened(message), diagnostics: warnings };
}

const idOfText = (message: string): string => digest([shortened(message)], 8);

export function idsOf(diagnostics: Diagnostic[]): string[] {
  return diagnostics.slice(0, MAX_IDS).map(({ id, message }) => id ?? idOfText(message));
}

export function isReported({ diagnosticIds: ids }: Service, ...diagnostics: Diagnostic[]): boolean {
  return ids.length === MAX_IDS || idsOf(diagnostics).every((id) => ids.includes(id));
}

/** Whether the condition tells of something that a change of nodes, pods or health may end. */
export function hasTargetNews({ diagnosed }: Service): boolean {
  return isAboutTargets(diagnosed?.code);
}

export function hasStatus(service: Service, { reason, message, diagnostics }: ServiceStatus): boolean {
  const sameWords = service.ready?.reason === reason && service.ready.message === message;
  return sameWords && isReady(service) === (reason === 'Serving') && isReported(service, ...diagnostics);
}

/** Format 1 had no `berth/Diagnostics`. This recovers its ids from the words that it wrote in `berth/Ready`. */
export function idsInFormat1({ reason, message = '' }: Condition): string[] {
  if (reason === 'Serving') return message.split(' Warning: ').slice(1).map(idOfText);
  return [idOfText(message.replace(/^For over ten minutes: /, ''))];
}
