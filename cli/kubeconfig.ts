import { KubeConfig } from '@kubernetes/client-node';
import { existsSync, readFileSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { httpsTransport } from '../shared/kube/https.ts';
import type { Transport } from '../shared/kube/transport.ts';
import { Failure, messageOf } from '../shared/model/failure.ts';
import { ConfigurationError } from '../shared/model/settings.ts';
import type { ConnectionOptions } from './options.ts';

export interface KubeTarget {
  server: string;
  transport: Transport;
  /** The context's own namespace, if it has one. */
  namespace?: string;
}

function readFile(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    const text = readFileSync(file, 'utf8');
    if (text.trim() === '') return config;
    config.loadFromString(text);
    config.makePathsAbsolute(dirname(file));
    return config;
  } catch (error) {
    // The lines after the first quote the file, which holds credentials.
    throw new ConfigurationError(`Cannot read the kubeconfig ${file}: ${messageOf(error).split('\n')[0]}`);
  }
}

/** As kubectl does it: the flag, else the files in $KUBECONFIG, of which the first to name a thing wins. */
function load({ kubeconfig }: ConnectionOptions): KubeConfig {
  const listed = process.env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  const candidates = listed.length > 0 ? listed : [join(homedir(), '.kube', 'config')];
  const files = (kubeconfig ? [kubeconfig] : candidates.filter((file) => existsSync(file))).map(readFile);

  // The client's own loader falls back to localhost:8080, and refuses a name that two files share.
  const config = new KubeConfig();
  if (files.some(({ contexts }) => contexts.length > 0)) {
    config.loadFromOptions({
      clusters: files.flatMap(({ clusters }) => clusters),
      users: files.flatMap(({ users }) => users),
      contexts: files.flatMap(({ contexts }) => contexts),
      currentContext: files.map(({ currentContext }) => currentContext).find(Boolean) ?? '',
    });
  } else if (!kubeconfig && process.env.KUBERNETES_SERVICE_HOST) {
    config.loadFromCluster();
  } else {
    const tried = kubeconfig ?? candidates.join(', ');
    throw new ConfigurationError(
      `No kubeconfig with a context in ${tried}. Pass --kubeconfig, or set KUBECONFIG.`,
    );
  }
  return config;
}

export function kubeTarget(options: ConnectionOptions): KubeTarget {
  const config = load(options);
  const name = options.context ?? config.currentContext;
  config.setCurrentContext(name);
  const cluster = config.getCurrentCluster();
  if (!cluster) {
    const known = config.contexts.map((each) => each.name).join(', ');
    const trouble = name ? `has no context ${JSON.stringify(name)} with a cluster` : 'has no current context';
    throw new ConfigurationError(`The kubeconfig ${trouble}. Pass --context with one of: ${known}.`);
  }

  const authorize = async (): Promise<RequestOptions> => {
    const request: RequestOptions = {};
    try {
      await config.applyToHTTPSOptions(request);
    } catch (error) {
      // An exec plugin's malformed answer may hold a token, and JSON's parser would quote it.
      const why =
        error instanceof SyntaxError ? 'its exec plugin did not print JSON' : messageOf(error).trim();
      throw new Failure('blocked', `Cannot get credentials for the context ${name}: ${why}`);
    }
    // The client makes an agent for each request. Node's own keeps connections open.
    return cluster.proxyUrl ? request : { ...request, agent: undefined };
  };
  return {
    server: cluster.server,
    transport: httpsTransport(cluster.server, authorize),
    namespace: config.getContextObject(name)?.namespace,
  };
}
