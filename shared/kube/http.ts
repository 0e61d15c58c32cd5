// JSON over a transport, with the API server's errors classified.
import { attempt } from 'es-toolkit';
import { text } from 'node:stream/consumers';
import { SECOND } from '../core/clock.ts';
import { Failure, messageOf } from '../core/failure.ts';
import { DEFAULT_ATTEMPTS, retry, type CallContext } from '../core/retry.ts';
import { isInRole } from './rbac.ts';
import type { KubeRequest, KubeResponse, Transport } from './transport.ts';

interface Status {
  kind?: string;
  message?: string;
  details?: { kind?: string; name?: string };
}

/** A 401 or a 403 lasts until somebody acts, so the message says how. */
function remedyFor(status: number, request: KubeRequest): string {
  if (status === 401) return " Check berth's credentials or access entry.";
  if (status !== 403) return '';
  return isInRole(request)
    ? ' Apply what "berth rbac" prints.'
    : " Run this as a user who may do that: berth's own role does not allow it.";
}

export class ApiFailure extends Failure {
  /** The object that a 404 is about. A 404 from a proxy, or for a wrong path, names none. */
  readonly subject: Status['details'];
  /** The message without berth's remedy. */
  readonly answer: string;

  constructor(request: KubeRequest, { status, retryAfter = '' }: KubeResponse, body: string) {
    // A proxy's answer may not be JSON.
    const parsed = attempt(() => JSON.parse(body) as Status | null)[1] ?? {};
    const remedy = remedyFor(status, request);
    const kind = status === 429 ? 'throttled' : remedy ? 'blocked' : 'transient';
    const reason = typeof parsed.message === 'string' ? `: ${parsed.message.slice(0, 500)}` : '';
    const asked = `${request.method} ${request.path.split('?')[0]}`;
    const retryAfterMs = /^\d+$/.test(retryAfter) ? Number(retryAfter) * SECOND : undefined;
    const answer = `Kubernetes answered ${status} to ${asked}${reason}.`;
    super(kind, answer + remedy, { code: String(status), retryAfterMs });
    this.answer = answer;
    this.subject = parsed.kind === 'Status' ? parsed.details : undefined;
  }
}

function throwClassified(error: unknown): never {
  if (error instanceof Failure) throw error;
  throw new Failure('transient', `Kubernetes did not answer: ${messageOf(error)}`, { cause: error });
}

async function open(transport: Transport, request: KubeRequest): Promise<KubeResponse> {
  const response = await transport(request);
  if (response.status >= 300) throw new ApiFailure(request, response, await text(response.body));
  return response;
}

export async function requestJson<T>(send: Transport, ctx: CallContext, request: KubeRequest): Promise<T> {
  const answer = await retry(ctx, DEFAULT_ATTEMPTS, async () => {
    try {
      return JSON.parse(await text((await open(send, { ...request, signal: ctx.signal })).body)) as T;
    } catch (error) {
      // The same request would get the same answer, so it leaves the retry loop as a value.
      if (error instanceof ApiFailure && error.code?.startsWith('4') && error.code !== '429') return error;
      throwClassified(error);
    }
  });
  if (answer instanceof ApiFailure) throw answer;
  return answer;
}

async function* jsonLines<T>(body: AsyncIterable<string>): AsyncGenerator<T> {
  try {
    let rest = '';
    for await (const chunk of body) {
      const lines = (rest + chunk).split('\n');
      rest = lines.pop() ?? '';
      for (const line of lines.filter(Boolean)) yield JSON.parse(line) as T;
    }
  } catch (error) {
    throwClassified(error);
  }
}

/** The lines of a watch. Resolves once the server has accepted it. */
export async function streamJson<T>(transport: Transport, request: KubeRequest): Promise<AsyncIterable<T>> {
  return jsonLines((await open(transport, request).catch(throwClassified)).body);
}
