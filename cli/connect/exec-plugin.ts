// Runs a kubeconfig's credential plugin as kubectl does. The Kubernetes client's own runner sets no
// KUBERNETES_EXEC_INFO, hides the plugin's prompts, and starts it anew for each of many concurrent requests.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { MINUTE, SECOND } from '../../shared/core/clock.ts';
import { messageOf } from '../../shared/core/failure.ts';

export interface ExecPlugin {
  apiVersion?: string;
  command?: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  interactiveMode?: string;
  provideClusterInfo?: boolean;
}

const answer = z.object({
  status: z
    .object({
      token: z.string().nullish(),
      clientCertificateData: z.string().nullish(),
      clientKeyData: z.string().nullish(),
      expirationTimestamp: z.string().nullish(),
    })
    .refine(({ token, clientKeyData }) => token || clientKeyData),
});

export type Credential = z.output<typeof answer>['status'];

/** Long enough for somebody to log in through a browser. */
const TIMEOUT = 5 * MINUTE;
const MARGIN = 10 * SECOND;

/** For a credential that names no expiry. kubectl keeps it until it is refused; `berth run` lives longer. */
const LIFETIME = 5 * MINUTE;

async function run(plugin: ExecPlugin, cluster: object): Promise<Credential> {
  const { apiVersion, command, args, env, installHint = '', interactiveMode, provideClusterInfo } = plugin;
  if (!command) throw new Error('its exec plugin names no command');
  const interactive = Boolean(process.stdin.isTTY) && interactiveMode !== 'Never';
  const spec = { interactive, ...(provideClusterInfo && { cluster }) };
  const child = spawn(command, args ?? [], {
    env: {
      ...process.env,
      ...Object.fromEntries((env ?? []).map(({ name, value }) => [name, value])),
      KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: 'ExecCredential', spec }),
    },
    stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
  });
  const timer = setTimeout(() => child.kill(), TIMEOUT);
  const [printed] = await Promise.all([text(child.stdout), once(child, 'close')])
    .catch((error: unknown) => {
      throw new Error(`its exec plugin cannot be started (${messageOf(error)}). ${installHint}`);
    })
    .finally(() => clearTimeout(timer));
  if (child.exitCode !== 0) {
    const ending = child.signalCode ?? `exit code ${child.exitCode}`;
    throw new Error(`its exec plugin ${command} ended with ${ending}`);
  }
  try {
    return answer.parse(JSON.parse(printed)).status;
  } catch {
    // A parser's message would quote the answer, which may hold a token.
    throw new Error(`its exec plugin ${command} did not print an ExecCredential`);
  }
}

/** Shares one run among all requests until its credential expires. A failure is not remembered. */
export function execCredentials(plugin: ExecPlugin, cluster: object): () => Promise<Credential> {
  let current: Promise<Credential> | undefined;
  let until = 0;
  const renew = async (): Promise<Credential> => {
    until = Infinity;
    const credential = await run(plugin, cluster).catch((error: unknown) => {
      until = 0;
      throw error;
    });
    until = Date.parse(credential.expirationTimestamp ?? '') - MARGIN || Date.now() + LIFETIME;
    return credential;
  };
  return () => (current && Date.now() < until ? current : (current = renew()));
}
