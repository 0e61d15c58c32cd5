import type { RequestOptions } from 'node:https';
import * as z from 'zod';
import { Failure } from '../core/failure.ts';
import { kubeconfigDocument } from './kubeconfig-document.ts';

const text = z.string().optional();

const contextSchema = z.object({ cluster: z.string(), user: z.string() });
const clusterSchema = z.object({
  server: z.string(),
  'certificate-authority-data': text,
  'certificate-authority': text,
  'tls-server-name': text,
});
const userSchema = z.object({ token: text, 'client-certificate-data': text, 'client-key-data': text });

const schema = z.object({
  'current-context': text,
  contexts: z.array(z.object({ name: z.string(), context: contextSchema })),
  clusters: z.array(z.object({ name: z.string(), cluster: clusterSchema })),
  users: z.array(z.object({ name: z.string(), user: userSchema })),
});

function unusable(why: string): Failure {
  const remedy = 'Store the output of "kubectl config view --minify --flatten".';
  return new Failure('blocked', `The kubeconfig in the secret ${why}. ${remedy}`);
}

function read(source: Uint8Array): z.infer<typeof schema> {
  try {
    return schema.parse(kubeconfigDocument(source));
  } catch {
    // A parser's message quotes the text, which holds credentials.
    throw unusable('is not a kubeconfig with a cluster, a user and a context');
  }
}

/** Reads a self-contained kubeconfig. A function has neither files to read nor plugins to run. */
export function parseKubeconfig(source: Uint8Array): { server: string; options: RequestOptions } {
  const { contexts, clusters, users, 'current-context': current } = read(source);
  const { context } = contexts.find(({ name }) => (current ? name === current : contexts.length === 1)) ?? {};
  const cluster = clusters.find(({ name }) => name === context?.cluster)?.cluster;
  const user = users.find(({ name }) => name === context?.user)?.user;
  if (!cluster || !user) throw unusable('has no current context with a cluster and a user');
  if (!cluster.server.startsWith('https://')) throw unusable('names a server that is not https');
  if (cluster['certificate-authority']) throw unusable('names its certificate authority by a file');

  const decode = (data: string | undefined): Buffer | undefined =>
    data ? Buffer.from(data, 'base64') : undefined;
  const [cert, key] = [decode(user['client-certificate-data']), decode(user['client-key-data'])];
  const token = user.token?.trim();
  if (!token && !(cert && key)) {
    throw unusable('holds neither a token nor a client certificate; exec plugins cannot run here');
  }
  return {
    server: cluster.server,
    options: {
      ca: decode(cluster['certificate-authority-data']),
      ...(cluster['tls-server-name'] && { servername: cluster['tls-server-name'] }),
      cert,
      key,
      headers: token ? { authorization: `Bearer ${token}` } : {},
    },
  };
}
