import { ConfigurationError, Failure, hasCode } from '../../core/failure.ts';
import type { CheckResult, CheckVerdict } from '../checks.ts';

export interface Diagnosis extends CheckResult {
  remedy?: string;
}

export interface DoctorFinding extends Diagnosis {
  check: string;
}

export function diagnosis(verdict: CheckVerdict, message: string, remedy?: string): Diagnosis {
  return { verdict, message, remedy };
}

export function isDenial(error: unknown): boolean {
  return hasCode(error, 'AccessDenied', 'UnauthorizedOperation', 'AuthorizationError', '403');
}

/** An error says nothing about the installation, so the check is neither passed nor failed. */
export function notChecked(error: unknown, needs: string): Diagnosis {
  if (!(error instanceof Failure || error instanceof ConfigurationError)) throw error;
  // That advice is for berth's own role. Here it is the caller who lacks the right.
  const message = error.message.replace(' Apply what "berth rbac" prints.', '');
  return isDenial(error)
    ? diagnosis(
        'unknown',
        `Not checked, for lack of permission. ${message}`,
        `Run this as somebody who has ${needs}.`,
      )
    : diagnosis('unknown', `Not checked. ${message}`, 'Try again.');
}
