// A bound target group belongs to somebody else, who lets berth keep its targets in step with a Service.
import { digest } from '../core/text.ts';
import { fullName, parseFullName, type ServiceName } from './kubernetes.ts';
import type { Tags } from './tags.ts';

/** The tag by which a target group's owner consents. berth never writes it. */
export const ACCEPTS_TAG = 'berth/accepts';

export function consentFor(clusterName: string, service: ServiceName): string {
  return `${clusterName}/${fullName(service)}`;
}

/** The Service of this cluster that a target group accepts, if any. */
export function serviceAccepted(tags: Tags, clusterName: string): ServiceName | undefined {
  const [value = '', prefix] = [tags[ACCEPTS_TAG], `${clusterName}/`];
  return value.startsWith(prefix) ? parseFullName(value.slice(prefix.length)) : undefined;
}

/** A bound target group that berth has begun to fill, as the condition `berth/TargetGroups` stores it. */
export interface RecordedGroup {
  arn: string;
  /** The Service port that the group serves. */
  port: number;
  targetType: string;
  nodeLabels?: string;
  /** Whether the group may hold targets that berth did not register. */
  mixed: boolean;
  /** When berth began to empty the group. */
  droppedAt?: number;
}

/** berth may not tag bound target groups, so the Service remembers them. */
export interface BindingRecord {
  /** The Service's class. An installation with another class setting leaves the groups alone. */
  class?: string;
  /** Whether the Service has no NLB of its own beside the groups. */
  alone: boolean;
  groups: RecordedGroup[];
  /** The marks of the targets that berth has registered, joined. Targets themselves carry no sign of that. */
  targets?: string;
}

const MARK_LENGTH = 6;

/** A condition's message holds 32,768 bytes, and the groups need a part of them. */
const MAX_MARKS = 3000;

export const markOf = (targetId: string): string => digest([targetId], MARK_LENGTH);

export function joinMarks(marks: string[]): string {
  return [...new Set(marks)].sort().slice(0, MAX_MARKS).join('');
}

export function splitMarks(joined: string): string[] {
  return joined.match(new RegExp(`.{${MARK_LENGTH}}`, 'g')) ?? [];
}
