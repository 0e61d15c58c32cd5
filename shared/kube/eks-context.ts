import { partition } from '@aws-sdk/core/client';
import * as z from 'zod';
import { CLUSTER_NAME } from '../core/settings.ts';

/** What a kubeconfig's context says of the EKS cluster that it points to. It is a claim, which EKS can confirm. */
interface EksClaim {
  name?: string;
  account?: string;
  region?: string;
  /** Where the exec plugin signs its token, which need not be where the cluster is. */
  pluginRegion?: string;
  /** The AWS profile of the exec plugin. */
  profile?: string;
}

interface ContextEntries {
  /** The names of the cluster's entry and of the context. */
  names: string[];
  server: string;
  /** As the file has it, which may be any shape. */
  plugin?: unknown;
}

/** A broken plugin matters only when it is run, and until then says nothing. */
const pluginSchema = z.object({
  command: z.string(),
  args: z.array(z.coerce.string()).catch([]),
  env: z.array(z.object({ name: z.string(), value: z.coerce.string() })).catch([]),
});

const REGION = '(?<region>[a-z]+(?:-[a-z]+)+-\\d+)';

/** As `aws eks update-kubeconfig` and eksctl name things. */
const NAMES = [
  new RegExp(`^arn:[\\w-]+:eks:${REGION}:(?<account>\\d{12}):cluster/(?<name>[\\w-]+)$`),
  new RegExp(`(?:^|@)(?<name>[\\w-]+)\\.${REGION}\\.eksctl\\.io$`),
];

/** The region in an EKS endpoint, such as `https://AB12.gr7.eu-west-1.eks.amazonaws.com`. Undefined for any other server. */
function regionInEndpoint(server: string): string | undefined {
  const [, region = '', suffix] =
    new RegExp(`\\.${REGION}\\.([a-z\\d.-]+)(?::443)?/?$`).exec(server.toLowerCase()) ?? [];
  const { dnsSuffix, dualStackDnsSuffix } = partition(region);
  return suffix === `eks.${dnsSuffix}` || suffix === dualStackDnsSuffix ? region : undefined;
}

export const isEksAddress = (server: string): boolean => !!regionInEndpoint(server);

/** A flag's value. If the flag is repeated, the last value counts, as it does for the plugin. */
function flag(words: string[], ...names: string[]): string | undefined {
  return words.findLast((word, at) => names.includes(words[at - 1] ?? '') && !word.startsWith('-'));
}

/** `aws eks get-token` or `aws-iam-authenticator token`, also behind a wrapper such as aws-vault or `sh -c`. */
function fromPlugin(plugin: unknown): EksClaim {
  const { command = '', args = [], env = [] } = pluginSchema.safeParse(plugin).data ?? {};
  const parts = [command, ...args];
  const inShell = parts.includes('-c');
  const words = parts
    .flatMap((part) => (inShell ? part.replaceAll(/['"]/g, '').split(/\s+/) : part))
    .flatMap((word) => /^(-[\w-]+)=(.*)$/.exec(word)?.slice(1) ?? word);
  const isAws = words.some(
    (word, at) =>
      /aws-iam-authenticator/.test(word) || (word === 'get-token' && words.slice(0, at).includes('eks')),
  );
  if (!isAws) return {};
  const variable = (name: string): string | undefined => env.findLast((each) => each.name === name)?.value;
  // A shell would expand a variable here.
  const literal = (value: string | undefined): string | undefined =>
    value?.includes('$') ? undefined : value || undefined;
  return {
    name: literal(flag(words, '--cluster-name', '--cluster-id', '-i')),
    pluginRegion: literal(
      flag(words, '--region') ?? variable('AWS_REGION') ?? variable('AWS_DEFAULT_REGION'),
    ),
    profile: literal(flag(words, '--profile') ?? variable('AWS_PROFILE')),
  };
}

/** The token names the cluster that accepts it, and the address is where requests go, so both beat an entry's name. */
export function eksClaimOf({ names, server, plugin }: ContextEntries): EksClaim {
  const matches = names.flatMap((name) => NAMES.map((pattern) => pattern.exec(name)));
  const named: Partial<Record<string, string>> = matches.find(Boolean)?.groups ?? {};
  const { name = named.name, ...rest } = fromPlugin(plugin);
  return {
    ...rest,
    name: name && CLUSTER_NAME.test(name) ? name : undefined,
    account: named.account,
    region: regionInEndpoint(server) ?? named.region,
  };
}

/** A context of the kubeconfig, as far as it tells which cluster it is. */
export interface KnownContext {
  name: string;
  /** The name of its cluster's entry. */
  cluster: string;
  server: string;
  eks: EksClaim;
}
