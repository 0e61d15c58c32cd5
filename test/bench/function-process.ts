import { fileURLToPath } from 'node:url';
import { DEPLOYMENT_VARIABLE, type Deployment } from '../../shared/model/deployment.ts';
import { Child, type Env } from '../e2e/harness/child.ts';
import { program } from '../e2e/harness/programs.ts';

const DEPLOYMENT: Deployment = {
  version: '1.0.0',
  settings: { clusterName: 'prod', vpcId: 'vpc-0123456789abcdef0' },
  access: { kind: 'eks', arn: 'arn:aws:eks:us-east-1:111122223333:cluster/prod' },
  wiring: {
    busName: 'bus',
    workQueueUrl: 'http://127.0.0.1:9/work',
    delayQueueUrl: 'http://127.0.0.1:9/delay',
  },
};

export const bundleOf = (name: string) =>
  fileURLToPath(new URL(`../../dist/functions/${name}/index.mjs`, import.meta.url));

/** Runs a script under Lambda's version of Node, with a function's environment. */
export function functionProcess(script: string, { flags = [] as string[], env = {} as Env } = {}): Child {
  return new Child('function', program('node24'), [...flags, '--input-type=module', '--eval', script], {
    env: { [DEPLOYMENT_VARIABLE]: JSON.stringify(DEPLOYMENT), ...env },
  });
}
