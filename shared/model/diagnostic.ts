import { uniq } from 'es-toolkit';

/** Errors that only an edit of the Service can mend. */
type InvalidCode = 'InvalidValue' | 'InvalidCombination' | 'NeedsNewLoadBalancer' | RejectionCode;

/** What AWS has refused: a step that the rest depends on, a setting that nothing depends on, or a new subnet. */
export const REJECTIONS = ['RejectedByAws', 'SettingRejected', 'SubnetRejected'] as const;
export type RejectionCode = (typeof REJECTIONS)[number];

/** Errors that somebody can mend outside the Service. */
const BLOCKED = [
  'NoUsableSubnet',
  'UnknownResource',
  'PodPortsDiffer',
  'NameTaken',
  'MayNotBePublic',
  'RetainedElsewhere',
  'ForeignListener',
  'ForeignSetting',
  'TooManyTargets',
  'LoadBalancerFailed',
  'CallFailed',
  'NodeRulesRefused',
  'NoUsableTarget',
  'NoConsent',
  'UnfitTargetGroup',
  'TargetGroupUnused',
  'ListenerClosed',
  'OutboundClosed',
  'TargetsClosed',
] as const;

/** Waits that end when the health of a target or a pod changes. */
const HEALTH_WAITS = ['TargetsPending', 'NoHealthyTarget', 'NoReadyPod', 'ZoneInUse'] as const;

type WaitCode =
  | 'BackendGroupPending'
  | 'NodeRulesPending'
  | 'CreationThrottled'
  | 'Provisioning'
  | 'NotListed'
  | 'NoListener'
  | 'NoClientRule'
  | 'DeletionPending'
  | 'Moving'
  | 'Draining'
  | 'Sharing'
  | 'CheckFailing'
  | (typeof HEALTH_WAITS)[number];

/** Warnings that a change of nodes, pods or health may end. */
const TARGET_WARNINGS = [
  'MoveStalled',
  'LastTargetsKept',
  'NoNodes',
  'TargetsRefused',
  'TargetsLeftOut',
  'ZeroWeightDown',
] as const;

type WarningCode =
  | 'NoEffect'
  | 'UnknownName'
  | 'HealthCheck'
  | 'UncoveredZones'
  | 'LeftAsItIs'
  | 'StillPublic'
  | 'Moved'
  | 'Standby'
  | 'SomeUnhealthy'
  | 'NoPods'
  | 'Impaired'
  | 'NoNodeSecurityGroup'
  | 'NoRoute'
  | (typeof TARGET_WARNINGS)[number];

/** An error, a warning or a wait. Code goes by `code`, `field` and `subject`. `message` is only for people. */
export interface Diagnostic {
  code: InvalidCode | (typeof BLOCKED)[number] | WaitCode | WarningCode;
  /** The annotation, or the field such as `spec.ports`, that it is about. */
  field?: string;
  /** Tells diagnostics with the same code and field apart: a port, a resource's name, an AWS error code. */
  subject?: string;
  message: string;
  /** Replaces the id that would follow from the code, field and subject. */
  id?: string;
}

/** Any error makes the Service invalid. */
export interface Diagnostics {
  errors: Diagnostic[];
  warnings: Diagnostic[];
}

export function diagnostic(
  code: Diagnostic['code'],
  message: string,
  field?: string,
  subject?: string,
): Diagnostic {
  return { code, field, subject, message };
}

/** A diagnostic about a port or a resource, rather than a field. */
export function concerning(code: Diagnostic['code'], subject: string, message: string): Diagnostic {
  return { code, subject, message };
}

/** Several errors as one, because an owner that is refused gets one Warning. */
export function combined(errors: Diagnostic[]): Diagnostic | undefined {
  const [first] = errors;
  return first && { ...first, message: uniq(errors.map(({ message }) => message)).join(' ') };
}

/** A diagnostic whose message starts with the name of its field. */
export function about(code: Diagnostic['code'], field: string, rest: string, subject?: string): Diagnostic {
  return { code, field, subject, message: `${field} ${rest}` };
}

export function isDiagnostic(value: object): value is Diagnostic {
  return 'code' in value;
}

export function isBlocking({ code }: Diagnostic): boolean {
  return BLOCKED.some((each) => each === code);
}

export function isRejection({ code }: Diagnostic): boolean {
  return REJECTIONS.some((each) => each === code);
}

export function waitsForHealth({ code }: Diagnostic): boolean {
  return HEALTH_WAITS.some((each) => each === code);
}

/** Whether a diagnostic tells of something that goes as it should, and so is no cause for a Warning. */
export function isNote({ code }: Diagnostic): boolean {
  return code === 'Moving' || code === 'Moved';
}

export function isAboutTargets(code: string | undefined): boolean {
  return ['NoUsableTarget', 'Moving', ...HEALTH_WAITS, ...TARGET_WARNINGS].includes(code ?? '');
}
