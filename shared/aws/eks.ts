import { DescribeClusterCommand, ListClustersCommand } from '@aws-sdk/client-eks';
import { partition } from '@aws-sdk/core/client';
import { SignatureV4 } from '@smithy/signature-v4';
import { ignoring } from '../core/failure.ts';
import type { CallContext } from '../core/retry.ts';
import { call } from './call.ts';
import type { Clients, VpcClients } from './clients.ts';

export type EksAccess = CallContext & Pick<VpcClients, 'eks' | 'accountId'>;

export interface EksCluster {
  name: string;
  arn: string;
  status: string;
  endpoint?: string;
  ca?: Buffer;
  vpcId?: string;
}

type EksReader = Omit<EksAccess, 'accountId'>;

/** Undefined if EKS, in the client's account and region, has no such cluster. Takes a name or an ARN. */
export async function describeCluster(aws: EksReader, nameOrArn: string): Promise<EksCluster | undefined> {
  const name = nameOrArn.replace(/^arn:.*:cluster\//, '');
  // Tags are free text, and kOps names have dots. EKS can have no such cluster.
  if (!/^[A-Za-z\d][\w-]{0,99}$/.test(name)) return undefined;
  const reply = await ignoring(
    ['ResourceNotFound'],
    call(aws, aws.eks, new DescribeClusterCommand({ name })),
  );
  if (!reply) return undefined;
  const { cluster = {} } = reply;
  const { arn = '', status = 'UNKNOWN', endpoint, certificateAuthority, resourcesVpcConfig } = cluster;
  const ca = certificateAuthority?.data ? Buffer.from(certificateAuthority.data, 'base64') : undefined;
  return { name, arn, status, endpoint, ca, vpcId: resourcesVpcConfig?.vpcId };
}

/** The names of the region's clusters. */
export async function listClusters(aws: EksReader, nextToken?: string): Promise<string[]> {
  const { clusters = [], nextToken: next } = await call(aws, aws.eks, new ListClustersCommand({ nextToken }));
  return next ? [...clusters, ...(await listClusters(aws, next))] : clusters;
}

/** To EKS, a cluster in another account or region looks just like a deleted one. */
export async function whyEksCannotTell(aws: EksAccess, arn: string): Promise<string | undefined> {
  const [, region, account] = /^arn:[\w-]+:eks:([\w-]+):(\d{12}):cluster\/[\w-]+$/.exec(arn) ?? [];
  if (!region) return 'its cluster ARN cannot be read';
  const here = await aws.eks.config.region();
  if (region !== here) return `its cluster is in ${region}, not ${here}`;
  const own = await aws.accountId(aws);
  return account === own ? undefined : `its cluster is in the account ${account}, not ${own}`;
}

/** A presigned GetCallerIdentity URL, which the cluster's authenticator calls to learn who is asking. */
export async function eksToken(eks: Clients['eks'], clusterName: string, now: number): Promise<string> {
  const { credentials, sha256 } = eks.config;
  const region = await eks.config.region();
  const hostname = `sts.${region}.${partition(region).dnsSuffix}`;
  const signer = new SignatureV4({ service: 'sts', region, credentials, sha256 });
  const { query = {} } = await signer.presign(
    {
      method: 'GET',
      protocol: 'https:',
      hostname,
      path: '/',
      query: { Action: 'GetCallerIdentity', Version: '2011-06-15' },
      headers: { host: hostname, 'x-k8s-aws-id': clusterName },
    },
    { expiresIn: 60, signingDate: new Date(now) },
  );
  const url = `https://${hostname}/?${new URLSearchParams(query as Record<string, string>).toString()}`;
  return `k8s-aws-v1.${Buffer.from(url).toString('base64url')}`;
}

/** A cluster outside EKS needs no right to ask EKS, so a denial means only that EKS says nothing. */
export function askEks(aws: EksReader, clusterName: string): Promise<EksCluster | undefined> {
  return ignoring(['AccessDenied'], describeCluster(aws, clusterName));
}

export function servesAt(cluster: EksCluster | undefined, server: string | undefined): boolean {
  return !!cluster?.endpoint && !!server && new URL(cluster.endpoint).host === new URL(server).host;
}
