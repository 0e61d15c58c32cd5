import { afterAll, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import http, { type RequestListener } from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { json } from 'node:stream/consumers';
import type { TLSSocket } from 'node:tls';
import { generate } from 'selfsigned';
import { stringify } from 'yaml';
import { kubeTarget } from '../../cli/connect/kubeconfig.ts';
import { ConfigurationError } from '../../shared/core/failure.ts';
import type { KubeTarget } from '../../shared/kube/transport.ts';
import { SAVED_AS } from '../kube/saved-as.ts';

const SECRET = 'very-secret';
const root = mkdtempSync(join(tmpdir(), 'berth-kubeconfig-'));
let [dir, server, plainServer, ca, key] = ['', '', '', '', ''];
let listening: http.Server[] = [];

/** Answers with who it takes the caller to be. */
const echo: RequestListener = ({ headers, url, socket }, response) => {
  const certificate = (socket as TLSSocket).getPeerCertificate?.().subject?.CN;
  response.end(JSON.stringify({ ...headers, url, certificate }));
};

beforeAll(async () => {
  const extensions = [{ name: 'subjectAltName' as const, altNames: [{ type: 7 as const, ip: '127.0.0.1' }] }];
  ({ cert: ca, private: key } = await generate([{ name: 'commonName', value: 'tester' }], {
    algorithm: 'sha256',
    extensions,
  }));
  listening = [
    https.createServer({ cert: ca, key, requestCert: true, rejectUnauthorized: false }, echo),
    http.createServer(echo),
  ];
  await Promise.all(listening.map((each) => once(each.listen(0, '127.0.0.1'), 'listening')));
  const [secure, plain] = listening.map((each) => (each.address() as AddressInfo).port);
  [server, plainServer] = [`https://127.0.0.1:${secure}`, `http://127.0.0.1:${plain}`];
});

afterAll(() => {
  for (const each of listening) each.close().closeAllConnections();
  rmSync(root, { recursive: true });
});

beforeEach(() => {
  dir = process.env.HOME = mkdtempSync(join(root, 'home-'));
  delete process.env.KUBECONFIG;
  delete process.env.KUBERNETES_SERVICE_HOST;
});

function write(name: string, content: string | object) {
  const path = join(dir, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(
    path,
    typeof content === 'string' || Buffer.isBuffer(content) ? content : stringify(content),
    { mode: 0o700 },
  );
  return path;
}

const base64 = (text: string) => Buffer.from(text).toString('base64');

/** One context, cluster and user, all of the same name. */
function config(name: string, user: object = { token: name }, cluster: object = {}) {
  return {
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name, namespace: `in-${name}` } }],
    clusters: [{ name, cluster: { server, 'certificate-authority-data': base64(ca), ...cluster } }],
    users: [{ name, user }],
  };
}

async function seen({ transport }: KubeTarget): Promise<any> {
  return json(Readable.from((await transport({ method: 'GET', path: '/api' })).body));
}

const targetOf = (content: string | object) => kubeTarget({ kubeconfig: write('config', content) });
const tokenOf = async (target: KubeTarget) => (await seen(target)).authorization?.replace('Bearer ', '');
const list = (...files: string[]) => void (process.env.KUBECONFIG = files.join(delimiter));

test.each(SAVED_AS)('a kubeconfig is read with %s', async (_, save) => {
  expect(await tokenOf(targetOf(save(stringify(config('first')))))).toBe('first');
});

test.each([
  ['two million brackets', '['.repeat(2_000_000), 'more than 500,000 YAML tokens'],
  ['nine MiB', `# ${'x'.repeat(9 * 2 ** 20)}`, 'larger than 8 MiB'],
])('a kubeconfig of %s is refused', (_, content, why) => {
  expect(() => targetOf(content)).toThrow(why);
});

