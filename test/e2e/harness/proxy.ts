import { createServer, request, type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { listen, LOOPBACK } from './ports.ts';

/** The access key of the tests' own clients. Their calls are neither recorded nor given faults. */
export const OBSERVER = 'observer';

export interface Call {
  /** The access key id. */
  caller: string;
  /** The signing name, such as `ec2` or `elasticloadbalancing`. */
  service: string;
  region: string;
  action: string;
  /** Flat for the query protocol (`Tags.member.1.Key`), nested for JSON. */
  params: Record<string, any>;
  writes: boolean;
  /** When it arrived, by `Date.now()`. */
  at: number;
  answeredAt?: number;
  /** Absent until it is answered, and when the reply is dropped. */
  status?: number;
}

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer | string;
}

/** Wraps one call. `undefined` drops the connection with no reply. */
export type Fault = (call: Call, forward: () => Promise<Reply>) => Promise<Reply | undefined> | Reply;

export const passThrough: Fault = (_call, forward) => forward();

/** Stands before moto: passes it one call at a time, records the calls, and adds faults. */
export class AwsProxy {
  url = '';
  calls: Call[] = [];
  fault = passThrough;
  private readonly motoPort: number;
  private readonly oneAtATime = pLimit(1);
  // An idle connection is never closed from this end: that would race with its reuse.
  private readonly server = createServer({ keepAliveTimeout: 0 }, (incoming, outgoing) => {
    this.answer(incoming).then(
      (reply) =>
        reply ? outgoing.writeHead(reply.status, reply.headers).end(reply.body) : outgoing.destroy(),
      (error: Error) => outgoing.writeHead(502).end(error.stack),
    );
  }).on('connection', (socket) => socket.unref());

  private constructor(motoPort: number) {
    this.motoPort = motoPort;
  }

  static async start(motoPort: number): Promise<AwsProxy> {
    const proxy = new AwsProxy(motoPort);
    proxy.url = `http://${LOOPBACK}:${await listen(proxy.server)}`;
    return proxy;
  }

  clearFault(): void {
    this.fault = passThrough;
  }

  /** Forgets the calls and the fault, once moto has answered what was already queued. */
  async reset(): Promise<void> {
    this.clearFault();
    await this.oneAtATime(() => (this.calls = []));
  }

  writes(since = 0): Call[] {
    return this.calls.filter((call) => call.writes && call.at >= since);
  }

  /** Returns once no recorded call has arrived or been answered for `quietMs`. */
  async settle(quietMs = 1500, seconds = 90): Promise<void> {
    const start = Date.now();
    const lastActivity = () =>
      Math.max(start, ...this.calls.slice(-50).map((c) => c.answeredAt ?? Date.now()));
    while (Date.now() - lastActivity() < quietMs) {
      if (Date.now() - start > seconds * 1000) {
        const seen = this.calls.slice(-10).map((call) => call.action);
        throw new Error(`Waited ${seconds} s for the AWS calls to stop. Last seen: ${seen.join(', ')}`);
      }
      await sleep(50);
    }
  }

  unref(): void {
    this.server.unref();
  }

  stop(): void {
    this.server.close();
    this.server.closeAllConnections();
  }

  private async answer(incoming: IncomingMessage): Promise<Reply | undefined> {
    const body = await buffer(incoming);
    const call = readCall(incoming, body);
    const forward = () => this.oneAtATime(() => this.askMoto(incoming, body));
    if (call.caller === OBSERVER) return forward();
    this.calls.push(call);
    try {
      const reply = await this.fault(call, forward);
      call.status = reply?.status;
      return reply;
    } finally {
      call.answeredAt = Date.now();
    }
  }

  private async askMoto({ method, url, headers }: IncomingMessage, body: Buffer): Promise<Reply> {
    const sent = {
      ...without(headers, 'transfer-encoding', 'expect'),
      'content-length': String(body.length),
    };
    const answer = await new Promise<IncomingMessage>((resolve, reject) => {
      request(
        { host: LOOPBACK, port: this.motoPort, method, path: url, headers: sent, agent: false },
        resolve,
      )
        .on('error', reject)
        .end(body);
    });
    return {
      status: answer.statusCode!,
      headers: without(answer.headers, 'connection', 'content-length', 'transfer-encoding', 'x-amz-crc32'),
      body: await buffer(answer),
    };
  }
}

function without(headers: IncomingHttpHeaders, ...names: string[]): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !names.includes(name)));
}

function readCall(incoming: IncomingMessage, body: Buffer): Call {
  const scope = /Credential=([^/]+)\/\d+\/([^/]+)\/([^/]+)\//.exec(incoming.headers.authorization ?? '');
  const { action, params } = readAction(incoming, body);
  const writes = !/^(Describe|Get|List|Receive|GET |HEAD )/.test(action);
  const [, caller = '', region = '', service = ''] = scope ?? [];
  return { caller, region, service, action, params, writes, at: Date.now() };
}

function readAction(
  { method, url, headers }: IncomingMessage,
  body: Buffer,
): Pick<Call, 'action' | 'params'> {
  const target = headers['x-amz-target'];
  if (typeof target === 'string') {
    return { action: target.split('.').at(-1)!, params: JSON.parse(body.toString() || '{}') };
  }
  if (headers['content-type']?.startsWith('application/x-www-form-urlencoded')) {
    const { Action, ...params } = Object.fromEntries(new URLSearchParams(body.toString()));
    if (Action) return { action: Action, params };
  }
  if (method === 'GET' && /^\/clusters(\?|$)/.test(url!)) return { action: 'ListClusters', params: {} };
  const cluster = method === 'GET' && /^\/clusters\/([^/?]+)$/.exec(url!);
  if (cluster) return { action: 'DescribeCluster', params: { name: decodeURIComponent(cluster[1]!) } };
  const isJson = headers['content-type'] === 'application/json' && body.length > 0;
  return { action: `${method} ${url}`, params: isJson ? JSON.parse(body.toString()) : {} };
}
