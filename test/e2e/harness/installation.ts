import { PutParameterCommand, SSMClient } from '@aws-sdk/client-ssm';
import type { World } from './world.ts';

/** Publishes settings as a stack named `edge` would. */
export async function publish(
  { aws, clusterName, network }: World,
  settings: object,
  more = {},
): Promise<void> {
  const all = { clusterName, vpcId: network.vpcId, ...settings };
  const Value = JSON.stringify({
    name: 'edge',
    version: '1.2.3',
    settings: all,
    deadLetterQueueUrls: [],
    ...more,
  });
  await new SSMClient(aws.config).send(
    new PutParameterCommand({ Name: `/berth/${clusterName}/edge`, Type: 'String', Value }),
  );
}
