import { DescribeVpcsCommand } from '@aws-sdk/client-ec2';
import { call } from '../aws/call.ts';
import type { Clients } from '../aws/clients.ts';
import { describeCluster } from '../aws/eks.ts';
import { asFailure, ConfigurationError, Failure } from '../core/failure.ts';
import type { CallContext } from '../core/retry.ts';

async function vpcOfEksCluster(eks: Clients['eks'], ctx: CallContext, name: string): Promise<string> {
  const remedy = 'Pass --vpc-id, or set BERTH_VPC_ID.';
  const cluster = await describeCluster({ ...ctx, eks }, name).catch((error: unknown) => {
    const { kind, message } = asFailure(error);
    const text = `EKS could not be asked for the VPC of ${name} (${message}). ${remedy}`;
    throw kind === 'blocked' ? new ConfigurationError(text) : new Failure(kind, text, asFailure(error));
  });
  if (cluster?.vpcId) return cluster.vpcId;
  const region = await eks.config.region();
  throw new ConfigurationError(`EKS has no cluster ${name} in ${region} to take the VPC from. ${remedy}`);
}

/** The VPC that was named, else the EKS cluster's. In a wrong one every listing is empty, like a clean account's. */
export async function findVpc(
  { ec2, eks }: Pick<Clients, 'ec2' | 'eks'>,
  ctx: CallContext,
  { vpcId, clusterName = '' }: { vpcId?: string; clusterName?: string },
): Promise<string> {
  if (!vpcId) return vpcOfEksCluster(eks, ctx, clusterName);
  const region = await ec2.config.region();
  const command = new DescribeVpcsCommand({ Filters: [{ Name: 'vpc-id', Values: [vpcId] }] });
  const attempts = { transient: 4, throttled: 8 };
  const { Vpcs = [] } = await call(ctx, ec2, command, attempts).catch((error: unknown) => {
    const failure = asFailure(error);
    throw new Failure(failure.kind, `Cannot look up ${vpcId} in ${region}: ${failure.message}`, failure);
  });
  if (Vpcs.length > 0) return vpcId;
  const remedy = 'Check --vpc-id, --region and --profile.';
  throw new ConfigurationError(`There is no VPC ${vpcId} in ${region}. ${remedy}`);
}