describe('which kubeconfig', () => {
  test('--kubeconfig comes before $KUBECONFIG, and that before ~/.kube/config', async () => {
    write('.kube/config', config('home'));
    expect(await tokenOf(kubeTarget({}))).toBe('home');
    list(write('listed', config('listed')));
    expect(await tokenOf(kubeTarget({}))).toBe('listed');
    expect(await tokenOf(targetOf(config('flag')))).toBe('flag');
  });

  test('of merged files the first to name a thing wins, and missing or empty ones are passed over', async () => {
    const users = write('users', { users: [{ name: 'a', user: { token: 'first' } }] });
    list(
      join(dir, 'absent'),
      write('empty', '# nothing\n'),
      '',
      users,
      write('a', config('a')),
      write('b', config('b')),
    );
    expect(await tokenOf(kubeTarget({}))).toBe('first');
  });

  test('--context chooses the user and the namespace', async () => {
    list(write('a', config('a')), write('b', config('b')));
    const target = kubeTarget({ context: 'b' });
    expect([await tokenOf(target), target.namespace]).toEqual(['b', 'in-b']);
    expect(() => kubeTarget({ context: 'c' })).toThrow(
      'has no context "c". Pass --context with one of: a, b.',
    );
  });

  test('a broken entry matters only to the context that uses it', async () => {
    const good = config('a');
    expect(
      await tokenOf(targetOf({ ...good, clusters: [{ name: 'old', cluster: {} }, ...good.clusters] })),
    ).toBe('a');
    expect(() => targetOf({ ...good, clusters: [] })).toThrow(
      'uses the cluster a, which the kubeconfig lacks',
    );
    expect(() => targetOf({ ...good, users: [] })).toThrow('uses the user a, which the kubeconfig lacks');
  });

  test('with none there is a usage error, and no default address', () => {
    expect(() => kubeTarget({})).toThrow(
      new ConfigurationError(
        `No kubeconfig with a context in ${dir}/.kube/config. Pass --kubeconfig, or set KUBECONFIG.`,
      ),
    );
    expect(() => kubeTarget({ kubeconfig: join(dir, 'absent') })).toThrow('ENOENT');
    expect(() => targetOf({ ...config('a'), 'current-context': '' })).toThrow('has no current context');
  });

  test('in a pod the service account is used, unless there is a kubeconfig', async () => {
    const files = { 'ca.crt': ca, token: 'of-the-pod\n', namespace: 'ops\n' };
    for (const [name, text] of Object.entries(files)) {
      write(`var/run/secrets/kubernetes.io/serviceaccount/${name}`, text);
    }
    Object.assign(process.env, {
      KUBERNETES_SERVICE_HOST: '127.0.0.1',
      KUBERNETES_SERVICE_PORT: new URL(server).port,
    });
    const target = kubeTarget({}, dir);
    expect([await tokenOf(target), target.namespace]).toEqual(['of-the-pod', 'ops']);
    list(write('a', config('a')));
    expect(await tokenOf(kubeTarget({}, dir))).toBe('a');
  });
});

describe('credentials', () => {
  test("files are found from the kubeconfig's own folder, and a token file is read anew", async () => {
    for (const [name, text] of Object.entries({ 'tls.crt': ca, 'tls.key': key, token: 'one\n' })) {
      write(`deep/${name}`, text);
    }
    const user = { 'client-certificate': 'tls.crt', 'client-key': 'tls.key', tokenFile: 'token' };
    const cluster = { 'certificate-authority-data': undefined, 'certificate-authority': 'tls.crt' };
    const target = kubeTarget({ kubeconfig: write('deep/config', config('a', user, cluster)) });
    expect(await seen(target)).toMatchObject({ certificate: 'tester', authorization: 'Bearer one' });
    write('deep/token', 'two');
    expect(await tokenOf(target)).toBe('two');
  });

  test('impersonation covers the user and the groups', async () => {
    const target = targetOf(config('a', { token: 'a', as: 'viewer', 'as-groups': ['berth'] }));
    expect(await seen(target)).toMatchObject({ 'impersonate-user': 'viewer', 'impersonate-group': 'berth' });
  });

  test('a server that the authority did not sign is refused, unless the kubeconfig says not to look', async () => {
    const unsigned = { 'certificate-authority-data': undefined };
    await expect(seen(targetOf(config('a', undefined, unsigned)))).rejects.toThrow(/self.signed/);
    expect(
      await tokenOf(targetOf(config('a', undefined, { ...unsigned, 'insecure-skip-tls-verify': true }))),
    ).toBe('a');
  });

  test("none go over plain HTTP, and a server's path is kept", async () => {
    const answer = await seen(
      targetOf(config('a', { token: SECRET }, { server: `${plainServer}/clusters/a/` })),
    );
    expect(answer.url).toBe('/clusters/a/api');
    expect(JSON.stringify(answer)).not.toContain(SECRET);
  });
});

