import { describeRef } from './describe.ts';
import type { Ref } from './steps.ts';

/** Errors that only an edit of the Service can mend. */
type InvalidCode = 'InvalidValue' | 'InvalidCombination' | 'NeedsNewLoadBalancer' | 'RejectedByAws';

/** Errors that somebody can mend outside the Service. */
const BLOCKED = [
  'NoUsableSubnet',
  'UnknownResource',
  'PodPortsDiffer',
  'NameTaken',
  'ForeignListener',
  'LoadBalancerFailed',
  'CallFailed',
] as const;

type WaitCode = 'BackendGroupPending' | 'NodeRulesPending' | 'Provisioning' | 'NotListed' | 'DeletionPending';

type WarningCode =
  'NoEffect' | 'UnknownName' | 'HealthCheck' | 'UncoveredZones' | 'LeftAsItIs' | 'NoNodeSecurityGroup';

/** An error, a warning or a wait. Code goes by `code` and `field`; `message` is for people. */
export interface Diagnostic {
  code: InvalidCode | (typeof BLOCKED)[number] | WaitCode | WarningCode;
  /** The annotation, or the field such as `spec.ports`, that it is about. */
  field?: string;
  message: string;
}

/** Any error makes the Service invalid. */
export interface Diagnostics {
  errors: Diagnostic[];
  warnings: Diagnostic[];
}

export function diagnostic(code: Diagnostic['code'], message: string, field?: string): Diagnostic {
  return { code, field, message };
}

/** A diagnostic whose message starts with the name of its field. */
export function about(code: Diagnostic['code'], field: string, rest: string): Diagnostic {
  return { code, field, message: `${field} ${rest}` };
}

export function isDiagnostic(value: object): value is Diagnostic {
  return 'code' in value;
}

export function isBlocking({ code }: Diagnostic): boolean {
  return BLOCKED.some((each) => each === code);
}

export function nameTaken(ref: Ref): Diagnostic {
  const message =
    `The name of ${describeRef(ref)} is taken by one whose tags do not say that it is this Service's. ` +
    'berth leaves it alone: delete it, or choose another name.';
  return diagnostic('NameTaken', message);
}
