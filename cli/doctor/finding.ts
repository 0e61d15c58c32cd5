import type { Judgement, Verdict } from '../../shared/inspect/hops.ts';
import { Failure, hasCode } from '../../shared/model/failure.ts';
import { ConfigurationError } from '../../shared/model/settings.ts';

export interface Diagnosis extends Judgement {
  remedy?: string;
}

export interface Finding extends Diagnosis {
  check: string;
}

export function diagnosis(verdict: Verdict, message: string, remedy?: string): Diagnosis {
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
