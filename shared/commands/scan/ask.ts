// Finds the kubeconfig's context for a cluster that resources are tagged for.
import { describeCluster, type EksCluster, servesAt } from '../../aws/eks.ts';
import { asFailure, Failure } from '../../core/failure.ts';
import { DEFAULT_CLASS, parseSettings, type Settings } from '../../core/settings.ts';
import { TAG } from '../../model/tags.ts';
import { doubtAboutIdentity, isProvenByTags } from '../../orphans/read-identity.ts';
import { readCluster, type Reading, type VpcReading, failFastIfSilent } from '../../orphans/read-vpc.ts';
import type { KubeContext, RegionContext } from './context.ts';
import type { VpcTraces } from './life.ts';
import { isEksAddress } from '../../kube/eks-context.ts';

export interface Answer {
  /** Without a snapshot, `reading.failure` says why the cluster could not be asked. */
  reading: Reading;
  inEks?: EksCluster;
  /** The kubeconfig context that is proven to be this VPC's cluster of that name. */
  context?: string;
}

/** A tag may hold a name that berth's own settings would refuse, so the name skips their validation. */
function settingsFor({ inventory, sets }: VpcReading): Settings {
  const classes = sets.flatMap(({ resources }) => resources.flatMap(({ tags }) => tags[TAG.class] ?? []));
  return {
    ...parseSettings({ clusterName: 'any', vpcId: inventory.aws.vpcId, includeIngress: true }),
    clusterName: inventory.clusterName,
    loadBalancerClass: classes[0] ?? DEFAULT_CLASS,
  };
}

/**
 * A context whose server is the endpoint that EKS reports needs no further proof. Any other context takes requests
 * to confirm, so berth tries one only if the user named it, or if it has the cluster's name and proof is possible.
 */
async function candidates(
  { contexts }: RegionContext,
  { inventory: { clusterName: name, aws }, sets }: VpcReading,
  inEks: EksCluster | undefined,
  traces: VpcTraces,
): Promise<KubeContext[]> {
  const proven = contexts.filter(({ server }) => servesAt(inEks, server));
  const others = contexts.filter((each) => !proven.includes(each) && !isEksAddress(each.server));
  const chosen = others.filter((each) => each.chosen);
  if (inEks?.vpcId === aws.vpcId) return [...proven, ...chosen];
  const namesakes = others.filter((each) => !each.chosen && [each.name, each.cluster].includes(name));
  const isProvable =
    namesakes.length > 0 &&
    (sets.some(({ owner: { cluster } }) => cluster.uid && !cluster.arn) || !!(await traces.instanceOf(name)));
  return [...chosen, ...(isProvable ? namesakes : [])];
}

export async function askCluster(region: RegionContext, vpc: VpcReading, traces: VpcTraces): Promise<Answer> {
  const { ctx, log, aws } = region;
  const { clusterName } = vpc.inventory;
  const inEks = await describeCluster({ ...aws, pace: undefined }, clusterName);
  let why = 'no context of the kubeconfig is known to be that cluster';

  for (const { name: context, server, transport } of await candidates(region, vpc, inEks, traces)) {
    const arn = servesAt(inEks, server) ? inEks?.arn : undefined;
    const runtime = { settings: settingsFor(vpc), log, connector: async () => ({ transport, server, arn }) };
    const reading = await readCluster(await failFastIfSilent(runtime, ctx), ctx, vpc);
    const { snapshot, failure } = reading;
    if (!snapshot) {
      why = `the context ${context} failed (${failure?.message})`;
      continue;
    }
    const doubt =
      !isProvenByTags(vpc.sets, snapshot) &&
      (await doubtAboutIdentity(snapshot, inEks).catch((error: unknown) => asFailure(error).message));
    if (!doubt) return { reading, inEks, context };
    why = `with the context ${context}, ${doubt}`;
  }
  return { inEks, reading: { ...vpc, services: [], failure: new Failure('blocked', why) } };
}
