import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CreateSecretCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { expect } from '@jest/globals';
import { unzipSync } from 'fflate';
import { grantRole } from '../harness/berth.ts';
import type { World } from '../harness/world.ts';
import { LambdaFunction } from './lambda.ts';
import { marked } from './marks.ts';
import { leaveAsController } from './other-controllers.ts';
import type { Template } from './template.ts';

/** Stores a kubeconfig for the group `berth`, and gives the secret's ARN. */
export async function storeKubeconfig({ aws, cluster }: World): Promise<string> {
  await grantRole(cluster);
  const SecretString = readFileSync(cluster.api.kubeconfig('berth'), 'utf8');
  return (
    await new SecretsManagerClient(aws.config).send(
      new CreateSecretCommand({ Name: 'kubeconfig', SecretString }),
    )
  ).ARN!;
}

export async function deployedFunctions({ aws }: World): Promise<any[]> {
  return JSON.parse(await aws.request('lambda', '/2015-03-31/functions')).Functions;
}

/** Runs a sweeper with `includeForeign` from its archive, as it was deployed, and sees it mark an orphan. */
export async function expectSweeperToWork(world: World, name: string, archive: string): Promise<void> {
  const folder = mkdtempSync(join(world.cluster.api.dir, 'code-'));
  for (const [file, bytes] of Object.entries(unzipSync(readFileSync(archive)))) {
    writeFileSync(join(folder, file), bytes);
  }
  const configuration = (await deployedFunctions(world)).find(({ FunctionName }) => FunctionName === name);
  const template = { codeOf: () => folder, arnOf: () => configuration.FunctionArn } as unknown as Template;
  const sweep = new LambdaFunction(world, template, configuration);

  await leaveAsController(world, 'gone');
  await sweep.invoke({});
  expect(sweep.errors).toEqual([]);
  expect(await marked(world)).toHaveLength(3);
}
