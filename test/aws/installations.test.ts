import type { SSMClient } from '@aws-sdk/client-ssm';
import { expect, test } from '@jest/globals';
import { listInstallations } from '../../shared/aws/installations.ts';
import { World } from '../../demo/world/world.ts';

const parameter = (name: string, settings = {}) => ({
  Name: `/berth/prod/${name}`,
  Value: JSON.stringify({
    name,
    version: '1.0.0',
    deadLetterQueueUrls: [],
    settings: { clusterName: 'prod', vpcId: 'vpc-00000000', ...settings },
  }),
});
const UNREADABLE = parameter('newer', { mode: 'unheard-of' });

function list(...Parameters: object[]) {
  const { ctx, clock } = new World();
  const ssm = { send: async () => ({ Parameters }) } as unknown as SSMClient;
  return clock.run(listInstallations({ ...ctx, ssm }, 'prod'));
}

test('a parameter that cannot be read is named, and hides no other stack', async () => {
  const { found, warnings } = await list(
    parameter('a'),
    UNREADABLE,
    { Name: '/berth/prod/note', Value: '{' },
    parameter('b'),
  );
  expect(found.map(({ name }) => name)).toEqual(['a', 'b']);
  expect(warnings).toEqual(
    [UNREADABLE.Name, '/berth/prod/note'].map((name) => expect.stringContaining(name)),
  );
});

test('a parameter that cannot be read does not pass for the absence of a stack', async () => {
  await expect(list(UNREADABLE)).rejects.toThrow(UNREADABLE.Name);
});