describe('an exec plugin', () => {
  const apiVersion = 'client.authentication.k8s.io/v1';
  const printing = (status: object) =>
    `echo '${JSON.stringify({ apiVersion, kind: 'ExecCredential', status })}'`;
  const runs = () => readFileSync(join(dir, 'runs'), 'utf8').trim().split('\n');

  function withPlugin(script: string, exec = {}) {
    write('bin/login', `#!/bin/sh\necho "$1 $WHO $KUBERNETES_EXEC_INFO" >> '${dir}/runs'\n${script}\n`);
    const plugin = {
      apiVersion,
      command: './bin/login',
      args: ['get-token'],
      env: [{ name: 'WHO', value: 'me' }],
      interactiveMode: 'Never',
    };
    return targetOf(config('a', { exec: { ...plugin, ...exec } }));
  }

  test('gets its arguments, its variables and the request, and runs once for many calls', async () => {
    const target = withPlugin(printing({ token: 'fresh' }));
    expect(await Promise.all([tokenOf(target), tokenOf(target), tokenOf(target)])).toEqual([
      'fresh',
      'fresh',
      'fresh',
    ]);
    await tokenOf(target);
    expect(runs()).toEqual([
      `get-token me ${JSON.stringify({ apiVersion, kind: 'ExecCredential', spec: { interactive: false } })}`,
    ]);
  });

  test('runs again once its token has expired', async () => {
    const target = withPlugin(printing({ token: 'old', expirationTimestamp: new Date() }));
    await tokenOf(target);
    await tokenOf(target);
    expect(runs()).toHaveLength(2);
  });

  test('can give a client certificate', async () => {
    const answer = write(
      'answer',
      JSON.stringify({ status: { clientCertificateData: ca, clientKeyData: key } }),
    );
    expect(await seen(withPlugin(`cat '${answer}'`))).toMatchObject({ certificate: 'tester' });
  });

  test('that failed is tried again', async () => {
    const target = withPlugin(`[ -f '${dir}/logged-in' ] || exit 7\n${printing({ token: 'fresh' })}`);
    await expect(seen(target)).rejects.toThrow(/context a: its exec plugin .*login ended with exit code 7/);
    write('logged-in', '');
    expect(await tokenOf(target)).toBe('fresh');
  });

  test('that is not installed is named, with its hint', async () => {
    const target = withPlugin('', { command: './bin/absent', installHint: 'Install it first.' });
    await expect(seen(target)).rejects.toThrow(/absent ENOENT.*Install it first/);
  });

  test.each([`echo '${SECRET}'`, `echo '{"status": {"token": ["${SECRET}"]}}'`, `echo '${SECRET}'; exit 1`])(
    'has no secret in its error after: %s',
    async (script) => {
      const { message } = await seen(withPlugin(script)).catch((error) => error);
      expect(message).toContain('its exec plugin');
      expect(message).not.toContain(SECRET);
    },
  );
});

describe('no secret is in the error about', () => {
  test.each<[string, () => string | object]>([
    ['broken YAML', () => `users:\n- user: {token: "${SECRET}\n  name: [`],
    ['a token that reads as an alias', () => `users:\n- user:\n    token: *${SECRET}\n`],
    ['a file that holds only a token', () => SECRET],
    ['a server that is no URL', () => config('a', undefined, { server: `https://me:${SECRET}@[` })],
    ['a token that no header can hold', () => config('a', { token: `${SECRET}\nmore` })],
    [
      'a key that is no key',
      () => config('a', { 'client-certificate-data': base64(ca), 'client-key-data': base64(SECRET) }),
    ],
  ])('%s', async (_, content) => {
    const error = await Promise.resolve()
      .then(() => seen(targetOf(content())))
      .catch((thrown) => thrown);
    expect(error.message).toEqual(expect.any(String));
    expect(error.stack).not.toContain(SECRET);
  });

  test('a server whose address holds a password', () => {
    expect(targetOf(config('a', undefined, { server: server.replace('//', `//me:${SECRET}@`) })).server).toBe(
      server,
    );
  });
});
