import * as z from 'zod';

/** Input that no retry will make sense of. */
export class BadMessage extends Error {
  override name = 'BadMessage';
}

export function parseWith<T>(schema: z.ZodType<T>, input: unknown): T {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  const errors = result.error.issues.map(({ path, message }) => `${path.join('.') || 'it'}: ${message}`);
  throw new BadMessage(errors.join('; '));
}

const MAX_MESSAGE_BYTES = 8192;

export function parseJson(body: string): unknown {
  if (body.length > MAX_MESSAGE_BYTES) throw new BadMessage(`it is longer than ${MAX_MESSAGE_BYTES} bytes`);
  try {
    return JSON.parse(body);
  } catch {
    throw new BadMessage('it is not JSON');
  }
}
