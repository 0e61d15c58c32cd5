/** An error as the SDK throws it. ELB's modelled errors end in `Exception`; EC2's are bare codes. */
export function awsError(name: string, message = name, status = 400) {
  const fault = status >= 500 ? 'server' : 'client';
  return Object.assign(new Error(message), { name, $fault: fault, $metadata: { httpStatusCode: status } });
}

export function refuse(name: string, message: string, status = 400): never {
  throw awsError(name, message, status);
}

export function invalid(message: string): never {
  throw awsError('ValidationError', message);
}

export const lostReply = () => Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' });

export const aborted = () => Object.assign(new Error('Request aborted'), { name: 'AbortError' });

export const serverError = () => awsError('InternalFailure', 'An internal error has occurred', 500);

export const throttled = (service: string) =>
  service === 'ec2'
    ? awsError('RequestLimitExceeded', 'Request limit exceeded.', 503)
    : awsError('ThrottlingException', 'Rate exceeded');

export const accessDenied = (service: string, action: string) =>
  awsError(
    { ec2: 'UnauthorizedOperation', eks: 'AccessDeniedException' }[service] ?? 'AccessDenied',
    `You are not authorized to perform ${action}`,
    403,
  );

/** A request that the fake has no answer for. It is a gap in the fake, not something AWS would say. */
export class NotModelled extends Error {
  override name = 'NotModelled';
}
