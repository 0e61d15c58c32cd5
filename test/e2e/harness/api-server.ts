import { generateKeyPairSync } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type IncomingMessage } from 'node:http';
import { request } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json, text } from 'node:stream/consumers';
import { Child } from './child.ts';
import { freePort, listen, LOOPBACK } from './ports.ts';
import { program } from './programs.ts';
import { until } from './until.ts';

/** `berth` holds only what is bound to the group of that name, and `nobody` holds nothing. */
const GROUPS = { admin: 'system:masters', berth: 'berth', nobody: 'nobody' };
export type User = keyof typeof GROUPS;

export const tokenOf = (user: User): string => `secret-token-of-${user}`;

/** Checks a bearer token that is not one of the fixed users', as EKS's authenticator does. */
export type Authenticator = (token: string) => Promise<{ username: string; groups: string[] } | undefined>;

/** A real etcd and kube-apiserver. */
export class ApiServer {
  readonly dir = mkdtempSync(join(tmpdir(), 'berth-e2e-'));
  readonly caFile = join(this.dir, 'certs', 'apiserver.crt');
  authenticator?: Authenticator;
  url = '';
  private flags: string[] = [];
  private etcd?: Child;
  private server?: Child;
  private kubeconfigs = 0;
  private readonly webhook = createServer({ keepAliveTimeout: 0 }, (incoming, outgoing) => {
    this.review(incoming).then(
      (review) => outgoing.setHeader('content-type', 'application/json').end(JSON.stringify(review)),
      (error: Error) => outgoing.writeHead(500).end(error.message),
    );
  }).on('connection', (socket) => socket.unref());

  static async start(): Promise<ApiServer> {
    const api = new ApiServer();
    try {
      await api.configure(await api.startEtcd());
      await api.resume();
    } catch (error) {
      await api.stop();
      throw error;
    }
    return api;
  }

  /** Kills the API server. Its data stays, for `resume`. */
  async halt(): Promise<void> {
    await this.server?.stop();
  }

  async resume(): Promise<void> {
    if (this.server?.running) return;
    const server = (this.server = new Child('kube-apiserver', program('apiServer'), this.flags));
    const ready = async () => {
      this.etcd!.assertRunning();
      server.assertRunning();
      for (const path of ['/readyz', '/api/v1/namespaces/default', '/api/v1/namespaces/kube-system']) {
        const { status, body } = await this.call('GET', path);
        if (status !== 200) throw new Error(`${path} answers ${status}: ${body}`);
      }
    };
    await until('kube-apiserver to be ready', ready, { seconds: 110 });
  }

  unref(): void {
    for (const each of [this.etcd, this.server, this.webhook]) each?.unref();
  }

  /** Kills the servers and removes their files before the first `await`, so an exit handler can call it. */
  async stop(): Promise<void> {
    const exited = Promise.all([this.halt(), this.etcd?.stop()]);
    this.webhook.close();
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 3 });
    await exited;
  }

  /** Writes a kubeconfig and gives its path. An object is used as the kubeconfig's `user`. */
  kubeconfig(user: User | object, server = this.url): string {
    const credentials = typeof user === 'string' ? { token: tokenOf(user) } : user;
    const cluster = { server, 'certificate-authority-data': readFileSync(this.caFile, 'base64') };
    return this.write(`kubeconfig-${this.kubeconfigs++}`, kubeconfigFor(cluster, credentials));
  }

  /** One request as the administrator. A PATCH is a merge patch, unless `patch` says otherwise. */
  async call(method: string, path: string, body?: object, patch = 'merge') {
    const headers = {
      authorization: `Bearer ${tokenOf('admin')}`,
      'content-type': method === 'PATCH' ? `application/${patch}-patch+json` : 'application/json',
    };
    const options = { method, headers, ca: readFileSync(this.caFile), signal: AbortSignal.timeout(30_000) };
    const answer = await new Promise<IncomingMessage>((resolve, reject) => {
      request(this.url + path, options, resolve)
        .on('error', reject)
        .end(body && JSON.stringify(body));
    });
    return { status: answer.statusCode!, body: await text(answer) };
  }

  /** Writes a file that lasts as long as the server, and gives its path. */
  write(name: string, content: string): string {
    const path = join(this.dir, name);
    writeFileSync(path, content, { mode: 0o600 });
    return path;
  }

  private async startEtcd(): Promise<string> {
    const url = `http://${LOOPBACK}:${await freePort()}`;
    this.etcd = new Child('etcd', program('etcd'), [
      `--data-dir=${join(this.dir, 'etcd')}`,
      `--listen-client-urls=${url}`,
      `--advertise-client-urls=${url}`,
      `--listen-peer-urls=http://${LOOPBACK}:${await freePort()}`,
      '--unsafe-no-fsync',
    ]);
    return url;
  }

  private async configure(etcdUrl: string): Promise<void> {
    const port = await freePort();
    this.url = `https://${LOOPBACK}:${port}`;
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    const key = this.write(
      'service-account.key',
      privateKey.export({ type: 'sec1', format: 'pem' }) as string,
    );
    const users = Object.entries(GROUPS).map(([user, group]) => [tokenOf(user as User), user, user, group]);
    const webhook = kubeconfigFor({ server: `http://${LOOPBACK}:${await listen(this.webhook)}` }, {});
    this.flags = [
      `--etcd-servers=${etcdUrl}`,
      `--cert-dir=${join(this.dir, 'certs')}`,
      `--bind-address=${LOOPBACK}`,
      `--advertise-address=${LOOPBACK}`,
      `--secure-port=${port}`,
      '--endpoint-reconciler-type=none',
      '--service-cluster-ip-range=172.20.0.0/16',
      `--token-auth-file=${this.write('tokens.csv', users.join('\n'))}`,
      `--authentication-token-webhook-config-file=${this.write('webhook', webhook)}`,
      '--authentication-token-webhook-version=v1',
      '--authorization-mode=RBAC',
      '--disable-admission-plugins=ServiceAccount',
      '--service-account-issuer=e2e',
      `--service-account-key-file=${key}`,
      `--service-account-signing-key-file=${key}`,
    ];
  }

  private async review(incoming: IncomingMessage): Promise<object> {
    const { apiVersion, kind, spec } = (await json(incoming)) as any;
    const user = await this.authenticator?.(spec.token);
    return { apiVersion, kind, status: { authenticated: user !== undefined, user } };
  }
}

function kubeconfigFor(cluster: object, user: object): string {
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'e2e',
    contexts: [{ name: 'e2e', context: { cluster: 'e2e', user: 'e2e' } }],
    clusters: [{ name: 'e2e', cluster }],
    users: [{ name: 'e2e', user }],
  });
}
