import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import * as http from 'node:http';
import * as https from 'node:https';
import { dirname, join } from 'node:path';
import { json } from 'node:stream/consumers';
import { listen, LOOPBACK } from '../e2e/harness/ports.ts';
import { program } from '../e2e/harness/programs.ts';
import { COUNT, type Plural } from './large-cluster.ts';

/** A key and its self-signed certificate, in one text. Node 24 comes with OpenSSL. */
function selfSigned(): string {
  const flags = `req -x509 -newkey rsa:2048 -noenc -keyout - -subj /CN=bench -addext subjectAltName=IP:${LOOPBACK}`;
  const openssl = join(dirname(program('node24')), 'openssl');
  return execFileSync(openssl, flags.split(' '), { encoding: 'utf8', stdio: 'pipe' });
}

const MEMBER =
  '<member><Target><Id>i-0123456789abcdef0</Id><Port>30000</Port></Target><HealthCheckPort>10256</HealthCheckPort><TargetHealth><State>healthy</State></TargetHealth></member>';
/** As many targets as an NLB takes in a zone. */
const HEALTH = `<DescribeTargetHealthResponse><DescribeTargetHealthResult><TargetHealthDescriptions>${MEMBER.repeat(500)}</TargetHealthDescriptions></DescribeTargetHealthResult></DescribeTargetHealthResponse>`;

/** All that `watch` talks to: lists and watches over TLS, and DescribeCluster, DescribeTargetHealth and PutEvents. */
export class WatchServers {
  awsUrl = '';
  healthReads = 0;
  onEvent?: (detail: any) => unknown;
  firstRequestAt?: number;
  readonly events: { type: string; detail: any }[] = [];
  readonly watches = new Map<Plural, http.ServerResponse>();
  readonly #objectAt: (plural: Plural, index: number) => object;
  readonly #others: Record<string, object[]>;
  readonly #pem = selfSigned();
  readonly #kubernetes = https.createServer({ key: this.#pem, cert: this.#pem }, (request, response) =>
    this.#answerKubernetes(request, response),
  );
  readonly #aws = http.createServer((request, response) => {
    this.#answerAws(request).then(
      (body) => response.end(typeof body === 'string' ? body : JSON.stringify(body)),
      () => response.destroy(),
    );
  });
  #endpoint = '';

  /** `others` has the objects of any further kinds, by plural. */
  constructor(objectAt: (plural: Plural, index: number) => object, others: Record<string, object[]> = {}) {
    this.#others = others;
    this.#objectAt = objectAt;
  }

  async start(): Promise<this> {
    this.#endpoint = `https://${LOOPBACK}:${await listen(this.#kubernetes)}`;
    this.awsUrl = `http://${LOOPBACK}:${await listen(this.#aws)}`;
    return this;
  }

  stop(): void {
    for (const server of [this.#kubernetes, this.#aws]) server.close().closeAllConnections();
  }

  /** Writes to the open watch, as fast as it is read. */
  async send(plural: Plural, type: 'ADDED' | 'MODIFIED', object: object): Promise<void> {
    const watch = this.watches.get(plural)!;
    if (!watch.write(`${JSON.stringify({ type, object })}\n`)) {
      await once(watch, 'drain', { signal: AbortSignal.timeout(60_000) });
    }
  }

  closeWatches(): void {
    for (const watch of this.watches.values()) watch.end();
    this.watches.clear();
  }

  #answerKubernetes(request: http.IncomingMessage, response: http.ServerResponse): void {
    const { pathname, searchParams } = new URL(request.url!, this.#endpoint);
    this.firstRequestAt ??= performance.now();
    const plural = pathname.split('/').at(-1) as Plural;
    const others = this.#others[plural];
    if (!(plural in COUNT) && !others) return void response.writeHead(404).end();
    if (searchParams.has('watch')) {
      this.watches.set(plural, response);
      response.on('close', () => this.watches.get(plural) === response && this.watches.delete(plural));
      return response.flushHeaders();
    }
    const from = Number(searchParams.get('continue'));
    const count = others?.length ?? COUNT[plural];
    const to = Math.min(count, from + Number(searchParams.get('limit') ?? Infinity));
    const items = Array.from(
      { length: to - from },
      (_, index) => others?.[from + index] ?? this.#objectAt(plural, from + index),
    );
    const metadata = { resourceVersion: '1', continue: to < count ? String(to) : '' };
    response.end(JSON.stringify({ items, metadata }));
  }

  async #answerAws(request: http.IncomingMessage): Promise<object | string> {
    if (request.headers['content-type']?.includes('urlencoded')) {
      return (this.healthReads++, request.resume(), HEALTH);
    }
    if (request.method === 'GET') {
      const data = Buffer.from(this.#pem.slice(this.#pem.indexOf('-----BEGIN CERT'))).toString('base64');
      return { cluster: { status: 'ACTIVE', endpoint: this.#endpoint, certificateAuthority: { data } } };
    }
    const { Entries } = (await json(request)) as { Entries: { DetailType: string; Detail: string }[] };
    for (const entry of Entries) {
      this.events.push({ type: entry.DetailType, detail: JSON.parse(entry.Detail) });
      this.onEvent?.(this.events.at(-1)!.detail);
    }
    return { FailedEntryCount: 0, Entries: Entries.map(() => ({ EventId: 'accepted' })) };
  }
}
