import { existsSync, readFileSync, statSync } from 'node:fs';
import type { OutgoingHttpHeaders } from 'node:http';
import type { RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { type Cluster, type Context, KubeConfig, type User } from '@kubernetes/client-node';
import { compact, pick, uniq } from 'es-toolkit';
import type { KubeContext } from '../../shared/commands/scan/context.ts';
import { ConfigurationError, Failure, messageOf } from '../../shared/core/failure.ts';
import { eksClaimOf, type KnownContext } from '../../shared/kube/eks-context.ts';
import { httpsTransport } from '../../shared/kube/https.ts';
import { kubeconfigDocument } from '../../shared/kube/kubeconfig-document.ts';
import type { KubeTarget } from '../../shared/kube/transport.ts';
import { MAX_DOCUMENT_BYTES, TOO_MANY_BYTES } from '../../shared/kube/yaml-limits.ts';
import type { ConnectionOptions } from '../commands/flags/settings.ts';
import { execCredentials, type ExecPlugin } from './exec-plugin.ts';

export type ContextTarget = KubeTarget & KnownContext;

/** A user, with the fields that the Kubernetes client drops, or does not handle as kubectl does. */
interface FullUser extends User {
  tokenFile?: string;
  groups?: string[];
  plugin?: ExecPlugin;
}

interface Entries {
  clusters: Cluster[];
  users: FullUser[];
  contexts: Context[];
  currentContext?: string;
}

type RawUser = { name?: string; user?: { tokenFile?: string; 'as-groups'?: string[] } };

function whyUnreadable(error: unknown): string {
  if (error instanceof ConfigurationError) return `it ${error.message}`;
  // A parser's own message may quote the file, which holds credentials.
  return (error as NodeJS.ErrnoException).syscall ? messageOf(error) : 'it is not a kubeconfig';
}

function readFile(file: string): Entries {
  try {
    if (statSync(file).size > MAX_DOCUMENT_BYTES) throw new ConfigurationError(TOO_MANY_BYTES);
    const json = (kubeconfigDocument(readFileSync(file)) ?? {}) as { users?: (RawUser | null)[] };
    const config = new KubeConfig();
    // A broken entry matters only to the context that uses it.
    config.loadFromString(JSON.stringify(json), { onInvalidEntry: 'filter' });
    const directory = dirname(resolve(file));
    config.makePathsAbsolute(directory);
    const users = config.users.map((user): FullUser => {
      const raw = json.users?.find((each) => each?.name === user.name)?.user;
      const tokenFile = raw?.tokenFile && resolve(directory, raw.tokenFile);
      const exec = user.exec as ExecPlugin | null | undefined;
      const command = exec?.command?.includes('/') ? resolve(directory, exec.command) : exec?.command;
      const plugin = exec ? { ...exec, command } : undefined;
      return { ...user, exec: undefined, plugin, groups: raw?.['as-groups'], tokenFile };
    });
    return { ...pick(config, ['clusters', 'contexts', 'currentContext']), users };
  } catch (error) {
    throw new ConfigurationError(`Cannot read the kubeconfig ${file}: ${whyUnreadable(error)}.`);
  }
}

/** As kubectl does it: the flag, else the files in $KUBECONFIG, of which the first to name a thing wins. */
function load(kubeconfig: string | undefined, podRoot = ''): Entries {
  const listed = process.env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  const candidates = listed.length > 0 ? listed : [join(process.env.HOME ?? homedir(), '.kube', 'config')];
  const files = (kubeconfig ? [kubeconfig] : candidates.filter((file) => existsSync(file))).map(readFile);

  // The client's own loader falls back to localhost:8080, and refuses a name that two files share.
  if (files.some(({ contexts }) => contexts.length > 0)) {
    return {
      clusters: files.flatMap(({ clusters }) => clusters),
      users: files.flatMap(({ users }) => users),
      contexts: files.flatMap(({ contexts }) => contexts),
      currentContext: files.map(({ currentContext }) => currentContext).find(Boolean),
    };
  }
  if (!kubeconfig && process.env.KUBERNETES_SERVICE_HOST) {
    const config = new KubeConfig();
    config.loadFromCluster(podRoot);
    return config;
  }
  const tried = kubeconfig ?? candidates.join(', ');
  const remedy = 'Pass --kubeconfig, or set KUBECONFIG.';
  throw new ConfigurationError(`No kubeconfig with a context in ${tried}. ${remedy}`);
}

function targetOf(entries: Entries, name = entries.currentContext): ContextTarget {
  const context = entries.contexts.find((each) => each.name === name);
  if (!context) {
    const known = uniq(entries.contexts.map((each) => each.name)).join(', ');
    const trouble = name ? `has no context ${JSON.stringify(name)}` : 'has no current context';
    throw new ConfigurationError(`The kubeconfig ${trouble}. Pass --context with one of: ${known}.`);
  }
  const cluster = entries.clusters.find((each) => each.name === context.cluster);
  const user = context.user
    ? entries.users.find((each) => each.name === context.user)
    : { name: 'anonymous' };
  if (!cluster || !user) {
    const missing = cluster ? `user ${context.user}` : `cluster ${context.cluster}`;
    throw new ConfigurationError(`The context ${name} uses the ${missing}, which the kubeconfig lacks.`);
  }
  const server = addressOf(cluster);
  // Like kubectl, berth sends no credentials over plain HTTP, which is what `kubectl proxy` speaks.
  const authorize = server.startsWith('http:')
    ? authorizer({ ...cluster, server, skipTLSVerify: true }, { name: user.name })
    : authorizer({ ...cluster, server }, user);
  const transport = httpsTransport(server, () =>
    authorize().catch((error: unknown) => {
      const why = messageOf(error).trim();
      throw new Failure('blocked', `Cannot get credentials for the context ${context.name}: ${why}`);
    }),
  );
  const eks = eksClaimOf({ names: [cluster.name, context.name], server, plugin: user.plugin });
  const namespace = context.namespace?.trim();
  return { name: context.name, cluster: cluster.name, eks, server, transport, namespace };
}

/** Without any password, since the address is shown in messages. */
function addressOf({ name, server }: Cluster): string {
  const address = server.includes('://') ? server : `https://${server}`;
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new ConfigurationError(`The server of the kubeconfig's cluster ${name} is not an https URL.`);
  }
  return url.origin + url.pathname.replace(/\/$/, '');
}

