// Which account and region a command works in.
import { systemClock } from '../../shared/core/clock.ts';
import { Kube, NODES, pathOf } from '../../shared/kube/api.ts';
import type { CallContext } from '../../shared/core/retry.ts';
import type { CommonOptions } from '../commands/flags/settings.ts';
import { type AwsConfig, awsConfig } from './aws-clients.ts';
import type { ContextTarget } from './kubeconfig.ts';

/**
 * Flags win, then the context, then the environment. With `mayBeGone` the context comes last, because a deleted
 * cluster need not be the context's cluster, even if the two share a name.
 */
export function awsConfigFor(
  options: CommonOptions,
  context: ContextTarget | undefined,
  { mayBeGone = false } = {},
): Promise<AwsConfig> {
  const { name, region, pluginRegion, profile } = context?.eks ?? {};
  if (!options.clusterName) {
    // As in the exec plugin, keys in the environment win over the context's profile.
    const itsProfile = process.env.AWS_ACCESS_KEY_ID ? undefined : profile;
    return awsConfig({
      region: options.region || (region ?? pluginRegion),
      profile: options.profile || itsProfile,
    });
  }
  if (!mayBeGone) return awsConfig({ ...options, region: options.region || region }, pluginRegion);
  return awsConfig(options, name === options.clusterName ? (region ?? pluginRegion) : undefined);
}

const ANSWER_WITHIN_MS = 5000;

/** The region of a context's cluster, from the kubeconfig or else from a node's provider id. */
export async function regionOf(
  { eks, transport }: ContextTarget,
  ctx: CallContext,
): Promise<string | undefined> {
  if (eks.region) return eks.region;
  const kube = new Kube(transport, { ...ctx, deadline: systemClock.now() + ANSWER_WITHIN_MS });
  type Nodes = { items?: { spec?: { providerID?: string } }[] };
  const { items } = await kube.request<Nodes>('GET', `${pathOf(NODES)}?limit=1`).catch((): Nodes => ({}));
  return (
    /^aws:\/\/\/([a-z]+(?:-[a-z]+)+-\d+)/.exec(items?.[0]?.spec?.providerID ?? '')?.[1] ?? eks.pluginRegion
  );
}
