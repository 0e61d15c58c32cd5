import type { DescribeClusterRequest } from '@aws-sdk/client-eks';
import type { Account } from './account.ts';
import { refuse } from './errors.ts';

export const eksOperations = {
  DescribeCluster(aws: Account, { name = '' }: DescribeClusterRequest) {
    const cluster =
      aws.eksClusters.get(name) ??
      refuse('ResourceNotFoundException', `No cluster found for name: ${name}.`, 404);
    return {
      cluster: {
        name,
        arn: cluster.arn,
        status: cluster.status,
        endpoint: cluster.endpoint,
        createdAt: new Date(cluster.createdAt),
        certificateAuthority: { data: cluster.certificateAuthority },
        resourcesVpcConfig: { vpcId: cluster.vpcId, clusterSecurityGroupId: cluster.securityGroupId },
      },
    };
  },
};

export const stsOperations = {
  GetCallerIdentity: ({ accountId }: Account, _input: object) => ({
    Account: accountId,
    Arn: `arn:aws:sts::${accountId}:assumed-role/berth/test`,
    UserId: 'AROAEXAMPLE:test',
  }),
};
