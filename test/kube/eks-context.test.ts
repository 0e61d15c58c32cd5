import { expect, test } from '@jest/globals';
import { eksClaimOf } from '../../shared/kube/eks-context.ts';

const ARN = 'arn:aws:eks:eu-west-1:111122223333:cluster/prod';
const TUNNEL = 'https://localhost:8443';
const plugin = (line: string, env: Record<string, string> = {}) => {
  const [command, ...args] = line.split(' ');
  return { command, args, env: Object.entries(env).map(([name, value]) => ({ name, value })) };
};

test.each<[string, Partial<Parameters<typeof eksClaimOf>[0]>, object]>([
  ['an ARN', { names: [ARN, 'alias'] }, { name: 'prod', region: 'eu-west-1', account: '111122223333' }],
  [
    "GovCloud's ARN",
    { names: ['x', 'arn:aws-us-gov:eks:us-gov-west-1:111122223333:cluster/a_b'] },
    { name: 'a_b', region: 'us-gov-west-1', account: '111122223333' },
  ],
  [
    "eksctl's names",
    { names: ['x', 'me@example.com@prod.eu-west-1.eksctl.io'] },
    { name: 'prod', region: 'eu-west-1' },
  ],
  [
    'an endpoint',
    { server: 'https://AB12.gr7.ap-southeast-2.eks.amazonaws.com' },
    { region: 'ap-southeast-2' },
  ],
  [
    'a dual-stack endpoint',
    { server: 'https://ab12.eks-cluster.us-east-2.api.aws' },
    { region: 'us-east-2' },
  ],
  [
    'an endpoint in China',
    { server: 'https://ab.yl4.cn-north-1.eks.amazonaws.com.cn' },
    { region: 'cn-north-1' },
  ],
  [
    'an endpoint in the European Sovereign Cloud',
    { server: 'https://ab.gr7.eusc-de-east-1.eks.amazonaws.eu' },
    { region: 'eusc-de-east-1' },
  ],
  [
    'the AWS CLI',
    {
      plugin: plugin('aws --region eu-west-1 eks get-token --cluster-name prod --output json', {
        AWS_PROFILE: 'ops',
      }),
    },
    { name: 'prod', pluginRegion: 'eu-west-1', profile: 'ops' },
  ],
  [
    'flags with =',
    {
      plugin: plugin('/usr/bin/aws eks get-token --cluster-name=prod --profile=ops', {
        AWS_PROFILE: 'other',
      }),
    },
    { name: 'prod', profile: 'ops' },
  ],
  [
    'aws-iam-authenticator',
    { plugin: plugin('aws-iam-authenticator token -i prod', { AWS_DEFAULT_REGION: 'us-west-2' }) },
    { name: 'prod', pluginRegion: 'us-west-2' },
  ],
  [
    'a wrapper',
    { plugin: plugin('aws-vault exec ops -- aws eks get-token --cluster-name prod') },
    { name: 'prod' },
  ],
  [
    'a shell, without its variables',
    { plugin: { command: 'sh', args: ['-c', 'aws eks get-token --cluster-name "prod" --region $REGION'] } },
    { name: 'prod' },
  ],
  [
    'the plugin and the address before a stale name',
    {
      names: [ARN],
      server: 'https://ab.gr7.us-west-2.eks.amazonaws.com',
      plugin: plugin('aws eks get-token --cluster-name next'),
    },
    { name: 'next', region: 'us-west-2', account: '111122223333' },
  ],
  [
    "nothing from another cloud's plugin",
    { plugin: plugin('kubelogin get-token --cluster-name prod -i x') },
    {},
  ],
  [
    'nothing from a flag without its value',
    { plugin: plugin('aws eks get-token --cluster-name --output') },
    {},
  ],
  [
    'nothing from a name that no cluster can have',
    { plugin: plugin('aws-iam-authenticator token -i a;b') },
    {},
  ],
])('a context tells its cluster by %s', (_how, entries, claim) => {
  expect(eksClaimOf({ names: ['prod'], server: TUNNEL, ...entries })).toEqual(claim);
});
