// The shipped templates, in an account that CDK has not bootstrapped.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CloudFormationClient, CreateStackCommand, DeleteStackCommand } from '@aws-sdk/client-cloudformation';
import { expect, test } from '@jest/globals';
import { deployedFunctions, expectSweeperToWork, storeKubeconfig } from './deployed/shipped.ts';
import { berth, ROOT } from './harness/berth.ts';
import type { World } from './harness/world.ts';
import { worldPerTest } from './world-per-test.ts';

const inWorld = worldPerTest({ nodes: 1 });
const FILES = join(ROOT, 'dist/cloudformation');

async function deploy({ aws, clusterName, network }: World, mode: string, more: Record<string, string>) {
  await aws.request('s3', '/code', { method: 'PUT' });
  for (const file of readdirSync(join(FILES, 'code'))) {
    await aws.request('s3', `/code/berth/${file}`, {
      method: 'PUT',
      body: readFileSync(join(FILES, 'code', file)),
    });
  }
  const given = { CodeBucket: 'code', ClusterName: clusterName, VpcId: network.vpcId, ...more };
  const client = new CloudFormationClient(aws.config);
  await client.send(
    new CreateStackCommand({
      StackName: 'any-name',
      TemplateBody: readFileSync(join(FILES, `${mode}.json`), 'utf8'),
      Parameters: Object.entries(given).map(([ParameterKey, ParameterValue]) => ({
        ParameterKey,
        ParameterValue,
      })),
      Capabilities: ['CAPABILITY_IAM'],
    }),
  );
  return () => client.send(new DeleteStackCommand({ StackName: 'any-name' }));
}

test(
  "the controller's stack is found under any name, with its parameters as its settings, and is deleted whole",
  inWorld(async (world) => {
    const remove = await deploy(world, 'controller', {
      LoadBalancerClass: 'example.com/edge',
      DefaultTags: '{"team": "edge"}',
    });
    const functions = await deployedFunctions(world);
    expect(functions.map(({ FunctionName }): string => FunctionName).sort()).toEqual(
      ['reconcile', 'route', 'sweep', 'watch'].map((name) => `berth-e2e-${name}`),
    );
    expect(Math.min(...functions.map(({ CodeSize }) => CodeSize))).toBeGreaterThan(100_000);

    const { stdout } = await berth(world, ['doctor']);
    expect(stdout).toMatch(/any-name runs berth \S+ as a controller/);
    expect(stdout).toContain('No Service has the class example.com/edge');

    await remove();
    expect(await deployedFunctions(world)).toEqual([]);
  }),
);

test(
  'the sweeper runs as it is deployed',
  inWorld(async (world) => {
    await deploy(world, 'sweeper', {
      IncludeForeign: 'true',
      KubeconfigSecretArn: await storeKubeconfig(world),
    });
    const archive = readdirSync(join(FILES, 'code')).find((file) => file.startsWith('sweep-'))!;
    await expectSweeperToWork(world, 'berth-e2e-sweep', join(FILES, 'code', archive));
  }),
);
