import type { Deployment } from '../../shared/core/deployment.ts';

/** Enough for a bundle to start. */
export const deployment: Deployment = {
  version: '1.0.0',
  accountId: '111122223333',
  settings: { clusterName: 'prod', vpcId: 'vpc-0123456789abcdef0' },
  access: { kind: 'eks', arn: 'arn:aws:eks:us-east-1:111122223333:cluster/prod' },
  wiring: {
    busName: 'bus',
    workQueueUrl: 'http://127.0.0.1:9/work',
    delayQueueUrl: 'http://127.0.0.1:9/delay',
  },
};
