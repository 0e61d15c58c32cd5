// Which cluster a kubeconfig's context is, for a command that was given no name.
import pMap from 'p-map';
import { credentialsTrouble } from '../aws/credentials.ts';
import { describeCluster, type EksAccess, isEksAddress, listClusters, servesAt } from '../aws/eks.ts';
import { DENIED } from '../aws/errors.ts';
import { listInstallations, type SsmAccess } from '../aws/installations.ts';
import { asFailure, ConfigurationError, Failure, hasCode, ignoring } from '../core/failure.ts';
import { CLUSTER_NAME } from '../core/settings.ts';
import { uniq } from 'es-toolkit';
import type { KnownContext } from '../kube/eks-context.ts';

export const PASS_NAME = 'Pass --cluster-name, or set BERTH_CLUSTER_NAME.';

/** Nothing shows that the context is a cluster in AWS at all. */
export class UnknownContext extends ConfigurationError {
  readonly why: string;

  constructor(context: string, why: string) {
    super(`berth cannot tell which cluster the context ${context} is: ${why}. ${PASS_NAME}`);
    this.why = why;
  }
}

/** The credentials lead to another cluster than the context does. */
export class WrongAccount extends ConfigurationError {}

/** The name that the context gives, unless EKS shows that this is another cluster's. */
async function claimedName(
  aws: EksAccess,
  { name: context, server, eks }: KnownContext,
): Promise<string | undefined> {
  if (!eks.name) return undefined;
  const found = await ignoring(DENIED, describeCluster(aws, eks.name));
  if (servesAt(found, server)) return eks.name;
  const account = eks.account && (await aws.accountId(aws));
  if (account !== eks.account) {
    throw new WrongAccount(
      `The context ${context} is a cluster in the account ${eks.account}, but your credentials are for ${account}. Pass --profile.`,
    );
  }
  // A tunnel or a proxy has an address of its own.
  if (!found?.endpoint || !isEksAddress(server)) return eks.name;
  throw new WrongAccount(
    `The context ${context} points to ${server}, but the EKS cluster ${found.arn} is at ${found.endpoint}. ` +
      `If that is another account's or region's ${eks.name}, pass --profile or --region. If it was rebuilt, run "aws eks update-kubeconfig --name ${eks.name}".`,
  );
}

async function nameByEndpoint(aws: EksAccess, server: string): Promise<string | undefined> {
  const describe = (name: string): ReturnType<typeof describeCluster> =>
    ignoring(DENIED, describeCluster(aws, name));
  const clusters = await pMap(await listClusters(aws), describe, { concurrency: 4 });
  return clusters.find((each) => servesAt(each, server))?.name;
}

/** kOps names a context after its cluster. An EKS cluster of that name would have been known by its endpoint. */
async function nameWithStack(aws: EksAccess & SsmAccess, context: KnownContext): Promise<string | undefined> {
  for (const name of uniq([context.cluster, context.name]).filter((each) => CLUSTER_NAME.test(each))) {
    const stacks = (await ignoring(DENIED, listInstallations(aws, name))) ?? [];
    if (stacks.length > 0 && !(await ignoring(DENIED, describeCluster(aws, name)))) return name;
  }
  return undefined;
}

async function search(
  aws: EksAccess & SsmAccess,
  context: KnownContext,
  askStacks: boolean,
): Promise<string> {
  const { server } = context;
  const claimed = await claimedName(aws, context);
  if (claimed) return claimed;
  const [matched, denial] = await nameByEndpoint(aws, server).then(
    (name) => [name],
    (error: unknown) =>
      hasCode(error, ...DENIED) ? [undefined, 'you may not call eks:ListClusters'] : Promise.reject(error),
  );
  const name = matched ?? (askStacks && (await nameWithStack(aws, context)));
  if (name) return name;
  const why = denial ?? `no EKS cluster in ${await aws.eks.config.region()} is at ${server}`;
  if (!isEksAddress(server)) throw new UnknownContext(context.name, why);
  const lead = `berth cannot tell which cluster the context ${context.name} is: ${why}.`;
  throw new ConfigurationError(
    `${lead} ${denial ? PASS_NAME : 'If it is in another account, pass --profile.'}`,
  );
}

export function findClusterName(
  aws: EksAccess & SsmAccess,
  context: KnownContext,
  askStacks = true,
): Promise<string> {
  return search(aws, context, askStacks).catch((error: unknown) => {
    if (error instanceof ConfigurationError) throw error;
    const failure = asFailure(error);
    const trouble = credentialsTrouble(failure);
    if (trouble) throw new ConfigurationError(trouble);
    const message = `AWS could not be asked which cluster the context ${context.name} is: ${failure.message}`;
    throw new Failure(failure.kind, message, failure);
  });
}
