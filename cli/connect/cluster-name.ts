// Which cluster a kubeconfig's context is, for a command that was given no name.
import { uniq } from 'es-toolkit';
import pMap from 'p-map';
import { credentialsTrouble } from '../../shared/aws/credentials.ts';
import { describeCluster, type EksAccess, listClusters, servesAt } from '../../shared/aws/eks.ts';
import { DENIED } from '../../shared/aws/errors.ts';
import { listInstallations, type SsmAccess } from '../../shared/aws/installations.ts';
import { asFailure, ConfigurationError, Failure, ignoring, unlessFailed } from '../../shared/core/failure.ts';
import { CLUSTER_NAME } from '../../shared/core/settings.ts';
import { isEksAddress, type KnownContext } from '../../shared/kube/eks-context.ts';

type Access = EksAccess & SsmAccess;

export const PASS_NAME = 'Pass --cluster-name, or set BERTH_CLUSTER_NAME.';

const cannotTell = (context: string, why: string, remedy: string): string =>
  `berth cannot tell which cluster the context ${context} is: ${why}. ${remedy}`;

/** Nothing shows that the context is a cluster in AWS at all. */
export class UnknownContext extends ConfigurationError {
  readonly why: string;

  constructor(context: string, why: string) {
    super(cannotTell(context, why, PASS_NAME));
    this.why = why;
  }
}

/** The AWS credentials lead to a different cluster than the kubeconfig's context does. */
export class WrongAccount extends ConfigurationError {}

const describeIfAllowed: typeof describeCluster = (aws, name) => ignoring(DENIED, describeCluster(aws, name));

/** Throws if EKS shows that its cluster of this name is not the context's. */
async function confirm(aws: EksAccess, known: KnownContext, name: string): Promise<void> {
  const { name: context, server, eks } = known;
  const found = await describeIfAllowed(aws, name);
  if (servesAt(found, server)) return;
  const account = eks.account && (await aws.accountId(aws));
  if (account !== eks.account) {
    throw new WrongAccount(
      `The context ${context} is a cluster in the account ${eks.account}, but your credentials are for ${account}. Pass --profile.`,
    );
  }
  // A tunnel or a proxy has an address of its own.
  if (!found?.endpoint || !isEksAddress(server)) return;
  const remedy =
    eks.name === name
      ? `If that is another account's or region's ${name}, pass --profile or --region. If it was rebuilt, run "aws eks update-kubeconfig --name ${name}".`
      : 'Leave out --cluster-name and BERTH_CLUSTER_NAME, or pass another --context.';
  throw new WrongAccount(
    `The context ${context} points to ${server}, but the EKS cluster ${found.arn} is at ${found.endpoint}. ${remedy}`,
  );
}

/** For a named cluster whose VPC is to come from EKS. A failed call is ignored here, because the VPC's look-up reports it. */
export async function confirmContext(aws: EksAccess, context: KnownContext, name: string): Promise<void> {
  if (context.eks.account || isEksAddress(context.server)) await unlessFailed(confirm(aws, context, name));
}

/** kOps names a context after its cluster. If EKS has that name too, it is another cluster: its endpoint did not match. */
async function nameWithStack(aws: Access, context: KnownContext): Promise<string | undefined> {
  for (const name of uniq([context.cluster, context.name]).filter((each) => CLUSTER_NAME.test(each))) {
    const stacks = await ignoring(DENIED, listInstallations(aws, name));
    if (stacks?.found.length && !(await describeIfAllowed(aws, name))) return name;
  }
  return undefined;
}

async function search(aws: Access, context: KnownContext, askStacks: boolean): Promise<string> {
  const { server, eks } = context;
  if (eks.name) {
    await confirm(aws, context, eks.name);
    return eks.name;
  }
  const names = await ignoring(DENIED, listClusters(aws));
  const denial = names ? undefined : 'you may not call eks:ListClusters';
  const clusters = await pMap(names ?? [], (name) => describeIfAllowed(aws, name), { concurrency: 4 });
  const matched = clusters.find((each) => servesAt(each, server))?.name;
  const name = matched ?? (askStacks && (await nameWithStack(aws, context)));
  if (name) return name;
  const region = await aws.eks.config.region();
  const why = denial ?? `no EKS cluster in ${region} is at ${server}`;
  if (!isEksAddress(server)) throw new UnknownContext(context.name, why);
  const isElsewhere = eks.region && eks.region !== region;
  const remedy = isElsewhere
    ? `Pass --region ${eks.region}.`
    : 'If it is in another account, pass --profile.';
  throw new ConfigurationError(cannotTell(context.name, why, denial ? PASS_NAME : remedy));
}

export function findClusterName(aws: Access, context: KnownContext, askStacks = true): Promise<string> {
  return search(aws, context, askStacks).catch((error: unknown) => {
    if (error instanceof ConfigurationError) throw error;
    const failure = asFailure(error);
    const trouble = credentialsTrouble(failure);
    if (trouble) throw new ConfigurationError(trouble);
    const message = `AWS could not be asked which cluster the context ${context.name} is: ${failure.message}`;
    throw new Failure(failure.kind, message, failure);
  });
}
