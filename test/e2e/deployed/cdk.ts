import { join } from 'node:path';
import { ROOT } from '../harness/berth.ts';
import type { World } from '../harness/world.ts';
import { Template } from './template.ts';

/** CDK's own command line, run on this repository's app against the world's account. */
export class Cdk {
  readonly stackName: string;
  private readonly world: World;
  private readonly assembly: string;
  private readonly context: string[];

  constructor(world: World, settings: Record<string, string> = {}) {
    this.world = world;
    this.stackName = `berth-${world.clusterName}`;
    this.assembly = join(world.cluster.api.dir, 'cdk.out');
    const context = { clusterName: world.clusterName, vpcId: world.network.vpcId, ...settings };
    this.context = Object.entries(context).flatMap(([key, value]) => ['--context', `${key}=${value}`]);
  }

  async bootstrap(): Promise<void> {
    await this.run('bootstrap', '--no-previous-parameters');
  }

  async deploy(): Promise<Template> {
    // moto's change sets, and its reuse of parameters, do not work.
    await this.run('deploy', '--method=direct', '--no-previous-parameters', '--require-approval=never');
    return new Template(this.assembly, this.stackName, this.world.proxy.url);
  }

  async destroy(): Promise<void> {
    await this.run('destroy', '--force');
  }

  /** The names of what the account holds. moto can fail a stack and still report success. */
  async inventory(): Promise<Record<'functions' | 'queues' | 'buses', string[]>> {
    const ask = async (service: string, target: string) => {
      const headers = { 'content-type': 'application/x-amz-json-1.0', 'x-amz-target': target };
      return JSON.parse(await this.world.aws.request(service, '/', { method: 'POST', headers, body: '{}' }));
    };
    const { Functions } = JSON.parse(await this.world.aws.request('lambda', '/2015-03-31/functions'));
    const { QueueUrls = [] } = await ask('sqs', 'AmazonSQS.ListQueues');
    const { EventBuses } = await ask('events', 'AWSEvents.ListEventBuses');
    return {
      functions: Functions.map((each: any) => each.FunctionName).toSorted(),
      queues: QueueUrls.map((url: string) => url.split('/').at(-1)).toSorted(),
      buses: EventBuses.map((each: any) => each.Name).filter((name: string) => name !== 'default'),
    };
  }

  private run(verb: string, ...flags: string[]): Promise<string> {
    const cli = join(ROOT, 'node_modules/aws-cdk/bin/cdk');
    const args = [cli, verb, ...flags, ...this.context, `--output=${this.assembly}`, '--no-notices'];
    const env = {
      AWS_ACCESS_KEY_ID: 'cdk',
      // moto takes a template's URL apart by this host name.
      AWS_ENDPOINT_URL_S3_FOR_CLOUDFORMATION: this.world.proxy.url.replace('127.0.0.1', 'localhost'),
      CDK_HOME: join(this.world.cluster.api.dir, 'cdk-home'),
      CDK_DISABLE_VERSION_CHECK: '1',
    };
    return this.world.spawn(`cdk ${verb}`, process.execPath, args, { cwd: ROOT, env }).output();
  }
}
