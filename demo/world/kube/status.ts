/** A refusal, as the Status object that the API server sends. */
export class Refusal extends Error {
  readonly code: number;
  readonly reason: string;
  readonly details: object;

  constructor(code: number, reason: string, message: string, details: object = {}) {
    super(message);
    this.code = code;
    this.reason = reason;
    this.details = details;
  }

  toJSON() {
    const { message, reason, details, code } = this;
    return {
      kind: 'Status',
      apiVersion: 'v1',
      metadata: {},
      status: 'Failure',
      message,
      reason,
      details,
      code,
    };
  }
}

export const notFound = (kind: string, name: string) =>
  new Refusal(404, 'NotFound', `${kind} "${name}" not found`, { name, kind });

export const invalid = (message: string) => new Refusal(422, 'Invalid', message);

export const expired = () => new Refusal(410, 'Expired', 'too old resource version');
