import type { Fields } from './log.ts';

/** What went wrong, by what berth does about it. */
export type FailureKind =
  /** Something just made is not listed yet. Retried in place, then requeued. */
  | 'not-visible'
  /** A rate limit. Retried in place, then requeued for as long as it lasts. */
  | 'throttled'
  /** A server fault or a lost reply. Retried in place, then requeued. */
  | 'transient'
  /** The resource is in use, or has changed since it was read. Requeued. */
  | 'conflict'
  /** Somebody has to act outside the Service. Each sweep tries again. */
  | 'blocked'
  /** The Service asks for the impossible. Not retried until it changes. */
  | 'invalid';

export interface FailureDetails {
  /** AWS's error code, or the API server's HTTP status. */
  code?: string;
  /** What AWS Support and CloudTrail know the call by. */
  requestId?: string;
  /** How long the server asked to be left alone. */
  retryAfterMs?: number;
  cause?: unknown;
}

export class Failure extends Error {
  override name = 'Failure';
  readonly kind: FailureKind;
  readonly code: string | undefined;
  readonly requestId: string | undefined;
  readonly retryAfterMs: number | undefined;

  /** Pass another `Failure` as `details` to reword it and keep its origin. */
  constructor(
    kind: FailureKind,
    message: string,
    { code, requestId, retryAfterMs, cause }: FailureDetails = {},
  ) {
    super(message, { cause });
    this.kind = kind;
    this.code = code;
    this.requestId = requestId;
    this.retryAfterMs = retryAfterMs;
  }
}

export function messageOf(error: unknown): string {
  if (typeof error !== 'object' || error === null) return String(error);
  // Node reports a refused connection to several addresses with a code and no message.
  const { message, code } = error as { message?: string; code?: string };
  return message || code || 'unknown error';
}

/** An error that nobody classified may go away, so it counts as transient. */
export function asFailure(error: unknown): Failure {
  return error instanceof Failure ? error : new Failure('transient', messageOf(error), { cause: error });
}

/** For a call that no Service asked for, or that must be tried again: AWS's rejecting it makes nothing invalid. */
export function asBlocked(error: unknown): Failure {
  const failure = asFailure(error);
  return failure.kind === 'invalid' ? new Failure('blocked', failure.message, failure) : failure;
}

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof Failure && error.code !== undefined && codes.includes(error.code);
}

/** Resolves to undefined if the work fails with one of these codes. */
export function ignoring<T>(codes: string[], work: Promise<T>): Promise<T | undefined> {
  return work.catch((error: unknown) => {
    if (hasCode(error, ...codes)) return undefined;
    throw error;
  });
}

/** Resolves to undefined if a call fails. A bug or a `ConfigurationError` still rejects. */
export function unlessFailed<T>(work: Promise<T>): Promise<T | undefined> {
  return work.catch((error: unknown) => (error instanceof Failure ? undefined : Promise.reject(error)));
}

/** A mistake in what the user set. The message names the cause and the remedy. */
export class ConfigurationError extends Error {
  override name = 'ConfigurationError';
}

/** What the log says of an error beside its message. The stack helps only if no server gave a code. */
export function errorFields(error: unknown): Fields {
  const { kind, code, requestId, cause } = asFailure(error);
  const { name, stack } = (cause ?? {}) as Partial<Error>;
  return { kind, code, requestId, cause: name, ...(!code && { stack }) };
}
