import { Failure, messageOf } from '../core/failure.ts';
import { DEFAULT_ATTEMPTS, retry, type CallContext } from '../core/retry.ts';
import type { KubeRequest, KubeResponse, Transport } from './transport.ts';

/** JSON over a transport, with the API server's errors classified. */

interface Status {
  kind?: string;
  message?: string;
  details?: { kind?: string; name?: string };
}

export class ApiFailure extends Failure {
  /** The object that a 404 is about. A 404 from a proxy, or for a wrong path, names none. */
  readonly subject: Status['details'];

  constructor(request: KubeRequest, status: number, body: string) {
    let parsed: Status = {};
    try {
      parsed = (JSON.parse(body) as Status | null) ?? {};
    } catch {
      // Not the API server's own answer.
    }
    const remedy =
      status === 403
        ? ' Apply what "berth rbac" prints.'
        : status === 401
          ? " Check berth's credentials or access entry."
          : '';
    const kind = status === 429 ? 'throttled' : status === 401 || status === 403 ? 'blocked' : 'transient';
    const reason = typeof parsed.message === 'string' ? `: ${parsed.message.slice(0, 500)}` : '';
    super(
      kind,
      `Kubernetes answered ${status} to ${request.method} ${request.path.split('?')[0]}${reason}.${remedy}`,
      { code: String(status) },
    );
    this.subject = parsed.kind === 'Status' ? parsed.details : undefined;
  }
}

async function readAll(body: AsyncIterable<string>): Promise<string> {
  let text = '';
  for await (const chunk of body) text += chunk;
  return text;
}

function unreachable(error: unknown): Failure {
  return error instanceof Failure
    ? error
    : new Failure('transient', `Kubernetes did not answer: ${messageOf(error)}`, { cause: error });
}

async function open(transport: Transport, request: KubeRequest): Promise<KubeResponse> {
  const response = await transport(request);
  if (response.status >= 300) throw new ApiFailure(request, response.status, await readAll(response.body));
  return response;
}

export async function requestJson<T>(
  transport: Transport,
  ctx: CallContext,
  request: KubeRequest,
): Promise<T> {
  const answer = await retry(ctx, DEFAULT_ATTEMPTS, async () => {
    try {
      return JSON.parse(await readAll((await open(transport, { ...request, signal: ctx.signal })).body)) as T;
    } catch (error) {
      // The same request would get the same answer, so it leaves the retry loop as a value.
      if (error instanceof ApiFailure && error.code?.startsWith('4') && error.kind !== 'throttled') {
        return error;
      }
      throw unreachable(error);
    }
  });
  if (answer instanceof ApiFailure) throw answer;
  return answer;
}

/** The lines of a watch. */
export async function* streamJson<T>(transport: Transport, request: KubeRequest): AsyncGenerator<T> {
  try {
    let rest = '';
    for await (const chunk of (await open(transport, request)).body) {
      const lines = (rest + chunk).split('\n');
      rest = lines.pop() ?? '';
      for (const line of lines.filter(Boolean)) yield JSON.parse(line) as T;
    }
  } catch (error) {
    throw unreachable(error);
  }
}
