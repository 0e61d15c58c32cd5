// Addresses at EKS cannot be tried end to end, since nothing may leave this machine.
import { expect, test } from '@jest/globals';
import { systemClock } from '../../shared/core/clock.ts';
import { eksClaimOf } from '../../shared/kube/eks-context.ts';
import { confirmContext, findClusterName } from '../../cli/connect/cluster-name.ts';
import { bareClient } from '../../demo/world/aws/sdk.ts';
import { accessDenied, awsError } from '../../demo/world/cloud.ts';

const at = (id: string, region = 'us-east-1') => `https://${id}.gr7.${region}.eks.amazonaws.com`;
const ENDPOINTS: Record<string, string> = { dev: at('AAA'), prod: at('BBB') };

/** An account with two clusters, which EKS lists one to a page. */
function account(denied?: string) {
  const answer = async (_service: string, action: string, { name, nextToken }: any) => {
    if (action === denied) throw accessDenied('eks', action);
    if (action === 'GetParametersByPath') return {};
    if (action === 'ListClusters') {
      return nextToken ? { clusters: ['prod'] } : { clusters: ['dev'], nextToken: 'more' };
    }
    if (!ENDPOINTS[name]) throw awsError('ResourceNotFoundException', 'No cluster');
    return {
      cluster: { arn: `arn:aws:eks:us-east-1:111122223333:cluster/${name}`, endpoint: ENDPOINTS[name] },
    };
  };
  const client = bareClient('us-east-1', answer, 'eks');
  return {
    clock: systemClock,
    random: Math.random,
    deadline: Infinity,
    eks: client,
    ssm: client,
    accountId: async () => '111122223333',
  };
}

const context = (name: string, server: string) => ({
  name,
  cluster: name,
  server,
  eks: eksClaimOf({ names: [name], server }),
});
const EKSCTL = 'me@prod.us-east-1.eksctl.io';

test("an endpoint is looked for among all of EKS's clusters", async () => {
  expect(await findClusterName(account(), context('alias', at('bbb')))).toBe('prod');
});

test("a context's own word is enough for a tunnel, and where EKS may not be asked", async () => {
  expect(await findClusterName(account(), context(EKSCTL, 'https://localhost:8443'))).toBe('prod');
  expect(await findClusterName(account('DescribeCluster'), context(EKSCTL, at('CCC')))).toBe('prod');
});

test.each([
  [
    'a namesake of the cluster',
    context(EKSCTL, at('CCC')),
    undefined,
    /is at https:..BBB.*pass --profile.*update-kubeconfig/,
  ],
  ["another account's cluster", context('alias', at('CCC')), undefined, /another account, pass --profile/],
  [
    "another region's cluster",
    context('alias', at('CCC', 'eu-west-1')),
    undefined,
    /Pass --region eu-west-1/,
  ],
  [
    'a missing permission',
    context('alias', at('BBB')),
    'ListClusters',
    /eks:ListClusters. Pass --cluster-name/,
  ],
])('%s is named as the cause', async (_cause, given, denied, message) => {
  await expect(findClusterName(account(denied), given)).rejects.toThrow(message);
});

test("a name that is given must be the context's cluster", async () => {
  await expect(confirmContext(account(), context('alias', at('BBB')), 'prod')).resolves.toBeUndefined();
  await expect(confirmContext(account(), context('alias', at('BBB')), 'dev')).rejects.toThrow(
    'Leave out --cluster-name',
  );
  await expect(confirmContext(account(), context(EKSCTL, at('CCC')), 'prod')).rejects.toThrow(
    'pass --profile',
  );
});
