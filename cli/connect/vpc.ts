import { DescribeVpcsCommand } from '@aws-sdk/client-ec2';
import { uniq } from 'es-toolkit';
import { call } from '../../shared/aws/call.ts';
import type { Clients } from '../../shared/aws/clients.ts';
import { credentialsTrouble } from '../../shared/aws/credentials.ts';
import { describeCluster, listClusters } from '../../shared/aws/eks.ts';
import { DENIED } from '../../shared/aws/errors.ts';
import type { SsmAccess } from '../../shared/aws/installations.ts';
import { asFailure, ConfigurationError, Failure, hasCode } from '../../shared/core/failure.ts';
import { listSome } from '../../shared/core/text.ts';
import type { Locator } from '../../shared/commands/doctor/examine.ts';
import { chooseInstallation, findInstallations, type Installations } from './installation.ts';

type Access = SsmAccess & Pick<Clients, 'ec2' | 'eks'>;

interface VpcQuestion {
  clusterName: string;
  vpcId?: string;
  /** A stack's name, or false to look for none. */
  stack?: string | false;
  /** The name that the kubeconfig gives its cluster, if the command is about that cluster. */
  contextCluster?: string;
  /** The region of the kubeconfig's cluster. It is looked up only to explain a failure. */
  clusterRegion?: () => Promise<string | undefined>;
}

const PASS_VPC = 'Pass --vpc-id, or set BERTH_VPC_ID';

async function wrongRegion(region: string, { clusterRegion }: VpcQuestion): Promise<string | false> {
  const actual = (await clusterRegion?.()) ?? region;
  return actual !== region && `The context's cluster is in ${actual}. Pass --region ${actual}.`;
}

async function confirmVpc(aws: Access, vpcId: string, question: VpcQuestion): Promise<void> {
  const region = await aws.ec2.config.region();
  const command = new DescribeVpcsCommand({ Filters: [{ Name: 'vpc-id', Values: [vpcId] }] });
  const attempts = { transient: 4, throttled: 8 };
  const { Vpcs = [] } = await call(aws, aws.ec2, command, attempts).catch((error: unknown) => {
    const failure = asFailure(error);
    const message = credentialsTrouble(failure) ?? `Cannot look up ${vpcId} in ${region}: ${failure.message}`;
    throw new Failure(failure.kind, message, failure);
  });
  if (Vpcs.length > 0) return;
  const remedy = (await wrongRegion(region, question)) || 'Check --vpc-id, --region and --profile.';
  throw new ConfigurationError(`There is no VPC ${vpcId} in ${region}. ${remedy}`);
}

async function noSuchCluster(aws: Access, question: VpcQuestion): Promise<string> {
  const region = await aws.eks.config.region();
  const lead = `EKS has no cluster ${question.clusterName} in ${region}`;
  const { contextCluster, clusterName } = question;
  if (contextCluster && contextCluster !== clusterName) {
    return `${lead}. The context's cluster is ${contextCluster}: leave out --cluster-name and BERTH_CLUSTER_NAME, or pass another --context.`;
  }
  const elsewhere = await wrongRegion(region, question);
  if (elsewhere) return `${lead}. ${elsewhere}`;
  const others = await listClusters(aws).catch(() => []);
  return (
    `${lead}${others.length > 0 ? `, only ${listSome(others)}` : ''}. Check --region, --profile and --cluster-name. ` +
    `Is the cluster deleted, or outside EKS? ${PASS_VPC}.`
  );
}

/** Returns a denial instead of throwing it, because a stack may still know the VPC. */
async function askEks(aws: Access, name: string): Promise<string | Failure | undefined> {
  try {
    return (await describeCluster(aws, name))?.vpcId;
  } catch (error) {
    const failure = asFailure(error);
    if (hasCode(failure, ...DENIED)) return failure;
    const trouble = credentialsTrouble(failure);
    if (trouble) throw new ConfigurationError(trouble);
    const lead = `EKS in ${await aws.eks.config.region()} could not be asked for the VPC of ${name}`;
    const message = `${lead} (${failure.message}). Check --region, and the network.`;
    throw failure.kind === 'blocked'
      ? new ConfigurationError(message)
      : new Failure(failure.kind, message, failure);
  }
}

/** Takes the VPC from the flag, else from EKS, else from the stack. It must exist: a wrong VPC would look like a clean one. */
async function findVpc(
  aws: Access,
  question: VpcQuestion,
  stacks: Installations,
): ReturnType<Locator['findVpc']> {
  const { clusterName, vpcId } = question;
  if (vpcId) {
    await confirmVpc(aws, vpcId, question);
    return { vpcId, source: 'flag' };
  }
  const answer = await askEks(aws, clusterName);
  if (typeof answer === 'string') return { vpcId: answer, source: 'eks' };

  const ofStacks = uniq(stacks.found.map(({ settings }) => settings.vpcId));
  if (ofStacks.length > 1) {
    throw new ConfigurationError(
      `There are stacks for ${clusterName} in ${listSome(ofStacks)}. ${PASS_VPC}.`,
    );
  }
  if (ofStacks[0]) {
    await confirmVpc(aws, ofStacks[0], question);
    return { vpcId: ofStacks[0], source: 'stack' };
  }
  throw new ConfigurationError(
    answer
      ? `You may not ask EKS for the VPC of ${clusterName} (${answer.message}). ${PASS_VPC}, or get the rights that "berth iam" prints.`
      : await noSuchCluster(aws, question),
  );
}

/** Reads the stacks that serve clusters of this name. */
export async function locate(
  aws: Access,
  question: VpcQuestion,
): Promise<Locator & { stacks: Installations }> {
  const stacks = await findInstallations(aws, question.clusterName, question.stack);
  return {
    stacks,
    findVpc: () => findVpc(aws, question, stacks),
    stackIn: (vpcId) => chooseInstallation(stacks, vpcId),
  };
}