function authorizer(cluster: Cluster, user: FullUser): () => Promise<RequestOptions> {
  const config = new KubeConfig();
  config.loadFromClusterAndUser(cluster, user);
  const info = { server: cluster.server, 'certificate-authority-data': cluster.caData };
  const credentials = user.plugin && execCredentials(user.plugin, info);
  return async () => {
    const credential = await credentials?.();
    const headers: OutgoingHttpHeaders = user.groups ? { 'Impersonate-Group': user.groups } : {};
    const request: RequestOptions = {
      headers,
      cert: credential?.clientCertificateData ?? undefined,
      key: credential?.clientKeyData ?? undefined,
    };
    await config.applyToHTTPSOptions(request);
    const token = user.tokenFile ? readFileSync(user.tokenFile, 'utf8') : credential?.token;
    const authorization = token ? `Bearer ${token}` : headers.Authorization;
    if (typeof authorization === 'string') headers.Authorization = authorization.trim();
    // The client makes an agent for each request. Node's own keeps connections open.
    return cluster.proxyUrl ? request : { ...request, agent: undefined };
  };
}

/** `podRoot` is put before the path at which a pod finds its service account. */
export function kubeTarget(options: ConnectionOptions, podRoot = ''): ContextTarget {
  return targetOf(load(options.kubeconfig, podRoot), options.context);
}

/** The contexts of these names, or else every one that is complete, the current one first. */
export function kubeContexts(
  kubeconfig: string | undefined,
  names?: string[],
): (ContextTarget & KubeContext)[] {
  const entries = load(kubeconfig);
  const all = uniq(compact([entries.currentContext, ...entries.contexts.map(({ name }) => name)]));
  return (names ?? all).flatMap((name) => {
    try {
      return { ...targetOf(entries, name), chosen: !!names };
    } catch (error) {
      if (names || !(error instanceof ConfigurationError)) throw error;
      return [];
    }
  });
}
