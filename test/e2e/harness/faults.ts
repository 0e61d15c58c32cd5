import type { Call, Fault, Reply } from './proxy.ts';

const JSON_SERVICES = new Set(['eks', 'events', 'secretsmanager', 'sqs', 'ssm']);

/** An error in the wire format of the call's service. */
export function awsError(call: Call, code: string, status = 400, message = `${code} (injected)`): Reply {
  if (JSON_SERVICES.has(call.service)) {
    const headers = { 'content-type': 'application/json', 'x-amzn-errortype': code };
    return { status, headers, body: JSON.stringify({ __type: code, message }) };
  }
  const error = `<Error><Code>${code}</Code><Message>${message}</Message></Error>`;
  const body =
    call.service === 'ec2'
      ? `<Response><Errors>${error}</Errors></Response>`
      : `<ErrorResponse>${error}</ErrorResponse>`;
  return { status, headers: { 'content-type': 'text/xml' }, body };
}

/** Refuses an action, always or only the first few times. */
export function refuse(action: string, code: string, { status = 400, times = Infinity } = {}): Fault {
  let refused = 0;
  return (call, forward) =>
    call.action === action && refused++ < times ? awsError(call, code, status) : forward();
}

export function throttleEvery(nth: number): Fault {
  let calls = 0;
  return (call, forward) => {
    if (++calls % nth !== 0) return forward();
    return call.service === 'ec2'
      ? awsError(call, 'RequestLimitExceeded', 503)
      : awsError(call, 'Throttling');
  };
}

/** Each kind of write takes effect the first time, but the caller never hears so. */
export function loseFirstReplies(): Fault {
  const lost = new Set<string>();
  return async (call, forward) => {
    const reply = await forward();
    if (!call.writes || lost.has(call.action)) return reply;
    lost.add(call.action);
    return undefined;
  };
}

/** moto's targets are healthy at once. This reports the state that `stateOf` gives for a target's id. */
export function targetHealth(stateOf: (id: string) => string): Fault {
  return async (call, forward) => {
    const reply = await forward();
    if (call.action !== 'DescribeTargetHealth') return reply;
    const body = reply.body.toString().replaceAll(/<member>.*?<\/member>/gs, (member) => {
      const state = stateOf(/<Id>(.*?)<\/Id>/.exec(member)![1]!);
      return member.replace(/<State>.*?<\/State>/, `<State>${state}</State>`);
    });
    return { ...reply, body };
  };
}
