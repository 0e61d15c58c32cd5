import { EKSClient } from '@aws-sdk/client-eks';
import { expect, test } from '@jest/globals';
import { eksToken } from '../../shared/aws/eks.ts';
import { isEksAddress } from '../../shared/kube/eks-context.ts';

const credentials = { accessKeyId: 'test', secretAccessKey: 'test' };

test.each([
  ['eu-west-1', 'amazonaws.com', 'api.aws'],
  ['us-gov-west-1', 'amazonaws.com', 'api.aws'],
  ['cn-north-1', 'amazonaws.com.cn', 'api.amazonwebservices.com.cn'],
  ['eusc-de-east-1', 'amazonaws.eu', 'api.amazonwebservices.eu'],
])('in %s, STS and the clusters are under %s', async (region, suffix, dualStack) => {
  const token = await eksToken(new EKSClient({ region, credentials }), 'prod', 0);
  const { host } = new URL(Buffer.from(token.replace('k8s-aws-v1.', ''), 'base64url').toString());
  expect(host).toBe(`sts.${region}.${suffix}`);

  const server = `https://AB12.gr7.${region}.eks.${suffix}`;
  const own = [server, `${server}:443/`, `https://ab12.eks-cluster.${region}.${dualStack}`];
  const others = [`${server}.example.com`, `https://api-1.elb.${region}.${suffix}`, 'https://localhost:6443'];
  expect([own.filter(isEksAddress), others.filter(isEksAddress)]).toEqual([own, []]);
});
