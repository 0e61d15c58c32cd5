import { Aws, Stack } from 'aws-cdk-lib';
import { CfnParameter } from 'aws-cdk-lib/aws-ssm';
import type { Construct } from 'constructs';
import { type Installation, installationsPath } from '../shared/core/installation.ts';
import { version } from '../shared/core/version.ts';
import type { Parts } from './triggers.ts';

/** A parameter, and not an output, because Terraform and a stack of the user's own must publish it too. */
export function publishSettings(scope: Construct, { configuration, controller }: Parts): void {
  const { name, settings, metricStack } = configuration;
  const queues = controller?.queues;
  const installation: Installation = {
    name,
    version: version(),
    settings,
    stackName: Aws.STACK_NAME,
    metricStack,
    deadLetterQueueUrls: queues ? [queues.workDeadLetters.queueUrl, queues.deadLetters.queueUrl] : [],
  };
  new CfnParameter(scope, 'Settings', {
    name: `${installationsPath(settings.clusterName)}/${name}`,
    description: 'What the berth command reads of this stack. Editing it does not change the functions.',
    type: 'String',
    value: Stack.of(scope).toJsonString(installation),
  });
}
