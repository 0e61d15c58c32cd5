import { CfnOutput, Fn, Stack, type StackProps } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { version } from '../shared/core/version.ts';
import { Berth } from './berth.ts';
import { configure } from './configuration.ts';
import { OUTPUT } from '../shared/core/stack-names.ts';
import type { BerthProps } from './props.ts';

/**
 * A stack that holds one {@link Berth}, with the name and the outputs by which `berth doctor` finds it.
 *
 * @example
 * new BerthStack(new App(), { clusterName: 'prod', vpcId: 'vpc-0123456789abcdef0' });
 */
export class BerthStack extends Stack {
  readonly berth: Berth;

  constructor(scope: Construct, props: BerthProps, stackProps?: StackProps) {
    const { name, settings, metricStack } = configure(props);
    super(scope, name, {
      description: `berth: load balancers for the Kubernetes cluster ${settings.clusterName}`,
      ...stackProps,
    });
    this.berth = new Berth(this, 'Berth', props);

    const { functions, bus, queues, securityGroupId } = this.berth;
    const roleArns = Object.values(functions).flatMap(({ role }) => role?.roleArn ?? []);
    const outputs = {
      [OUTPUT.version]: version(),
      [OUTPUT.clusterName]: settings.clusterName,
      [OUTPUT.vpcId]: settings.vpcId,
      [OUTPUT.mode]: settings.mode,
      [OUTPUT.roleArns]: Fn.join(',', roleArns),
      [OUTPUT.sweepFunction]: functions.sweep.functionName,
      [OUTPUT.watchFunction]: functions.watch?.functionName,
      [OUTPUT.busName]: bus && name,
      [OUTPUT.deadLetterQueues]:
        queues && `${queues.workDeadLetters.queueUrl},${queues.deadLetters.queueUrl}`,
      [OUTPUT.metricStack]: metricStack,
      [OUTPUT.securityGroup]: securityGroupId,
    };
    for (const [key, value] of Object.entries(outputs)) if (value) new CfnOutput(this, key, { value });
  }
}
