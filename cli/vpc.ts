import { DescribeVpcsCommand } from '@aws-sdk/client-ec2';
import { call } from '../shared/aws/call.ts';
import type { Clients } from '../shared/aws/clients.ts';
import { describeCluster } from '../shared/aws/eks.ts';
import { asFailure, Failure } from '../shared/model/failure.ts';
import { ConfigurationError } from '../shared/model/settings.ts';
import type { Budget } from '../shared/retry.ts';
import type { SettingOptions } from './options.ts';

async function vpcOfEksCluster(eks: Clients['eks'], budget: Budget, name: string): Promise<string> {
  const remedy = 'Pass --vpc-id, or set BERTH_VPC_ID.';
  const cluster = await describeCluster({ ...budget, eks }, name).catch((error: unknown) => {
    const { kind, message, code } = asFailure(error);
    const text = `EKS could not be asked for the VPC of ${name} (${message}). ${remedy}`;
    throw kind === 'blocked' ? new ConfigurationError(text) : new Failure(kind, text, code);
  });
  if (cluster?.vpcId) return cluster.vpcId;
  throw new ConfigurationError(
    `EKS has no cluster ${name} in ${await eks.config.region()} to take the VPC from. ${remedy}`,
  );
}

/** The VPC that was named, else the EKS cluster's. In a wrong one every listing is empty, like a clean account's. */
export async function findVpc(
  { ec2, eks }: Pick<Clients, 'ec2' | 'eks'>,
  budget: Budget,
  { vpcId, clusterName = '' }: SettingOptions,
): Promise<string> {
  if (!vpcId) return vpcOfEksCluster(eks, budget, clusterName);
  const region = await ec2.config.region();
  const command = new DescribeVpcsCommand({ Filters: [{ Name: 'vpc-id', Values: [vpcId] }] });
  const { Vpcs = [] } = await call(budget, ec2, command, { transient: 4, throttled: 8 }).catch(
    (error: unknown) => {
      const { kind, message, code } = asFailure(error);
      throw new Failure(kind, `Cannot look up ${vpcId} in ${region}: ${message}`, code);
    },
  );
  if (Vpcs.length > 0) return vpcId;
  throw new ConfigurationError(
    `There is no VPC ${vpcId} in ${region}. Check --vpc-id, --region and --profile.`,
  );
}
