/** What went wrong, by what berth does about it. */
export type FailureKind =
  /** Something just made is not listed yet. Retried in place, then requeued. */
  | 'not-visible'
  /** A rate limit. Retried in place, then requeued for as long as it lasts. */
  | 'throttled'
  /** A server fault or a lost reply. Retried in place, then requeued. */
  | 'transient'
  /** Something else has to finish first. Requeued. */
  | 'waiting'
  /** Somebody has to act outside the Service. Each sweep tries again. */
  | 'blocked'
  /** The Service asks for the impossible. Not retried until it changes. */
  | 'invalid';

export class Failure extends Error {
  override name = 'Failure';
  readonly kind: FailureKind;
  /** AWS's error code, or the API server's HTTP status. */
  readonly code: string | undefined;

  constructor(kind: FailureKind, message: string, code?: string) {
    super(message);
    this.kind = kind;
    this.code = code;
  }
}

export function messageOf(error: unknown): string {
  if (typeof error !== 'object' || error === null) return String(error);
  // Node reports a refused connection to several addresses with a code and no message.
  const { message, code } = error as { message?: string; code?: string };
  return message || code || 'unknown error';
}

/** An error that nobody classified may pass, so it counts as transient. */
export function asFailure(error: unknown): Failure {
  return error instanceof Failure ? error : new Failure('transient', messageOf(error));
}

/** For a call that no Service asked for, or that must be tried again: AWS's rejecting it makes nothing invalid. */
export function blameless(error: unknown): Failure {
  const failure = asFailure(error);
  return failure.kind === 'invalid' ? new Failure('blocked', failure.message, failure.code) : failure;
}

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof Failure && error.code !== undefined && codes.includes(error.code);
}
